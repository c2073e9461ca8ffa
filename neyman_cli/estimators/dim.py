"""The difference in means for simple, blocked, paired and clustered trials, as the R package estimatr defines it."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.estimators.cells import Cells, beside_control
from neyman_cli.inference.estimate import Contrasts, Estimate, contrasts_of, undefined_is_nan
from neyman_cli.inference.spread import Spread
from neyman_cli.model.groups import cross, sum_by


class Strata(NamedTuple):
    """One entry for each arm in each block."""

    block: Ints
    arm: Ints
    size: Floats
    draws: Floats  # the units or clusters that were assigned
    mean: Floats
    variance: Floats  # of the mean; meaningless after a single draw


@undefined_is_nan
def welch(means: Floats, spread: Spread) -> Contrasts:
    return contrasts_of(Estimate(means, np.sqrt(spread.squares / spread.freedom / spread.n), spread.freedom))


@undefined_is_nan
def strata_of_units(cells: Cells) -> Strata:
    return Strata(cells.group, cells.arm, cells.n, cells.n, cells.mean, cells.squares / (cells.n - 1) / cells.n)


@undefined_is_nan
def strata_of_clusters(clusters: Cells, block: Ints, arms: int) -> Strata:
    """With the CR2 variance, which for a mean needs only the clusters' totals. `block` has one entry per cluster."""
    stratum, keys = cross(block, clusters.arm, arms)
    size, draws = sum_by(stratum, len(keys), clusters.weight), sum_by(stratum, len(keys))
    share = clusters.weight / size[stratum]
    mean = sum_by(stratum, len(keys), share * clusters.mean)
    variance = sum_by(stratum, len(keys), (share * (clusters.mean - mean[stratum])) ** 2 / (1 - share))
    return Strata._make(field[draws > 0] for field in (keys // arms, keys % arms, size, draws, mean, variance))


@undefined_is_nan
def clustered(clusters: Cells, arms: int) -> Contrasts:
    """CR2 with the degrees of freedom of Bell and McCaffrey."""
    strata = strata_of_clusters(clusters, np.zeros_like(clusters.arm), arms)
    size, mean, variance = np.full((3, arms), np.nan)
    size[strata.arm], mean[strata.arm] = strata.size, strata.mean
    variance[strata.arm] = np.where(strata.draws > 1, strata.variance, np.nan)
    share = clusters.weight / size[clusters.arm]
    shared = share**2 / (1 - share)
    squares = sum_by(clusters.arm, arms, share**2 - shared**2) + sum_by(clusters.arm, arms, shared) ** 2
    found = contrasts_of(Estimate(mean, np.sqrt(variance), size))
    return found._replace(effect=found.effect._replace(df=bell_mccaffrey(1 / size, squares / size**2)))


def bell_mccaffrey(trace: Floats, squares: Floats) -> Floats:
    """From the sum and the sum of squares of the eigenvalues of each arm's variance estimator."""
    return (trace[1:] + trace[0]) ** 2 / (squares[1:] + squares[0])


@undefined_is_nan
def blocked(strata: Strata, arms: int, of_clusters: bool) -> Contrasts:
    """Blocks weigh by their size. One with a single draw of an arm shows its variance only by how far it strays."""
    own, control = beside_control(strata.block, strata.arm)
    contrast = strata.arm[own] - 1

    def total(values: Floats | None = None) -> Floats:
        return sum_by(contrast, arms - 1, values)

    blocks = total()
    size = strata.size[own] + strata.size[control]
    share = size / total(size)[contrast]
    difference = strata.mean[own] - strata.mean[control]
    estimate = np.where(blocks > 0, total(share * difference), np.nan)

    single = np.minimum(strata.draws[own], strata.draws[control]) < 2
    singles, stray = total(1.0 * single), share**2 * (difference - estimate[contrast]) ** 2 / (1 - share)
    if of_clusters:  # matched pairs of clusters have the variance of Imai, King and Nall
        pairs = blocks[contrast]
        paired = (share * difference - estimate[contrast] / pairs) ** 2 * pairs / (pairs - 1)
        stray = np.where(singles[contrast] == pairs, paired, stray)
    between = np.where((blocks > 1) | (singles == 0), total(np.where(single, stray, 0.0)), np.nan)
    control_part, own_part = (total(np.where(single, 0.0, share**2 * strata.variance[side])) for side in (control, own))
    within, within_df = control_part + own_part, total(~single * (strata.draws[own] + strata.draws[control] - 2))
    mixed_df = (within + between) ** 2 / (within**2 / within_df + between**2 / singles)
    df = np.select([singles == 0, singles == blocks], [within_df, blocks - 1], mixed_df)
    effect = Estimate(estimate, np.sqrt(within + between), df)
    return Contrasts(effect, total(share * strata.mean[control]), control_part + between / 2)
