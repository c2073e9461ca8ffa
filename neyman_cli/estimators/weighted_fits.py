"""The estimators that weight units by their probabilities, or compare them within batches, on a sample."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import listing
from neyman_cli.estimators import aipw, batched, hajek, ht
from neyman_cli.estimators.adaptive_weights import adaptively_weighted
from neyman_cli.estimators.fit import Context, Fit
from neyman_cli.estimators.looks import watches_units
from neyman_cli.estimators.regressors import regressors_of
from neyman_cli.estimators.sample import Sample, UnitSample
from neyman_cli.inference.estimate import Contrasts, Estimate, contrasts_of, undefined_is_nan

STRAY_BATCH = 0.05  # of the mean size; that a smaller batch lacks an arm means nothing


def hajek_contrasts(sample: Sample, sums: hajek.HajekSums) -> Contrasts:
    means = hajek.hajek_means(sums)
    return contrasts_of(means._replace(estimate=means.estimate + sample.centres))


def fit_hajek(sample: Sample, context: Context) -> Fit:
    found = hajek_contrasts(sample, sample.sums)
    return Fit(found.effect, found)


@undefined_is_nan
def fit_ht(sample: UnitSample, context: Context) -> Fit:
    sums = ht.ht_sums(sample.values, sample.arm, len(sample.log.arms), sample.column(sample.log.p_drawn))
    effect, radius = ht.ht(sums), ht.chebyshev_radius(sums, context.settings.alpha)
    extras = {
        "variance_bound": ht.variance_bound(sums),
        "chebyshev_low": effect.estimate - radius,
        "chebyshev_high": effect.estimate + radius,
    }
    return Fit(effect, extras=extras)


def fit_aipw(sample: UnitSample, context: Context) -> Fit:
    if not sample.log.covariates:
        return Fit(aipw.aipw(_draws(sample)))
    covariates = {name: sample.column(column) for name, column in sample.log.covariates.items()}
    found = aipw.adjusted_aipw(_draws(sample), regressors_of(covariates, len(sample.log.arms)))
    return Fit(found.effect, found)


def fit_adaptively_weighted(weights_of: Callable[[Floats], Floats], sample: UnitSample, context: Context) -> Fit:
    probabilities = sample.column(sample.log.probabilities)
    return Fit(adaptively_weighted(_draws(sample), sample.origin, probabilities, weights_of))


def batched_at(sample: Sample, context: Context, look: Ints, kept: int | slice) -> Fit:
    """The looks that `kept` picks, where `look` gives each batch's."""
    arms, by_precision = len(sample.assignment.arms), watches_units(context.settings, sample.assignment.batches)
    found, shared, information = batched.batched(sample.batch_cells, arms, look, sample.binary, by_precision)
    effect = Estimate._make(each[kept] for each in found.effect)
    return Fit(
        effect,
        Contrasts(effect, found.baseline[kept], found.baseline_variance[kept]),
        causes=[(shared[kept] == 0, "no batch holds both arms")],
        shared_batches=shared[kept],
        information=2 * arms * information[kept],  # the units that an equal split would take to learn as much
    )


def fit_batched(sample: Sample, context: Context) -> Fit:
    batches, cells = sample.assignment.batches, sample.batch_cells
    fit, sizes = batched_at(sample, context, np.zeros(batches, int), 0), np.bincount(cells.group, cells.n, batches)
    due = max(context.settings.planned_batches or 0, batches) - np.count_nonzero(sizes < STRAY_BATCH * sizes.mean())
    assert fit.shared_batches is not None
    cut_short = (fit.shared_batches < due) & (fit.shared_batches > 0)
    names = listing((f"'{sample.assignment.arms[code + 1]}'" for code in np.flatnonzero(cut_short)), most=8)
    note = (
        f"The interval is widened for {names}: the arm or the control missed a batch, perhaps because of its results."
    )
    return replace(fit, cut_short=cut_short, notes=[note] if names and not context.settings.sequential else [])


def _draws(sample: UnitSample) -> aipw.Draws:
    p_drawn = sample.column(sample.log.p_drawn)
    return aipw.Draws(sample.values - sample.origin, sample.arm, len(sample.log.arms), p_drawn)
