"""Equal shares: the yardstick for every other policy."""

from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.specs import Parameter
from neyman_cli.policies.problem import Decision

SUMMARY = "Equal shares in every batch."
EVIDENCE = "published"
PARAMETERS: dict[str, Parameter] = {}


def shares(decision: Decision, settings: Any) -> Floats:
    return np.full(decision.beliefs.mean.shape, 1 / decision.problem.arms)
