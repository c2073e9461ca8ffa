"""Sequential halving, stretched to fit the number of batches."""

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.policies.beliefs import tiebroken_mean
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.problem import Decision


class Halving(Policy):
    name = "halving"
    summary = "Equal shares on the leading arms, whose number falls geometrically to 2."

    def shares(self, decision: Decision) -> Floats:
        arms, done = decision.problem.arms, decision.history.batches
        progress = done / max(done + len(decision.sizes) - 1, 1)
        kept = round(arms * (2 / arms) ** progress)
        leading = np.argsort(-tiebroken_mean(decision.beliefs, decision.ties), axis=1)[:, :kept]
        split = np.zeros(decision.beliefs.mean.shape)
        np.put_along_axis(split, leading, 1 / kept, axis=1)
        return split
