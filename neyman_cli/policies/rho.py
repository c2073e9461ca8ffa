"""Residual Horizon Optimization (Che and Namkoong, arXiv 2303.11582)."""

from typing import Any

from neyman_cli.core.arrays import Floats
from neyman_cli.core.specs import Parameter
from neyman_cli.policies.planning import plan
from neyman_cli.policies.problem import Decision

SUMMARY = "The split that would be best if kept for all the units that are left."
EVIDENCE = "published"
PARAMETERS: dict[str, Parameter] = {}


def shares(decision: Decision, settings: Any) -> Floats:
    return plan(decision, sum(decision.sizes), sum(decision.sizes))
