"""Hajek's estimator: the difference of the arms' means, with each unit weighted by 1 / its probability."""

from dataclasses import replace

from neyman_cli.core.arrays import Floats
from neyman_cli.estimators.estimator import NO_CLUSTERS, POSITIVITY, Estimator
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import Assigned
from neyman_cli.inference.estimate import Contrasts, Fit


class Hajek(Estimator):
    name = "hajek"
    words = "difference in means, weighted where probabilities differ"
    description = (
        "the difference between the arms' means, with each unit weighted by the inverse of its assignment "
        "probability (Hajek's estimator)."
    )
    needs = (NO_CLUSTERS, POSITIVITY)
    suits = frozenset({Assigned.SIMPLY, Assigned.BY_PROBABILITY})
    volunteers = weights_by_probability = True

    def fit(self, sample: Sample, values: Floats, contrasts: Contrasts) -> Fit:
        return replace(sample.compare(sample.trial.pooled, values, contrasts), textbook=None)
