"""Top-two Thompson sampling on the exact Beta posterior of 0/1 outcomes."""

from neyman_cli.core.arrays import Floats
from neyman_cli.core.specs import Parameter
from neyman_cli.policies import oracle_thompson
from neyman_cli.policies.problem import Decision
from neyman_cli.policies.top_two import top_two

SUMMARY = "Top-two sampling on the exact Beta posterior, for 0/1 outcomes."
EVIDENCE = "published"
PARAMETERS: dict[str, Parameter] = {}
NEEDS_BINARY = True

configure = oracle_thompson.configure


def shares(decision: Decision, prior: Floats) -> Floats:
    return top_two(oracle_thompson.shares(decision, prior), decision.beliefs)
