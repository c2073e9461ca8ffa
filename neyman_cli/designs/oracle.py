"""The best fixed coin in hindsight: the yardstick for the other designs."""

from typing import Any

from neyman_cli.core.specs import Parameter
from neyman_cli.designs import bernoulli
from neyman_cli.designs.arithmetic import EDGE, clip
from neyman_cli.designs.problem import TwoArmProblem

NAME, NEEDS_TRUTH = "oracle", True
SUMMARY = "The best fixed probability for the estimator, known in hindsight."
EVIDENCE = "published"
PARAMETERS: dict[str, Parameter] = {}

# A centred estimator needs a few units even from an arm whose outcomes never vary.
LEAST_EXPECTED_UNITS = 8

init, probability, update = bernoulli.init, bernoulli.probability, bernoulli.update


def configure(values: dict[str, Any], problem: TwoArmProblem) -> float:
    assert problem.truth
    margin = min(0.5, LEAST_EXPECTED_UNITS / problem.units) if problem.centred else EDGE
    return clip(problem.truth.best_p, margin)
