"""Sequential halving, stretched to fit the number of batches."""

from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.specs import Parameter
from neyman_cli.policies.problem import Decision, tiebroken_mean

SUMMARY = "Equal shares on the leading arms, whose number falls geometrically to 2."
EVIDENCE = "published"
PARAMETERS: dict[str, Parameter] = {}


def shares(decision: Decision, settings: Any) -> Floats:
    arms, done = decision.problem.arms, decision.history.batches
    progress = done / max(done + len(decision.sizes) - 1, 1)
    kept = round(arms * (2 / arms) ** progress)
    leading = np.argsort(-tiebroken_mean(decision.beliefs, decision.ties), axis=1)[:, :kept]
    split = np.zeros(decision.beliefs.mean.shape)
    np.put_along_axis(split, leading, 1 / kept, axis=1)
    return split
