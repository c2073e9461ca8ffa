"""The difference in means and Lin's regression for simple, blocked, paired and clustered trials, as in estimatr."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import listing
from neyman_cli.estimators import lin
from neyman_cli.estimators.cells import Cells, beside_control, summarise
from neyman_cli.estimators.fit import Context, Fit
from neyman_cli.estimators.regressors import regressors_of
from neyman_cli.estimators.sample import Sample, UnitSample
from neyman_cli.inference.estimate import Contrasts, Estimate, contrasts_of, undefined_is_nan
from neyman_cli.inference.guard import Spread
from neyman_cli.model.data import Labels
from neyman_cli.model.grouping import Grouping
from neyman_cli.model.groups import cross, one_for_each, sum_by

MAX_BLOCK_TERMS = 100
MAX_NAMED_ARMS = 10
NEGLIGIBLE_WIDENING = 1.05  # below it, intervals stay those that other software gives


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
    return found._replace(effect=found.effect._replace(df=lin.bell_mccaffrey(1 / size, squares / size**2)))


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


def fit_dim(sample: Sample, context: Context) -> Fit:
    grouping = context.grouping
    if isinstance(sample, UnitSample) and (grouping.block or grouping.cluster):
        return _guarded(_grouped_dim(sample, grouping), sample)
    found = welch(sample.means, sample.spread)
    return Fit(found.effect, found)


def fit_lin(sample: UnitSample, context: Context) -> Fit:
    return _guarded(_lin(sample, context.grouping), sample)


@undefined_is_nan
def _guarded(fit: Fit, sample: Sample) -> Fit:
    """Widen the interval by as much as the variance guard widens Welch's, where that matters."""
    spread = sample.spread
    guarded, own = (each[1:] + each[0] for each in (spread.guarded / spread.n, spread.own / spread.n))
    widening = np.sqrt(guarded / own)
    widened = (widening > NEGLIGIBLE_WIDENING) & (spread.n[1:] > 1) & (own > 0)
    if not widened.any():
        return fit
    note = (
        f"An arm has seen too little of the tail of {sample.name} to measure its own spread, so intervals are up to "
        f"{widening[widened].max():.2f} times as wide as the standard error suggests."
    )
    return replace(fit, widening=np.where(widened, widening, 1.0), notes=[*fit.notes, note])


def _grouped_dim(sample: UnitSample, grouping: Grouping) -> Fit:
    if grouping.block:
        return _within_blocks(sample, grouping, _strata(sample, grouping, sample.values, sample.origin))
    cluster, arms = sample.column(grouping.cluster), len(sample.log.arms)
    clusters = summarise(sample.values, cluster.codes, sample.arm, sample.origin, _p_drawn(sample, grouping))
    found, lone = clustered(clusters, arms), sum_by(clusters.arm, arms) < 2
    return Fit(found.effect, found, causes=[(lone[1:] | lone[0], "an arm has only one cluster")])


def _lin(sample: UnitSample, grouping: Grouping) -> Fit:
    arms = len(sample.log.arms)
    covariates = {name: sample.column(column) for name, column in sample.log.covariates.items()}
    if grouping.block:
        strata = _strata(sample, grouping, sample.values, sample.origin)
        blocks = len(np.unique(strata.block))
        if blocks > MAX_BLOCK_TERMS or len(strata.block) < blocks * arms or strata.draws.min() < 4:
            return _with_shared_slopes(sample, grouping, covariates, "The blocks are small or many")
    cluster = sample.column(grouping.cluster).codes if grouping.cluster else None
    regressors = regressors_of(
        covariates | ({"the blocks": sample.column(grouping.block)} if grouping.block else {}), arms
    )
    regression = lin.Regression(sample.values, sample.origin, regressors, cluster, _p_drawn(sample, grouping))
    found, rank, exact = lin.lin(regression, sample.arm, arms)
    notes, blind = [], np.zeros(arms, bool)
    if (rank[rank > 0] < regressors.terms).any():
        # An arm's own line says nothing about a level that the arm lacks.
        blind = (rank < lin.rank_of(regression)) & (sample.sums.n > rank)
        if blind.any() and not grouping.weighted:
            return _with_shared_slopes(sample, grouping, covariates, "An arm lacks some values of the covariates")
        notes.append("Some covariates are collinear. The regression left the repeats out.")
    if exact.any():
        notes.append(f"The covariates fit {exact.sum():,.0f} units exactly; those got their arm's residual variance.")
    cause = (
        f"an arm has too few {'units' if cluster is None else 'clusters'} for {regressors.terms - 1} covariate terms"
    )
    return Fit(
        found.effect,
        found,
        causes=[
            (np.isnan(found.effect.std_error), cause),
            (blind[1:] | blind[0], "an arm lacks some values of the covariates"),
        ],
        notes=notes,
    )


@undefined_is_nan
def _with_shared_slopes(
    sample: UnitSample, grouping: Grouping, covariates: dict[str, Floats | Labels], why: str
) -> Fit:
    """One set of slopes for all arms, paid for in degrees of freedom and in variance."""
    grouping = grouping._replace(block=grouping.block or Labels(np.zeros_like(sample.log.arm), ("all",)))
    regression = lin.Regression(sample.values, sample.origin, regressors_of(covariates))
    with_arms = regressors_of({**covariates, "the arms": Labels(sample.arm, sample.log.arms)})
    values, slopes, contrasts = lin.within_block_adjustment(regression, with_arms, sample.column(grouping.block).codes)
    fit = _within_blocks(sample, grouping, _strata(sample, grouping, values, 0.0))
    assert fit.contrasts is not None
    left = fit.effect.df - slopes
    effect = Estimate(fit.effect.estimate, fit.effect.std_error * fit.effect.df / left, left)
    confounded = np.full(len(left), contrasts < np.count_nonzero(~np.isnan(effect.estimate)))
    return replace(
        fit,
        effect=effect,
        contrasts=fit.contrasts._replace(effect=effect),
        causes=[
            *fit.causes,
            (left < 1, f"there are too few draws for {slopes} covariate terms"),
            (confounded, "the covariates give away the arm"),
        ],
        notes=[*fit.notes, f"{why}, so lin fits one set of slopes for all arms."],
    )


def _p_drawn(sample: UnitSample, grouping: Grouping) -> Floats | None:
    return sample.column(sample.log.p_drawn) if grouping.weighted else None


def _strata(sample: UnitSample, grouping: Grouping, values: Floats, origin: float) -> Strata:
    block = sample.column(grouping.block).codes
    if not grouping.cluster:
        return strata_of_units(summarise(values, block, sample.arm, origin))
    cluster = sample.column(grouping.cluster).codes
    clusters, block_of = summarise(values, cluster, sample.arm, origin), one_for_each(cluster, cluster.max() + 1, block)
    return strata_of_clusters(clusters, block_of[clusters.group], len(sample.log.arms))


def _within_blocks(sample: UnitSample, grouping: Grouping, strata: Strata) -> Fit:
    assert grouping.block is not None
    arms = sample.log.arms
    found = blocked(strata, len(arms), grouping.cluster is not None)
    own, _ = beside_control(strata.block, strata.arm)
    shared = sum_by(strata.arm[own], len(arms))[1:]
    causes = [
        (shared == 0, "no block holds both arms"),
        (np.isnan(found.effect.std_error), "only one block holds both arms, and it has a single draw of one"),
    ]
    notes, present = [], sum_by(strata.arm, len(arms))
    incomplete = np.flatnonzero((np.maximum(present[1:], present[0]) > shared) & (shared > 0)) + 1
    for code in incomplete[:MAX_NAMED_ARMS]:
        lacking = np.setxor1d(strata.block[strata.arm == code], strata.block[strata.arm == 0])
        notes.append(
            f"Left out of '{arms[code]}' against '{arms[0]}' on {sample.name}, for lack of one of the two: "
            f"block{'s' * (len(lacking) > 1)} {listing((grouping.block.names[each] for each in lacking), most=10)}."
        )
    if len(incomplete) > MAX_NAMED_ARMS:
        notes.append(f"Blocks that lack an arm are left out of {len(incomplete) - MAX_NAMED_ARMS} more contrasts.")
    return Fit(found.effect, found, causes, notes=notes)
