"""The rows of estimates for one outcome: each estimator's figures, or the cause of there being none."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.estimators import design_fits, weighted_fits
from neyman_cli.estimators.aipw import constant_weights, two_point_weights
from neyman_cli.estimators.choice import NEED_POSITIVITY, Choice
from neyman_cli.estimators.fit import Context, Fit, interval_of
from neyman_cli.estimators.sample import Sample
from neyman_cli.inference.estimate import MIN_DF, Estimate, relative_lift
from neyman_cli.results.analyze import EffectRow, Winner
from neyman_cli.results.result import finite

FITS: dict[str, Callable[[Any, Context], Fit]] = {
    "hajek": weighted_fits.fit_hajek,
    "ht": weighted_fits.fit_ht,
    "dim": design_fits.fit_dim,
    "lin": design_fits.fit_lin,
    "aipw": weighted_fits.fit_aipw,
    "aw-constant": partial(weighted_fits.fit_adaptively_weighted, constant_weights),
    "aw-two-point": partial(weighted_fits.fit_adaptively_weighted, two_point_weights),
    "batched": weighted_fits.fit_batched,
}
ZERO_PROBABILITY = "an arm has probability 0 on some rows; log the batches and use batched"
ROUNDING = 1e-10  # a standard error this far below the usual one is rounding error


def estimate_rows(sample: Sample, choice: Choice, context: Context, family: int) -> tuple[list[EffectRow], list[str]]:
    """The rows, primary first, and notes. `family` counts the contrasts that the adjustment allows for."""
    rows, notes = [], []
    arms = sample.assignment.arms
    for name in (choice.primary, *choice.beside):
        fit = (
            FITS[name](sample, context)
            if sample.sums.n[0]
            else Fit(Estimate._make(np.full((3, len(arms) - 1), np.nan)))
        )
        figures = _figures(sample, fit, context, family if name == choice.primary else None)
        columns = {key: values.tolist() for key, values in figures.items()}
        for index, (cause, has_estimate) in enumerate(_causes(sample, name, fit)):
            kept = columns if not cause else ("estimate",) if has_estimate else ()
            row: dict[str, Any] = {key: finite(columns[key][index]) for key in kept}
            primary = name == choice.primary
            rows.append(EffectRow(sample.name, arms[index + 1], arms[0], name, primary, **row, no_interval=cause))
        notes += fit.notes
    return rows, notes


def _figures(sample: Sample, fit: Fit, context: Context, family: int | None) -> dict[str, Floats]:
    settings, estimate = context.settings, fit.effect.estimate
    radius, p_value = interval_of(fit, sample.assignment, settings, settings.alpha)
    figures = {**fit.effect._asdict(), "ci_low": estimate - radius, "ci_high": estimate + radius, "p_value": p_value}
    if family:
        wide, p = (
            interval_of(fit, sample.assignment, settings, settings.alpha / family) if family > 1 else (radius, p_value)
        )
        figures.update(
            adjusted_low=estimate - wide, adjusted_high=estimate + wide, p_adjusted=np.minimum(family * p, 1)
        )
    if family and fit.contrasts:
        absolute = fit.contrasts._replace(baseline=fit.contrasts.baseline + sample.origin)
        figures.update(zip(("lift", "lift_low", "lift_high"), relative_lift(absolute, radius), strict=True))
    return figures | fit.extras


def _causes(sample: Sample, estimator: str, fit: Fit) -> list[tuple[str | None, bool]]:
    """For each contrast, why it has no interval, and whether its estimate still means something."""
    n, of_arm = sample.sums.n, _arm_causes(sample)
    refused = sample.assignment.unweighable & (estimator in NEED_POSITIVITY)
    usual = np.sqrt(sample.spread.pooled / max(n.sum(), 1))
    tests = [
        (refused, ZERO_PROBABILITY),
        *fit.causes,
        (fit.effect.df < MIN_DF, "one unit carries nearly all of an arm's weight"),
        (~(fit.effect.std_error > ROUNDING * usual) | (usual == 0), "the outcome shows no variance to measure"),
    ]
    return [
        (
            of_arm[index + 1] or of_arm[0] or next((cause for where, cause in tests if where[index]), None),
            bool(n[0] and n[index + 1] and not refused[index]),
        )
        for index in range(len(n) - 1)
    ]


def _arm_causes(sample: Sample) -> list[str | None]:
    """An arm that is all zeros, or constant in a 0/1 outcome, has only not met its rare events yet."""
    causes: list[str | None] = []
    figures = zip(
        sample.assignment.counts, sample.sums.n, sample.spread.squares, sample.centres + sample.origin, strict=True
    )
    for arm, (assigned, n, squares, value) in zip(sample.assignment.arms, figures, strict=True):
        if n == 0:
            causes.append(f"all outcomes of '{arm}' are missing" if assigned else f"'{arm}' has no units")
        elif n == 1:
            causes.append(f"'{arm}' has only one unit with an outcome")
        elif squares == 0 and value != 0 and not sample.binary:
            causes.append(f"'{arm}' has no variance: every outcome is {value:g}")
        else:
            causes.append(None)
    return causes


def winner_of(rows: list[EffectRow], minimize: bool) -> Winner | None:
    """The arm that leads on one outcome's primary rows. Its interval is adjusted, so it holds though it was picked."""
    measured = [row for row in rows if row.primary and not row.no_interval]
    if not measured:
        return None
    best = (min if minimize else max)(measured, key=lambda row: row.estimate or 0.0)
    figures: list[Any] = [best.estimate, best.std_error, best.adjusted_low, best.adjusted_high]
    estimate, error, low, high = figures
    return Winner(best.outcome, best.arm, best.control, estimate, error, low, high, high < 0 if minimize else low > 0)
