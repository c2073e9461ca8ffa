"""Differences within batches, pooled: after Zhang, Janson and Murphy (2020). It needs no probabilities."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.estimators.cells import Cells, beside_control
from neyman_cli.inference.estimate import Contrasts, Estimate, undefined_is_nan
from neyman_cli.inference.guard import PRIOR_FREEDOM
from neyman_cli.inference.spread import Spread


class Pooled(NamedTuple):
    """Shaped (looks, contrasts)."""

    contrasts: Contrasts
    shared: Floats  # the batches that hold both arms
    information: Floats  # the sum over them of 1/(1/n_a + 1/n_b)


@undefined_is_nan
def batched(cells: Cells, arms: int, look: Ints, binary: bool, by_precision: bool = False) -> Pooled:
    """The estimate at each look, where `look` gives the first one at which each batch is known.

    By default each batch's difference is divided by its standard error, which keeps the sum normal however the batch
    was split. `by_precision` divides by the variance instead: that sum may be watched while a batch is still filling.
    """
    looks = int(look.max(initial=0)) + 1
    place = look[cells.group] * arms + cells.arm
    own, control = beside_control(cells.group, cells.arm)

    def so_far(places: Ints, values: Floats) -> Floats:
        return np.bincount(places, values, looks * arms).reshape(looks, arms).cumsum(axis=0, dtype=float)

    def total(values: Floats) -> Floats:
        return so_far(place[own], values)[:, 1:]

    spread = Spread._make(so_far(place, each) for each in (cells.n, cells.n - 1, cells.squares, cells.fourths))
    noise = np.maximum(spread.own, spread.pooled) if binary else spread.guarded
    precision = 1 / (1 / cells.n[own] + 1 / cells.n[control])
    weight = precision if by_precision else np.sqrt(precision)
    scale = total(weight)
    own_part = noise[:, 1:] * total(weight**2 / cells.n[own]) / scale**2
    control_part = noise[:, :1] * total(weight**2 / cells.n[control]) / scale**2
    variance, freedom = own_part + control_part, spread.freedom + PRIOR_FREEDOM
    df = 1 / ((own_part / variance) ** 2 / freedom[:, 1:] + (control_part / variance) ** 2 / freedom[:, :1])
    effect = Estimate(total(weight * (cells.mean[own] - cells.mean[control])) / scale, np.sqrt(variance), df)
    contrasts = Contrasts(effect, total(weight * cells.mean[control]) / scale, control_part)
    return Pooled(contrasts, total(np.ones_like(weight)), total(precision))
