"""Residual Horizon Optimization (Che and Namkoong, arXiv 2303.11582)."""

from neyman_cli.core.arrays import Floats
from neyman_cli.policies.planning import plan
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.problem import Decision


class Rho(Policy):
    name = "rho"
    summary = "The split that would be best if kept for all the units that are left."

    def shares(self, decision: Decision) -> Floats:
        return plan(decision, sum(decision.sizes), sum(decision.sizes))


class Myopic(Policy):
    name = "myopic"
    summary = "The split that would be best if this batch were the last."

    def shares(self, decision: Decision) -> Floats:
        return plan(decision, decision.sizes[0], decision.sizes[0])
