"""Augmented weighting: predict every arm from earlier rows, and add the weighted error of the one drawn."""

from collections.abc import Callable, Iterator

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.estimators.estimator import (
    ARRIVAL_ORDER,
    NO_CLUSTERS,
    PLAIN_MEAN,
    POSITIVITY,
    PROBABILITIES,
    ROWS,
    Estimator,
)
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.scores import arm_scores, contrasted, no_narrower, with_scores
from neyman_cli.estimators.trial import Assigned
from neyman_cli.inference.estimate import Contrasts, Fit, mean_of_scores
from neyman_cli.inference.regressors import Regressors, regressors_of
from neyman_cli.model.groups import rows_by

REFIT_GROWTH = 1.15


class AugmentedWeighting(Estimator):
    name = "aipw"
    words = "weighting with predictions from earlier units"
    description = "a prediction of each outcome from earlier rows, corrected by its weighted error."
    needs = (ROWS, NO_CLUSTERS, PROBABILITIES, POSITIVITY, ARRIVAL_ORDER, PLAIN_MEAN)
    suits = frozenset({Assigned.SIMPLY, Assigned.BY_PROBABILITY})
    weights_by_probability = adjusts = True

    def fit(self, sample: Sample, values: Floats, contrasts: Contrasts) -> Fit:
        """The first row, for which nothing can be predicted, has no weight."""
        p_drawn, shifted = sample.column(sample.trial.design.p_drawn), values - values[0]
        assert p_drawn is not None
        scores_of, residuals = (_by_regression if sample.covariates else _by_means)(sample, shifted, p_drawn)
        total, squares = np.array(
            [(each[1:].sum(), each[1:] @ each[1:]) for each in contrasted(scores_of, contrasts)]
        ).T

        def errors() -> Iterator[Floats]:
            return (each - each.mean() for each in contrasted(scores_of, contrasts))

        base, floor = (sample.compare(sample.trial.pooled, each, contrasts) for each in (values, residuals))
        return no_narrower(
            with_scores(sample, base, mean_of_scores(len(values) - 1.0, total, squares), errors), floor.effect
        )


def _by_means(sample: Sample, values: Floats, p_drawn: Floats) -> tuple[Callable[[int], Floats], Floats]:
    """An arm not yet seen is predicted by all earlier rows."""
    pooled = (np.cumsum(values) - values) / np.maximum(np.arange(len(values)), 1)
    return lambda arm: arm_scores(values, sample.arm == arm, p_drawn, pooled), values


def _by_regression(sample: Sample, values: Floats, p_drawn: Floats) -> tuple[Callable[[int], Floats], Floats]:
    """Each arm's ridge regression is refitted as the log grows."""
    arms = len(sample.trial.design.arms)
    regressors = regressors_of({name: sample.column(column) for name, column in sample.covariates.items()}, arms)
    slopes, residuals = _fits_so_far(values, sample.arm, arms, regressors)

    def scores_of(arm: int) -> Floats:
        predicted = [
            each[arm] @ matrix
            for each, (start, stop) in zip(slopes, _stretches(len(values)), strict=True)
            for _, matrix in regressors.in_blocks(np.arange(start, stop))
        ]
        return np.concatenate(predicted) + (sample.arm == arm) * residuals / p_drawn

    return scores_of, residuals


def _fits_so_far(values: Floats, arm: Ints, arms: int, regressors: Regressors) -> tuple[list[Floats], Floats]:
    """The arms' coefficients at the start of each stretch, and each row's error under its own arm's."""
    grams, moments = np.zeros((arms, regressors.terms, regressors.terms)), np.zeros((arms, regressors.terms))
    slopes, residuals = [], np.empty(len(values))
    for start, stop in _stretches(len(values)):
        slopes.append(_ridge(grams, moments))
        for code, rows in enumerate(rows_by(arm[start:stop], arms)):
            for some, matrix in regressors.in_blocks(rows + start):
                residuals[some] = values[some] - slopes[-1][code] @ matrix
                grams[code] += matrix @ matrix.T
                moments[code] += matrix @ values[some]
    return slopes, residuals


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
