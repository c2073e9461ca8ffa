"""The estimators that weight units by their probabilities, or compare them within batches, on a sample.

Pooling the batches' differences follows Zhang, Janson and Murphy (2020), and needs no probabilities.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import listing
from neyman_cli.estimators import aipw, ht
from neyman_cli.estimators.aipw import adaptively_weighted
from neyman_cli.estimators.cells import Cells, HajekSums, beside_control, hajek_means
from neyman_cli.estimators.fit import Context, Fit, watches_units
from neyman_cli.estimators.regressors import regressors_of
from neyman_cli.estimators.sample import Sample, UnitSample
from neyman_cli.inference.estimate import Contrasts, Estimate, contrasts_of, undefined_is_nan
from neyman_cli.inference.guard import PRIOR_FREEDOM, Spread

STRAY_BATCH = 0.05  # of the mean size; that a smaller batch lacks an arm means nothing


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


def hajek_contrasts(sample: Sample, sums: HajekSums) -> Contrasts:
    means = hajek_means(sums)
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
    found, shared, information = batched(sample.batch_cells, arms, look, sample.binary, by_precision)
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
