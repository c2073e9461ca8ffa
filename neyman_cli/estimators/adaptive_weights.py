"""The adaptively weighted estimators of Hadad, Hirshberg, Zhan, Wager and Athey (2021), as published."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.estimators.estimator import (
    ARRIVAL_ORDER,
    EVERY_PROBABILITY,
    NO_CLUSTERS,
    PLAIN_MEAN,
    PROBABILITIES,
    ROWS,
    Estimator,
)
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.scores import arm_scores, contrasted, with_scores
from neyman_cli.estimators.trial import UNWEIGHTED
from neyman_cli.inference.estimate import Contrasts, Estimate, Fit

DECAY = 0.7  # how fast a poor arm's probability is taken to fall


def two_point_weights(p: Floats) -> Floats:
    """Break a stick of variance over the rows, expecting the probability either to stay high or to decay."""
    rows, t = len(p), np.arange(1.0, len(p) + 1)
    decaying = (1 - DECAY) / (1 - DECAY + rows * (t / rows) ** DECAY - t)
    rate = np.clip(p / (rows - t + 1) + (1 - p) * decaying, 0.0, 1.0)
    left = np.cumprod(np.concatenate([[1.0], 1 - rate[:-1]]))
    return np.sqrt(rate * left * p)


class AdaptiveWeights(Estimator):
    needs = (ROWS, NO_CLUSTERS, PROBABILITIES, EVERY_PROBABILITY, ARRIVAL_ORDER, PLAIN_MEAN)
    suits = frozenset()  # arms weigh the same rows differently, so a trend can pass for an effect
    weights_by_probability = True

    def __init__(self, kind: str, weights_of: Callable[[Floats], Floats]) -> None:
        self.name, self.words, self._weights_of = f"aw-{kind}", f"adaptive weights, {kind}", weights_of
        self.description = f"augmented weighting, with the {kind} allocation of Hadad and others (2021)."

    def fit(self, sample: Sample, values: Floats, contrasts: Contrasts) -> Fit:
        """An arm not yet seen is predicted to give 0."""
        design, shifted = sample.trial.design, values - values[0]
        p_drawn, probabilities = sample.column(design.p_drawn), sample.column(design.probabilities)
        assert p_drawn is not None
        assert probabilities is not None

        def mean_and_errors(arm: int) -> Floats:
            scores = arm_scores(shifted, sample.arm == arm, p_drawn, -values[0])
            weights = self._weights_of(probabilities[:, arm])
            mean = weights @ scores / weights.sum()
            return np.append(mean, weights / weights.sum() * (scores - mean))

        def errors() -> Iterator[Floats]:
            return (each[1:] for each in contrasted(mean_and_errors, contrasts))

        estimate, error = np.array(
            [(each[0], np.linalg.norm(each[1:])) for each in contrasted(mean_and_errors, contrasts)]
        ).T
        base = replace(sample.compare(UNWEIGHTED, values, contrasts), has_lift=False)
        return with_scores(sample, base, Estimate(estimate, error, np.full(len(error), np.inf)), errors)


CONSTANT, TWO_POINT = AdaptiveWeights("constant", np.sqrt), AdaptiveWeights("two-point", two_point_weights)
