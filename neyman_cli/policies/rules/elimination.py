"""Successive elimination. The bounds are worked out afresh for each batch, so the rule needs no stored state."""

from typing import ClassVar

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.specs import Parameter
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.problem import Decision


class Elimination(Policy):
    name = "elimination"
    summary = "Equal shares on the arms whose upper bound reaches every other arm's lower bound."
    parameters: ClassVar = {
        "c": Parameter(0.25, "The width of the bounds.", low=0, high=1e6),
        "delta": Parameter(0.1, "The error rate in the width's logarithm.", low=0, high=1),
    }

    def shares(self, decision: Decision) -> Floats:
        units = decision.history.units
        n = np.maximum(units, 1)
        logarithm = np.log(decision.problem.arms * n**2) - np.log(self.values["delta"])
        width = np.where(units > 0, self.values["c"] * np.sqrt(decision.beliefs.noise * logarithm / n), np.inf)
        kept = decision.sample_mean + width >= (decision.sample_mean - width).max(axis=1, keepdims=True)
        return kept / kept.sum(axis=1, keepdims=True)
