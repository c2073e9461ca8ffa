"""The mean of each cell, which is an arm in a stratum, and its variance from the draws in it: units or clusters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.inference.estimate import Estimate, undefined_is_nan
from neyman_cli.inference.guard import ARM_LESS_CONTROL, Sides, Spread, guarded
from neyman_cli.model.groups import Periods, blocks, sum_by

UNSEEN_CORRELATION = 0.2  # within clusters, where no cell holds two of them to measure it by
CORRELATION_PAD = 0.25  # clusters are taken to differ by at least this share of what chance gives a usual one


class HajekSums(NamedTuple):
    """Sums over units, of their weight w and of d, the outcome minus a centre."""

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

    @classmethod
    def unweighted(cls, n: Floats, d: Floats, dd: Floats, ddd: Floats, dddd: Floats) -> "HajekSums":
        return cls(n, n, n, d, d, dd, d, dd, ddd, dddd)

    @property
    def spread(self) -> Spread:
        return Spread.of_powers(self.n, self.d, self.dd, self.ddd, self.dddd)


class CellSums(NamedTuple):
    centres: Floats  # one of each cell's own values: no digits are lost at any origin, and a constant cell sums to 0
    sums: HajekSums


def tally(
    values: Floats, cell: Ints, cells: int, weight: Floats | None = None, periods: Periods | None = None
) -> CellSums:
    """Sums a cache-sized block of rows at a time. With periods, the sums are shaped (periods, cells)."""
    centres = np.full(cells, np.nan)
    totals = np.zeros((5 if weight is None else 10, (periods.size if periods else 1) * cells))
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
        if weight is not None:
            w = weight[part]
            wd = w * d
            terms += [w, w * w, wd, w * wd, wd * wd]
        for total, term in zip(totals, terms, strict=True):
            np.add.at(total, code, term)
    shaped = totals.reshape(len(totals), -1, cells) if periods else totals
    return CellSums(
        centres,
        HajekSums.unweighted(*shaped) if weight is None else HajekSums._make([shaped[0], *shaped[5:], *shaped[1:5]]),
    )


def tally_summaries(mean: Floats, spread: Spread, cell: Ints, cells: int) -> CellSums:
    """The same from rows that each sum up some units."""
    centres = np.full(cells, np.nan)
    centres[cell] = mean
    gap = mean - centres[cell]
    powers = (spread.n, spread.n * gap, *spread.about(gap)[2:])
    return CellSums(centres, HajekSums.unweighted(*(sum_by(cell, cells, power) for power in powers)))


class Scatter(NamedTuple):
    """How well a weighted mean of independent draws is known."""

    variance: Floats
    df: Floats
    second: Floats  # what the variance would be if single outcomes had variance 1


class CellMeans(NamedTuple):
    sides: Sides
    textbook: Scatter
    worth: Floats  # the number of independent units that the draws are worth


@undefined_is_nan
def unit_cells(sums: HajekSums, centres: Floats | float = 0.0) -> CellMeans:
    """Where weights differ, a few heavy units may lie near the mean by chance, so all units' spread sets a floor."""
    spread, mean, second = sums.spread, sums.wd / sums.w, sums.ww / sums.w**2
    scatter = (sums.wwdd - mean * (2.0 * sums.wwd - mean * sums.ww)) / sums.w**2 * (spread.squares > 0.0)
    variance, df = np.where(sums.n > 1, scatter / (1.0 - second), np.nan), 1.0 / second - 1.0
    sides = Sides(centres + mean, np.maximum(variance, spread.variance * second), df, second, second**2, spread)
    return CellMeans(sides, Scatter(variance, df, second), sums.n)


def hajek(sums: HajekSums, trial_units: float | None = None) -> Estimate:
    """The second arm minus the first, from sums shaped (..., 2). Where the arms' centres differ, add the difference."""
    found, _ = guarded(unit_cells(sums).sides, ARM_LESS_CONTROL, trial_units)
    return Estimate._make(np.asarray(each)[..., None] for each in found)


@undefined_is_nan
def cluster_cells(clusters: HajekSums, centres: Floats, cell: Ints, arm: Ints) -> CellMeans:
    """`cell` gives each cluster's, and `arm` each cell's.

    A large cluster pulls its cell's mean towards itself, which hides its residual. The textbook correction, CR2,
    allows for that as if units were independent. This one allows for the correlation that each arm shows.
    """

    def total(values: Floats | None = None) -> Floats:
        return sum_by(cell, len(arm), values)

    share, means = clusters.w / total(clusters.w)[cell], centres + clusters.wd / clusters.w
    anchor = np.zeros(len(arm))
    anchor[cell] = means  # so that clusters with equal means leave no rounding error
    draws, mean = total(), anchor + total(share * (means - anchor[cell]))
    gap, alone = means - mean[cell], clusters.ww / clusters.w**2
    correlation = _correlation(clusters, share, gap, alone, cell, arm[cell], total)
    modelled = correlation + (1 - correlation) * alone
    (variance, second), (cr2, plain) = (scatter_of(gap, share, each, cell, len(arm)) for each in (modelled, alone))
    df = freedom_of(share, cell, len(arm))
    residual = np.where(
        draws[cell] > 1, gap * np.sqrt((1 - 1 / draws)[cell] / _gap_variance(share, modelled, second[cell])), 0.0
    )
    squares, influence = total(residual**2), share * gap
    # The skew is that of the influence values: where outcomes grow with size, a few large clusters carry it.
    cubes = np.nan_to_num(total(influence**3) * (squares / total(influence**2)) ** 1.5, posinf=0.0, neginf=0.0)
    spread, third = (
        Spread(draws, np.maximum(draws - 1, 0), squares, cubes, total(residual**4)),
        second**1.5 / draws**0.5,
    )
    return CellMeans(Sides(mean, variance, df, second, third, spread), Scatter(cr2, df, plain), total(1 / modelled))


def _correlation(
    clusters: HajekSums,
    share: Floats,
    gap: Floats,
    alone: Floats,
    cell: Ints,
    arm: Ints,
    total: Callable[[Floats], Floats],
) -> Floats:
    """For each cluster, the correlation between two units of a cluster in its arm, by the analysis of variance."""

    def by_arm(values: Floats) -> Floats:
        return sum_by(arm, int(arm.max(initial=0)) + 1, values)

    n = clusters.n
    within = by_arm(clusters.spread.squares) / np.maximum(by_arm(n - 1), 1)
    common, chance = (
        by_arm(n * _gap_variance(share, each, total(share**2 * each)[cell])) for each in (np.ones(len(n)), alone)
    )
    between = (np.maximum(by_arm(n * gap**2) - within * chance, 0) + CORRELATION_PAD * within * chance) / common
    correlation = between / (between + within)
    return np.where((common > 1e-9) & np.isfinite(correlation), correlation, UNSEEN_CORRELATION)[arm]


def _gap_variance(share: Floats, variance: Floats, of_mean: Floats) -> Floats:
    """Of a draw's distance from the weighted mean that it is part of."""
    return variance * (1 - 2 * share) + of_mean


def scatter_of(
    gap: Floats, share: Floats, modelled: Floats, group: Ints, groups: int, counted: Mask | bool = True
) -> tuple[Floats, Floats]:
    """The `counted` draws' part of the variance of each group's weighted mean, from their gaps to that mean.

    It is unbiased if the draws' variances are in proportion to `modelled`, and with many draws whatever they are.
    The second figure is that mean's variance under the model.
    """
    due = share**2 * modelled
    factor = due / _gap_variance(share, modelled, sum_by(group, groups, due)[group])
    parts = np.where(share < 1 - 1e-9, factor * gap**2, np.nan)  # a draw that is alone has no gap to go by
    return sum_by(group, groups, np.where(counted, parts, 0.0)), sum_by(group, groups, due)


def freedom_of(share: Floats, group: Ints, groups: int, counted: Mask | bool = True) -> Floats:
    """Bell and McCaffrey's (2002) degrees of freedom for that variance, which take units as independent.

    Allowing for their correlation here too covered 99%: a draw that dominates the variance also bounds the statistic.
    """
    due = share * counted
    leak = np.where(counted, share**2 / (1 - share), 0.0)
    return sum_by(group, groups, due) ** 2 / (
        sum_by(group, groups, due**2 - leak**2) + sum_by(group, groups, leak) ** 2
    )
