"""What a policy is told. Every array has one row for each run and one column for each arm.

Outcomes reach a policy in working units, where higher is better; see `scale`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.policies.history import History
from neyman_cli.policies.objectives import SIMPLE, Objective
from neyman_cli.policies.schedule import check_sizes


class Beliefs(NamedTuple):
    """Independent normal beliefs about the arms' means."""

    mean: Floats
    variance: Floats
    noise: Floats  # the variance of one outcome


@dataclass(frozen=True)
class Problem:
    arms: int
    batch_sizes: tuple[int, ...]  # of the batches still to run when the policy is set up
    floor: float = 0.0
    objective: Objective = SIMPLE
    prior: Beliefs | None = None  # one row; None where beliefs are learned from the outcomes
    binary: bool = False  # whether outcomes are 0 or 1 in working units
    beta_prior: Floats | None = None  # 2 x arms: the true prior of the rates, where a scenario has one

    def __post_init__(self) -> None:
        check_sizes(self.batch_sizes)
        check_range("--floor", self.floor, 0, 1)
        if self.floor * self.arms > 1 + 1e-12:
            raise NeymanError(
                f"A floor of {self.floor:g} cannot be met: {self.arms:,} arms would need {self.floor * self.arms:.4g} "
                f"times the batch. Give --floor at most 1/{self.arms}."
            )


class Decision(NamedTuple):
    """All that an experimenter knows before a batch."""

    problem: Problem
    history: History
    beliefs: Beliefs
    sample_mean: Floats  # without the prior; meaningless for an arm that has no units
    sizes: tuple[int, ...]  # this batch and the later ones
    ties: Floats  # a fixed draw from [0, 1) for each arm


def tiebroken_mean(beliefs: Beliefs, ties: Floats) -> Floats:
    """The means, less the best. Rounding and row order must not choose between equal arms, so the seed does."""
    mean, variance, noise = beliefs
    spread = np.sqrt(np.maximum(variance, 1e-18 * noise))
    return mean - mean.max(axis=1, keepdims=True) + 1e-9 * spread * ties
