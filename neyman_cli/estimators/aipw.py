"""Augmented weighting: predict every arm from earlier rows, and add the weighted error of the one drawn.

The adaptive weights are those of Hadad, Hirshberg, Zhan, Wager and Athey (2021).
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.estimators.cells import tally
from neyman_cli.estimators.regressors import Regressors
from neyman_cli.inference.estimate import Contrasts, Estimate, contrasts_of, mean_of_scores, undefined_is_nan
from neyman_cli.model.groups import rows_by

REFIT_GROWTH = 1.15
DECAY = 0.7  # how fast a poor arm's probability is taken to fall


class Draws(NamedTuple):
    """The rows in arrival order."""

    values: Floats
    arm: Ints
    arms: int
    p_drawn: Floats


def arm_scores(values: Floats, drawn: Mask, p_drawn: Floats, unseen: Floats | float) -> Floats:
    """One arm's score on every row. The prediction is the mean of its earlier outcomes, or `unseen` before any."""
    rows = np.flatnonzero(drawn)
    means = np.concatenate([[0.0], np.cumsum(values[rows]) / np.arange(1, len(rows) + 1)])
    earlier: Ints = np.cumsum(drawn) - drawn
    scores = np.where(earlier > 0, means[earlier], unseen)
    scores[rows] += (values[rows] - scores[rows]) / p_drawn[rows]
    return scores


@undefined_is_nan
def aipw(draws: Draws) -> Estimate:
    """Without covariates. An arm not yet seen is predicted by all earlier rows, and the first row has no weight."""
    values, arm, arms, p_drawn = draws
    pooled = (np.cumsum(values) - values) / np.maximum(np.arange(len(values)), 1)
    control = arm_scores(values, arm == 0, p_drawn, pooled)
    differences = ((arm_scores(values, arm == code, p_drawn, pooled) - control)[1:] for code in range(1, arms))
    total, squares = np.array([(scores.sum(), scores @ scores) for scores in differences]).T
    return mean_of_scores(len(values) - 1.0, total, squares)


@undefined_is_nan
def adjusted_aipw(draws: Draws, regressors: Regressors) -> Contrasts:
    """With covariates: each arm's ridge regression is refitted as the log grows. The variance is guarded."""
    values, arm, arms, p_drawn = draws
    grams, moments = np.zeros((arms, regressors.terms, regressors.terms)), np.zeros((arms, regressors.terms))
    totals, squares, residuals = np.zeros(arms), np.zeros(arms), np.empty(len(values))
    for start, stop in _stretches(len(values)):
        slopes = _ridge(grams, moments)
        gram, errors, error_squares = np.zeros_like(grams[0]), np.zeros_like(moments), np.zeros(arms)
        for code, rows in enumerate(rows_by(arm[start:stop], arms)):
            for some, matrix in regressors.in_blocks(rows + start):
                residuals[some] = values[some] - slopes[code] @ matrix
                weighted, products = residuals[some] / p_drawn[some], matrix @ matrix.T
                errors[code] += matrix @ weighted
                error_squares[code] += weighted @ weighted
                gram += products
                grams[code] += products
                moments[code] += matrix @ values[some]
        if start:  # the scores' sums follow from the stretch's sums, so that more arms take no more passes
            gap = slopes - slopes[0]
            totals += slopes @ gram[0] + errors[:, 0]
            squares += ((gap @ gram + 2 * (errors - errors[0])) * gap).sum(axis=1) + error_squares + error_squares[0]
    n = len(values) - 1.0
    _, sums = tally(residuals[1:], arm[1:], arms, p_drawn[1:])
    guarded = contrasts_of(
        Estimate(totals / n, np.sqrt(sums.spread.guarded * sums.ww)[0] / n, (sums.w**2 / sums.ww)[0] - 1)
    )
    error = np.maximum(guarded.effect.std_error, mean_of_scores(n, totals[1:] - totals[0], squares[1:]).std_error)
    return guarded._replace(effect=guarded.effect._replace(std_error=error))


def _stretches(rows: int) -> Iterator[tuple[int, int]]:
    start = 0
    while start < rows:
        stop = min(int(start * REFIT_GROWTH) + 1, rows)
        yield start, stop
        start = stop


def _ridge(grams: Floats, moments: Floats) -> Floats:
    """Each arm's coefficients, with the slopes shrunk by as many units as there are terms."""
    terms, unseen = moments.shape[1], grams[:, 0, 0] == 0
    grams, moments = grams.copy(), moments.copy()
    grams[unseen, 0, 0], moments[unseen, 0] = max(grams[:, 0, 0].sum(), 1.0), moments[:, 0].sum()
    penalty = np.diag([0.0] + [float(terms)] * (terms - 1))
    return np.linalg.solve(grams + penalty, moments[..., None])[..., 0]


def constant_weights(p: Floats) -> Floats:
    return np.sqrt(p)


def two_point_weights(p: Floats) -> Floats:
    """Break a stick of variance over the rows, expecting the probability either to stay high or to decay."""
    rows, t = len(p), np.arange(1.0, len(p) + 1)
    decaying = (1 - DECAY) / (1 - DECAY + rows * (t / rows) ** DECAY - t)
    rate = np.clip(p / (rows - t + 1) + (1 - p) * decaying, 0.0, 1.0)
    left = np.cumprod(np.concatenate([[1.0], 1 - rate[:-1]]))
    return np.sqrt(rate * left * p)


@undefined_is_nan
def adaptively_weighted(
    draws: Draws, origin: float, probabilities: Floats, weights_of: Callable[[Floats], Floats]
) -> Estimate:
    """`draws` holds the outcomes minus `origin`. As published, an arm not yet seen is predicted to give 0."""

    def mean_and_errors(code: int) -> tuple[float, Floats]:
        scores = arm_scores(draws.values, draws.arm == code, draws.p_drawn, -origin)
        weights = weights_of(probabilities[:, code])
        weights /= weights.sum()
        mean = float(weights @ scores)
        return mean, weights * (scores - mean)

    control, control_errors = mean_and_errors(0)
    others = map(mean_and_errors, range(1, draws.arms))
    estimate, error = np.array([(mean - control, np.linalg.norm(each - control_errors)) for mean, each in others]).T
    return Estimate(estimate, error, np.full(len(estimate), np.inf))
