"""Each arm's sums in each batch, block or cluster, taken a block of rows at a time, and Hajek's weighted means."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.inference.estimate import Estimate, against_control, undefined_is_nan
from neyman_cli.inference.guard import Spread, spread_from_powers
from neyman_cli.model.groups import Periods, blocks, cross


class HajekSums(NamedTuple):
    """Sums over each arm's units, of w = 1/q and of d = the outcome minus a centre."""

    n: Floats
    w: Floats
    ww: Floats
    wd: Floats
    wwd: Floats
    wwdd: Floats
    d: Floats
    dd: Floats
    ddd: Floats
    dddd: Floats

    @property
    def spread(self) -> Spread:
        return spread_from_powers(self.n, self.d, self.dd, self.ddd, self.dddd)


@undefined_is_nan
def hajek_means(sums: HajekSums) -> Estimate:
    """Each arm's weighted mean of d."""
    spread = sums.spread
    mean = sums.wd / sums.w
    concentration = np.where(sums.n > 1, sums.ww / sums.w**2, np.nan)
    scatter = (sums.wwdd - mean * (2.0 * sums.wwd - mean * sums.ww)) / sums.w**2 * (spread.squares > 0.0)
    variance = np.maximum(scatter / (1.0 - concentration), spread.guarded * concentration)
    return Estimate(mean, np.sqrt(variance), 1.0 / concentration - 1.0)


def hajek(sums: HajekSums) -> Estimate:
    """Each later arm minus the control. Where the arms' centres differ, add their difference."""
    return against_control(hajek_means(sums))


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


def tally(
    values: Floats, cell: Ints, cells: int, p_drawn: Floats | None = None, periods: Periods | None = None
) -> tuple[Floats, HajekSums]:
    """Each cell's centre, and the sums about it, shaped (periods, cells).

    The centre is one of the cell's own values: no digits are lost at any origin, and a constant cell sums to zero.
    """
    centres = np.full(cells, np.nan)
    totals = np.zeros((5 if p_drawn is None else 10, (periods.size if periods else 1) * cells))
    for part in blocks(len(values)):
        code, seen = cell[part].astype(np.intp), values[part]
        d = seen - centres.take(code)
        if np.isnan(d.sum()):
            new = np.isnan(d)
            centres[code[new]] = seen[new]
            d = seen - centres.take(code)
        if periods:
            code += np.multiply(periods.codes[part], cells, dtype=np.intp)
        dd = d * d
        terms = [1.0, d, dd, dd * d, dd * dd]
        if p_drawn is not None:
            w = 1.0 / p_drawn[part]
            wd = w * d
            terms += [w, w * w, wd, w * wd, wd * wd]
        for total, term in zip(totals, terms, strict=True):
            np.add.at(total, code, term)
    n, d, dd, ddd, dddd, *weighted = totals.reshape(len(totals), -1, cells)
    return centres, HajekSums._make([n, *(weighted or (n, n, d, d, dd)), d, dd, ddd, dddd])
