"""Thompson sampling, with exact probabilities in place of draws."""

from typing import Any

from neyman_cli.core.arrays import Floats
from neyman_cli.core.specs import Parameter
from neyman_cli.policies.chances import chance_of_best
from neyman_cli.policies.problem import Decision

SUMMARY = "Each arm's share is its probability of being the best."
EVIDENCE = "published"
PARAMETERS: dict[str, Parameter] = {}


def shares(decision: Decision, settings: Any) -> Floats:
    return chance_of_best(decision.beliefs)
