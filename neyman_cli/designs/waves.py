"""The next wave's shares for any number of arms: `guarded`'s split, as far as the spreads are seen to differ.

Leading axes are runs. Only arithmetic, square roots and sums in a fixed order are used, so any machine replays it.
"""

import math
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats, Ints

LEAST_IN_BLOCK = 10  # outcomes of each arm, before a block may get a split of its own
LEAST_SPREAD = 0.2  # of the arms' mean, so that no arm is starved
DOUBT = 1.5  # differences between spreads are taken for noise up to this many times their variance


def next_shares(arm: Ints, outcome: Floats, arms: int, block: Ints | None = None, blocks: int = 1) -> Floats:
    """[..., blocks, arms] from [..., rows], where NaN is no outcome yet. Equal until every arm has two outcomes."""
    n, spread, noise = _relative_spreads(arm, outcome, arms, 0, 1)
    known = (n >= 2).all(axis=-1, keepdims=True) & np.isfinite(spread + noise).all(axis=-1, keepdims=True)
    spread = _shrunk(spread, noise, np.ones_like(spread), known)
    if block is not None and blocks > 1:
        n, own, noise = _relative_spreads(arm, outcome, arms, block, blocks)
        shown = (n >= LEAST_IN_BLOCK).all(axis=-1, keepdims=True) & np.isfinite(own + noise).all(axis=-1, keepdims=True)
        spread = _shrunk(own, noise, spread, shown)
    weights = np.maximum(spread, LEAST_SPREAD)
    weights[..., :1] *= np.where(known, math.sqrt(arms - 1), 1.0)  # the control serves every contrast
    return np.broadcast_to(weights / _total(weights), (*arm.shape[:-1], blocks, arms))


@np.errstate(all="ignore")
def _relative_spreads(arm: Ints, outcome: Floats, arms: int, block: Ints | int, blocks: int) -> tuple[Floats, ...]:
    """For [..., blocks, arms]: the outcomes' number, their sd over the mean of the arms', and that ratio's variance."""
    shape = (*arm.shape[:-1], blocks, arms)
    run = np.arange(math.prod(shape[:-2])).reshape(*shape[:-2], 1)
    seen = ~np.isnan(outcome)
    cell, values = ((run * blocks + block) * arms + arm)[seen], outcome[seen]

    def by_cell(terms: Floats | None) -> Floats:
        return np.bincount(cell, terms, math.prod(shape)).reshape(shape).astype(float)

    n = by_cell(None)
    origin = np.full(n.size, np.inf)
    np.minimum.at(origin, cell, values)  # outcomes that are all alike then leave exactly 0
    values = values - origin[cell]
    squared = np.square(values - (by_cell(values) / n).ravel()[cell])
    squares, fourths = by_cell(squared), by_cell(squared * squared)
    pad = 2 * np.maximum(_total(fourths) / _total(squares) - 3 * (squares / n).max(axis=-1, keepdims=True), 0)
    sd = np.sqrt((squares + pad) / (n - 1))
    spread = sd * arms / _total(sd)
    kurtosis = np.maximum(_total(fourths / n) / _total(np.square(squares / n)), 3)
    return n, spread, (kurtosis - 1) / (4 * (n - 1)) * (1 - 1 / arms)


@np.errstate(all="ignore")
def _shrunk(own: Floats, noise: Floats, usual: Floats, shown: Any) -> Floats:
    """Move each block from the usual spreads towards its own, by the part of their gaps that is not noise."""
    gap, noise = np.where(shown, own - usual, 0.0), np.where(shown, _total(noise), 0.0)
    real = _total(_total(gap * gap) - DOUBT * noise, axis=-2) / np.count_nonzero(shown, axis=-2, keepdims=True)
    return usual + gap * np.where(real > 0, real / (real + DOUBT * noise), 0.0)


def _total(values: Floats, axis: int = -1) -> Floats:
    return np.cumsum(values, axis=axis).take([-1], axis=axis)
