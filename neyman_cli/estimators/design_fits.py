"""The difference in means and Lin's regression on a sample, for whichever blocks and clusters it has."""

from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import listing
from neyman_cli.estimators import dim, lin
from neyman_cli.estimators.cells import beside_control, summarise
from neyman_cli.estimators.fit import Context, Fit
from neyman_cli.estimators.regressors import regressors_of
from neyman_cli.estimators.sample import Sample, UnitSample
from neyman_cli.inference.estimate import Estimate, undefined_is_nan
from neyman_cli.model.data import Labels
from neyman_cli.model.grouping import Grouping
from neyman_cli.model.groups import one_for_each, sum_by

MAX_BLOCK_TERMS = 100
MAX_NAMED_ARMS = 10
NEGLIGIBLE_WIDENING = 1.05  # below it, intervals stay those that other software gives


def fit_dim(sample: Sample, context: Context) -> Fit:
    grouping = context.grouping
    if isinstance(sample, UnitSample) and (grouping.block or grouping.cluster):
        return _guarded(_grouped_dim(sample, grouping), sample)
    found = dim.welch(sample.means, sample.spread)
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
    found, lone = dim.clustered(clusters, arms), sum_by(clusters.arm, arms) < 2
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


def _strata(sample: UnitSample, grouping: Grouping, values: Floats, origin: float) -> dim.Strata:
    block = sample.column(grouping.block).codes
    if not grouping.cluster:
        return dim.strata_of_units(summarise(values, block, sample.arm, origin))
    cluster = sample.column(grouping.cluster).codes
    clusters, block_of = summarise(values, cluster, sample.arm, origin), one_for_each(cluster, cluster.max() + 1, block)
    return dim.strata_of_clusters(clusters, block_of[clusters.group], len(sample.log.arms))


def _within_blocks(sample: UnitSample, grouping: Grouping, strata: dim.Strata) -> Fit:
    assert grouping.block is not None
    arms = sample.log.arms
    found = dim.blocked(strata, len(arms), grouping.cluster is not None)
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
