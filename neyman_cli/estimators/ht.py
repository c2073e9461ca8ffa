"""The Horvitz-Thompson estimator, with the variance bound of Dai, Gradu and Harshaw (2023)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.estimators.estimator import NO_CLUSTERS, PLAIN_MEAN, POSITIVITY, PROBABILITIES, ROWS, Estimator
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.scores import contrasted, no_narrower, with_scores
from neyman_cli.estimators.trial import SMALL_PROBABILITY, Assigned
from neyman_cli.inference.estimate import Contrasts, Estimate, Fit, mean_of_scores
from neyman_cli.model.groups import blocks


class HtSums(NamedTuple):
    """For one contrast. A unit's score is Y/q in the arm, -Y/q in the control and 0 elsewhere."""

    n: Floats | float
    score: Floats
    score_squares: Floats
    moment0: Floats  # the sum of Y^2/q in the control
    moment1: Floats


def ht(sums: HtSums) -> Estimate:
    return mean_of_scores(sums.n, sums.score, sums.score_squares)


def variance_bound(sums: HtSums) -> Floats:
    """Estimates a bound on the variance under the best fixed split, which a design may not have reached."""
    return 4.0 * np.sqrt(sums.moment0) * np.sqrt(sums.moment1) / sums.n / sums.n


def chebyshev_radius(sums: HtSums, alpha: float) -> Floats:
    return np.sqrt(np.maximum(variance_bound(sums), ht(sums).std_error ** 2) / alpha)


class HorvitzThompson(Estimator):
    name = "ht"
    words = "Horvitz-Thompson"
    description = (
        "the mean of the outcomes, signed by arm and divided by the probability of the arm drawn. It is unbiased."
    )
    needs = (ROWS, NO_CLUSTERS, PROBABILITIES, POSITIVITY, PLAIN_MEAN)
    suits = frozenset({Assigned.SIMPLY, Assigned.BY_PROBABILITY})
    weights_by_probability = True

    def fit(self, sample: Sample, values: Floats, contrasts: Contrasts) -> Fit:
        design, (arms, weights) = sample.trial.design, contrasts
        p_drawn, totals = sample.column(design.p_drawn), np.zeros((3, len(design.arms)))
        assert p_drawn is not None
        for part in blocks(len(values)):
            code, score = sample.arm[part].astype(np.intp), values[part] / p_drawn[part]
            totals += [
                np.bincount(code, term, len(design.arms)) for term in (score, score * score, score * values[part])
            ]
        total, squares, moment = totals[:, arms]
        sums = HtSums(
            np.float64(len(values)),
            (weights * total).sum(axis=1),
            (weights**2 * squares).sum(axis=1),
            moment[:, 1],
            moment[:, 0],
        )

        def errors(arm: int) -> Floats:
            scores = (sample.arm == arm) * values / p_drawn
            return scores - scores.mean()

        base, found = sample.compare(sample.trial.pooled, values, contrasts), ht(sums)
        fit = no_narrower(with_scores(sample, base, found, lambda: contrasted(errors, contrasts)), base.effect)
        if arms.shape[1] > 2:
            return replace(fit, has_lift=False)
        radius = chebyshev_radius(sums, sample.trial.alpha)
        ends = {"chebyshev_low": found.estimate - radius, "chebyshev_high": found.estimate + radius}
        return replace(fit, has_lift=False, extras={"variance_bound": variance_bound(sums), **ends})

    def informs(self, sample: Sample) -> bool:
        design = sample.trial.design
        return len(design.arms) == 2 and sample.trial.assigned[0] in self.suits and design.smallest >= SMALL_PROBABILITY
