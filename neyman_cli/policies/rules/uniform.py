"""Equal shares: the yardstick for every other policy."""

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.problem import Decision


class Uniform(Policy):
    name = "uniform"
    summary = "Equal shares in every batch."

    def shares(self, decision: Decision) -> Floats:
        return np.full(decision.beliefs.mean.shape, 1 / decision.problem.arms)
