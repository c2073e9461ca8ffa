"""What the estimators share that give every row a score in every arm, and average the scores."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.estimators.sample import Sample
from neyman_cli.inference.estimate import Contrasts, Estimate, Fit


def arm_scores(values: Floats, drawn: Mask, p_drawn: Floats, unseen: Floats | float) -> Floats:
    """One arm's score on every row. The prediction is the mean of its earlier outcomes, or `unseen` before any."""
    rows = np.flatnonzero(drawn)
    means = np.concatenate([[0.0], np.cumsum(values[rows]) / np.arange(1, len(rows) + 1)])
    earlier: Ints = np.cumsum(drawn) - drawn
    scores = np.where(earlier > 0, means[earlier], unseen)
    scores[rows] += (values[rows] - scores[rows]) / p_drawn[rows]
    return scores


def contrasted(of_arm: Callable[[int], Floats], contrasts: Contrasts) -> Iterator[Floats]:
    """Each contrast of what `of_arm` gives, one at a time. A control that they share is worked out once."""
    remembered = lru_cache(contrasts.arms.shape[1])(of_arm)
    for arms, weights in zip(contrasts.arms.tolist(), contrasts.weights, strict=True):
        yield sum((weight * remembered(arm) for arm, weight in zip(arms, weights, strict=True)), np.zeros(1))


def with_scores(sample: Sample, base: Fit, found: Estimate, errors: Callable[[], Iterator[Floats]]) -> Fit:
    """`base` with this estimate in its place. `errors` gives each contrast's influence values, row by row."""

    def scores() -> Floats:
        buckets = sample.trial.buckets.take(sample.observed)
        return np.array([buckets.total(slice(None), each) for each in errors()])

    estimate = np.where(np.isnan(base.effect.estimate), np.nan, found.estimate)
    return replace(base, effect=found._replace(estimate=estimate), textbook=found, scores=scores, loadings=None)


def no_narrower(fit: Fit, floor: Estimate) -> Fit:
    """Scores miss rare outcomes as any sample does, so the guarded interval of the weighted means is a floor."""
    error = np.fmax(fit.effect.std_error, floor.std_error)
    skew = np.nan_to_num(floor.skew * (floor.std_error / error) ** 3)
    return replace(fit, effect=Estimate(fit.effect.estimate, error, np.fmin(fit.effect.df, floor.df), skew))
