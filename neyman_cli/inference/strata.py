"""Compare arms within strata, and pool the comparisons. A stratum is a block, a batch, or a block in a batch."""

from typing import Literal, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.inference.cells import CellMeans, freedom_of, scatter_of
from neyman_cli.inference.estimate import Contrasts, Estimate, satterthwaite, undefined_is_nan
from neyman_cli.inference.guard import BORROWED_FREEDOM, Sides, Spread, over_sides
from neyman_cli.model.groups import cross, sum_by

CELL_PRIOR = 10.0  # the degrees of freedom that a cell's batch and arm count for in its variance


class Grid(NamedTuple):
    """The cells, whatever their outcomes."""

    stratum: Ints
    arm: Ints
    units: Floats
    draws: Floats
    weight: Floats


class Pooling(NamedTuple):
    """Blocks weigh by their size. Batches weigh by their size and by how even their split is.

    With h = 1/(1/n + 1/n') in a batch of N units, the weight `root` is sqrt(N h). Each batch then adds a variance
    that is fixed before its split is chosen, so the sum is normal however the splits adapt (Lehmacher and Wassmer
    1999). The weight `precision` is h: that sum may be watched while a batch is still filling.
    """

    batch: Ints | None = None  # of each stratum
    rule: Literal["root", "precision"] = "root"
    blocked: bool = False


class Weighing(NamedTuple):
    """A term for each contrast in each stratum that holds all of its sides."""

    contrasts: Contrasts
    contrast: Ints
    cell: Ints  # (terms, sides)
    share: Floats  # of the contrast
    thin: Mask  # a side has a single draw, so the stratum shows its variance only by how far it strays
    batches: Floats | None = None  # for each contrast
    precision: Floats | None = None  # the sum of h over them

    def total(self, values: Floats) -> Floats:
        """Over each contrast's terms."""
        if values.ndim == 1:
            return np.bincount(self.contrast, values, len(self.contrasts.arms)).astype(float, copy=False)
        return np.stack([self.total(side) for side in values.T], axis=-1)


@undefined_is_nan
def weigh(grid: Grid, contrasts: Contrasts, pooling: Pooling, last_batch: Ints | None = None) -> Weighing:
    """`last_batch` stops each contrast there, as an earlier look would have."""
    contrast, cell = _complete_strata(grid, contrasts)
    if pooling.batch is not None and last_batch is not None:
        known = pooling.batch[grid.stratum[cell[:, 0]]] <= last_batch[contrast]
        contrast, cell = contrast[known], cell[known]
    count, draws, size = len(contrasts.arms), grid.draws[cell], over_sides(grid.weight[cell])[:, 0]
    thin = (draws.min(axis=1) < 2) & pooling.blocked
    if pooling.batch is None:
        return Weighing(contrasts, contrast, cell, size / sum_by(contrast, count, size)[contrast], thin)
    batch_of_cell, batches = pooling.batch[grid.stratum], int(pooling.batch.max()) + 1
    group, keys = cross(contrast, batch_of_cell[cell[:, 0]], batches)
    share = size / sum_by(group, len(keys), size)[group]
    noise = sum_by(group, len(keys), share**2 * over_sides(contrasts.weights[contrast] ** 2 / draws)[:, 0])
    (owner, batch), precision = np.divmod(keys, batches), np.where(noise > 0, 1 / noise, 0.0)
    sizes, drawn = (sum_by(batch_of_cell, batches, each)[batch] for each in (grid.weight, grid.draws))
    share *= batch_weights(pooling.rule, precision, sizes, drawn)[group]
    totals = sum_by(owner, count, 1.0 * (noise > 0)), sum_by(owner, count, precision)
    return Weighing(contrasts, contrast, cell, share / sum_by(contrast, count, share)[contrast], thin, *totals)


def batch_weights(rule: str, precision: Floats, size: Floats, draws: Floats) -> Floats:
    """With steady shares, `root` weighs by size, also where that differs from the number of draws."""
    return precision if rule == "precision" else size * np.sqrt(precision / draws)


def _complete_strata(grid: Grid, contrasts: Contrasts) -> tuple[Ints, Ints]:
    filled, strata = np.flatnonzero(grid.draws), int(grid.stratum.max(initial=0)) + 1
    keys = grid.arm[filled] * strata + grid.stratum[filled]
    order = np.argsort(keys, kind="stable")
    filled, keys = filled[order], keys[order]
    starts, stops = (np.searchsorted(keys, (contrasts.arms + step) * strata) for step in (0, 1))
    rarest = np.arange(len(starts)), (stops - starts).argmin(axis=1)
    counts = (stops - starts)[rarest]
    contrast = np.repeat(rarest[0], counts)
    stratum = keys[np.arange(len(contrast)) + (stops[rarest] - counts.cumsum())[contrast]] % strata
    wanted = contrasts.arms[contrast] * strata + stratum[:, None]
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    complete = (keys[found] == wanted).all(axis=1)
    return contrast[complete], filled[found[complete]]


@undefined_is_nan
def pooled_sides(weighing: Weighing, terms: Sides, shrink: bool = False) -> Sides:
    """Each side over all strata. `shrink` suits batches, where a tiny cell can carry as much as a large one."""
    total, share, thick = weighing.total, weighing.share[:, None], ~weighing.thin[:, None]
    spread, squared = Spread._make(map(total, terms.spread)), share**2
    mean, second = np.where(spread.n > 0, total(share * terms.mean), np.nan), squared * terms.second
    variance, df = _shrunk(weighing, terms, spread) if shrink else (terms.variance, terms.df)
    df = total(second * thick) ** 2 / total(np.where(thick, second**2 / df, 0.0))
    sides = Sides(
        mean,
        total(np.where(thick, squared * variance, 0.0)),
        np.minimum(df, spread.freedom + BORROWED_FREEDOM) if shrink else df,
        total(second),
        total(squared * share * terms.third),
        spread,
    )
    return _with_thin_strata(weighing, terms, sides) if weighing.thin.any() else sides


def _shrunk(weighing: Weighing, terms: Sides, arms: Spread) -> tuple[Floats, Floats]:
    """Each cell's variance, moved towards what its arm and its batch suggest, keeping each arm's sum of squares."""
    own, worth, usual = terms.spread, arms.freedom_worth[weighing.contrast], arms.variance[weighing.contrast]
    freedom = np.where(usual > 0, own.freedom * worth, 0.0)
    variance = np.where(freedom > 0, terms.variance / terms.second / usual, 0.0)
    batch = (over_sides(freedom * variance) + CELL_PRIOR) / (over_sides(freedom) + CELL_PRIOR)
    shrunk = (freedom * variance + CELL_PRIOR * batch) / (freedom + CELL_PRIOR)
    kept = weighing.total(freedom * variance) / weighing.total(freedom * shrunk)
    return shrunk * np.nan_to_num(kept)[weighing.contrast] * usual * terms.second, own.freedom + CELL_PRIOR


def _with_thin_strata(weighing: Weighing, terms: Sides, sides: Sides) -> Sides:
    """Add the variance between thin strata, shared out among the sides."""
    weights, contrast, thin = weighing.contrasts.weights, weighing.contrast, weighing.thin
    modelled = over_sides(weights[contrast] ** 2 * terms.second)[:, 0]
    between, _ = scatter_of(_strays(weighing, terms.mean), weighing.share, modelled, contrast, len(weights), thin)
    # Where thin strata carry most of the weight, an arm's tails show only about its overall mean.
    gap = (terms.mean - sides.mean[contrast]) / np.sqrt(terms.second * terms.spread.n)
    each, share, mostly = terms.spread.about(gap), weighing.share[:, None], weighing.total(weighing.share * thin) > 0.5
    overall = Spread._make(map(weighing.total, each))
    scale = overall.squares / weighing.total(share**2 * terms.second * each.squares / each.n)
    cubes = np.nan_to_num(weighing.total(share**3 * terms.third * each.cubes / each.n) * scale**1.5)
    overall = overall._replace(freedom=np.maximum(overall.n - 1, 0), cubes=cubes)
    spread = Spread._make(np.where(mostly[:, None], overall, sides.spread))
    third = np.where(mostly[:, None], sides.second**1.5 / np.sqrt(overall.n), sides.third)
    part = weights**2 * sides.second * np.where(spread.pooled > 0, spread.variance + spread.pooled, 1.0)
    part /= over_sides(part)
    added = part * between[:, None] / weights**2
    added_df = part * freedom_of(weighing.share, contrast, len(weights), thin)[:, None]
    df = satterthwaite(np.stack([sides.variance, added], -1), np.stack([sides.df, added_df], -1))
    return sides._replace(
        variance=sides.variance + added, df=np.where(np.isnan(df), sides.df, df), third=third, spread=spread
    )


def _strays(weighing: Weighing, means: Floats) -> Floats:
    """How far each stratum's contrast lies from the pooled one."""
    found = (weighing.contrasts.weights[weighing.contrast] * means).sum(axis=1)
    return found - weighing.total(weighing.share * found)[weighing.contrast]


@undefined_is_nan
def textbook(
    weighing: Weighing, grid: Grid, cells: CellMeans, estimate: Floats, blocked: bool, clustered: bool
) -> Estimate:
    """As the R package estimatr defines the difference in means: Welch, CR2, within blocks, or between pairs."""
    total, share, thin, contrast = weighing.total, weighing.share, weighing.thin, weighing.contrast
    variance, df, second = (each[weighing.cell] for each in cells.textbook)
    squared = weighing.contrasts.weights[contrast] ** 2
    within = total(np.where(thin, 0.0, share**2 * (squared * variance).sum(axis=1)))
    if not blocked:
        return Estimate(
            estimate, np.sqrt(within), total(satterthwaite(squared * (second if clustered else variance), df))
        )
    blocks, singles = total(np.ones(len(share))), total(1.0 * thin)
    stray = _strays(weighing, cells.sides.mean[weighing.cell])
    strays = (share * stray) ** 2 / (1 - share)
    if clustered:  # matched pairs of clusters have the variance of Imai, King and Nall (2009)
        pairs, mean = blocks[contrast], estimate[contrast]
        paired = (share * (stray + mean) - mean / pairs) ** 2 * pairs / (pairs - 1)
        strays = np.where(singles[contrast] == pairs, paired, strays)
    between, within_df = total(np.where(thin, strays, 0.0)), total(~thin * (grid.draws[weighing.cell] - 1).sum(axis=1))
    mixed_df = (within + between) ** 2 / (within**2 / within_df + between**2 / singles)
    return Estimate(
        estimate,
        np.sqrt(within + between),
        np.select([singles == 0, singles == blocks], [within_df, blocks - 1], mixed_df),
    )
