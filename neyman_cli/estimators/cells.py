"""The outcomes of each arm in each group, where a group is a batch, a block or a cluster. Empty cells are left out."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.estimators.tally import tally
from neyman_cli.model.groups import cross


class Cells(NamedTuple):
    group: Ints
    arm: Ints
    n: Floats
    weight: Floats  # n, or the sum of 1/q
    mean: Floats  # minus the origin
    squares: Floats  # of the residuals
    fourths: Floats


def summarise(values: Floats, group: Ints, arm: Ints, origin: float, p_drawn: Floats | None = None) -> Cells:
    arms = int(arm.max(initial=0)) + 1
    cell, keys = cross(group, arm, arms)
    centres, sums = tally(values, cell, len(keys), p_drawn)
    spread, filled = sums.spread, np.flatnonzero(sums.n[0])
    weight = sums.w[0, filled]
    return Cells(
        keys[filled] // arms,
        keys[filled] % arms,
        sums.n[0, filled],
        weight,
        centres[filled] - origin + sums.wd[0, filled] / weight,
        spread.squares[0, filled],
        spread.fourths[0, filled],
    )


def beside_control(group: Ints, arm: Ints) -> tuple[Ints, Ints]:
    """The cells of the other arms whose group holds the control too, and the control's cell for each."""
    control = np.full(int(group.max(initial=0)) + 1, -1)
    control[group[arm == 0]] = np.flatnonzero(arm == 0)
    own = np.flatnonzero((arm > 0) & (control[group] >= 0))
    return own, control[group[own]]
