"""Outcomes, unit by unit or summarised, as the cells that policies read."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, is_binary
from neyman_cli.core.errors import NeymanError
from neyman_cli.model.data import ArmSummary, BeliefTable, Log
from neyman_cli.policies.history import Cells, History
from neyman_cli.policies.problem import Beliefs
from neyman_cli.policies.scale import MAX_RATIO, Scale

MAX_CELLS = 5_000_000  # batches x arms


class Evidence(NamedTuple):
    history: History
    prior: Beliefs | None
    scale: Scale
    binary: bool


class Frame(NamedTuple):
    """What outcomes are read against."""

    arms: int
    minimize: bool
    prior: BeliefTable | None = None  # in the order of the arms


def from_table(table: Log | ArmSummary, place: Ints, frame: Frame) -> Evidence:
    """`place` gives the position of each of the table's arms."""
    arm = place[table.arm]
    batch = table.batch.codes if table.batch else np.zeros(len(arm), dtype=np.int64)
    batches = len(table.batch.names) if table.batch else 1
    if isinstance(table, Log):
        return from_units(arm, batch, table.outcome, batches, frame)
    _check_size(batches, frame.arms)
    seen = table.n > 0
    n, mean, sd = table.n[seen].astype(float), table.mean[seen], table.sd[seen]
    scale, prior = working_units(mean, sd.max(initial=0), table.binary, frame)
    mean, squares = in_working_units(scale, mean), (n - 1) * np.minimum(sd / abs(scale.unit), MAX_RATIO) ** 2
    cells = np.zeros((4, batches, frame.arms))
    # A summary hides its tails, so they are taken to be normal.
    fourths = 3 * squares**2 / n
    cells[:, batch[seen], arm[seen]] = Cells.of_rates(n, mean) if table.binary else (n, mean, squares, fourths)
    return Evidence(History.of(Cells(*cells)), prior, scale, table.binary)


def from_units(arm: Ints, batch: Ints, outcome: Floats, batches: int, frame: Frame) -> Evidence:
    """Units whose outcome is NaN are left out."""
    _check_size(batches, frame.arms)
    cell = np.asarray(batch, dtype=np.int64) * frame.arms + np.asarray(arm, dtype=np.int64)
    if not (seen := ~np.isnan(outcome)).all():
        cell, outcome = cell[seen], outcome[seen]
    binary = is_binary(outcome)
    scale, prior = working_units(outcome, 0.0, binary, frame)
    cells = Cells.of_units(cell, in_working_units(scale, outcome), (batches, frame.arms))
    return Evidence(History.of(cells), prior, scale, binary)


def working_units(values: Floats, spread: float, binary: bool, frame: Frame) -> tuple[Scale, Beliefs | None]:
    """The scale for these outcomes, and the prior on it. A prior sets the scale, unless it is about rates."""
    prior = frame.prior
    if prior is None:
        return Scale.of(values, spread, frame.minimize, binary), None
    rates = binary and bool(((prior.mean >= 0) & (prior.mean <= 1)).all() and 1e-6 < prior.noise_sd.max() <= 1)
    rates |= binary and len(values) > 0
    scale = Scale.of(prior.mean, float(prior.noise_sd.max()), frame.minimize, rates)
    return scale, scale.beliefs(prior.mean, prior.sd, prior.noise_sd)


def in_working_units(scale: Scale, outcomes: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        values = scale.to_work(outcomes)
    if not -MAX_RATIO <= values.min(initial=0) <= values.max(initial=0) <= MAX_RATIO:
        raise NeymanError(f"Outcomes lie more than {MAX_RATIO:g} sds apart, or from the prior. Check their units.")
    return values


def _check_size(batches: int, arms: int) -> None:
    if batches * arms > MAX_CELLS:
        raise NeymanError(
            f"{batches:,} batches of {arms:,} arms are more than {MAX_CELLS:,} cells. Name a coarser --batch column."
        )
