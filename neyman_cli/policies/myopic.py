"""RHO that treats each batch as the last."""

from typing import Any

from neyman_cli.core.arrays import Floats
from neyman_cli.core.specs import Parameter
from neyman_cli.policies.planning import plan
from neyman_cli.policies.problem import Decision

SUMMARY = "The split that would be best if this batch were the last."
EVIDENCE = "published"
PARAMETERS: dict[str, Parameter] = {}


def shares(decision: Decision, settings: Any) -> Floats:
    return plan(decision, decision.sizes[0], decision.sizes[0])
