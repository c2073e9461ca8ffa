"""What a batch policy is. `allocate`, the simulator and a live experiment all call it through `split`."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.specs import Parameter, Spec
from neyman_cli.policies.beliefs import History, Posterior
from neyman_cli.policies.problem import Decision, Problem


class Policy(Protocol):
    """A rule, set up for one problem. It decides for many runs at once, in NumPy; `kernels` has the costly steps."""

    name: ClassVar[str]
    summary: ClassVar[str]
    evidence: ClassVar[str] = "published"
    parameters: ClassVar[Mapping[str, Parameter]] = {}
    needs_binary: ClassVar[bool] = False
    confirms: ClassVar[bool] = False  # whether it plans the control's share, and has a floor by default

    text: str  # as typed
    values: dict[str, Any]  # of the parameters
    problem: Problem

    def __init__(self, spec: Spec, problem: Problem) -> None:
        if self.needs_binary and not problem.binary:
            raise NeymanError(f"The policy {self.name} needs outcomes that are all 0 or 1. Try thompson or top-two.")
        self.text, self.values, self.problem = spec.text, spec.values, problem
        self.prepare()

    def prepare(self) -> None:
        """Work out what all batches need, and refuse a problem that the rule cannot take."""
        return

    def shares(self, decision: Decision) -> Floats:
        """The rule itself: runs x arms, each row summing to 1."""

    def split(self, history: History, posterior: Posterior, sizes: tuple[int, ...], ties: Floats) -> Floats:
        """The split of the first of `sizes`. It is equal while there is nothing to go by, and meets the floor."""
        problem = self.problem
        shares: Floats = np.full(ties.shape, 1 / problem.arms)
        if posterior.informed.any():
            planned = self.shares(Decision(problem, history, posterior.beliefs, posterior.sample_mean, sizes, ties))
            shares = _meet_floor(np.where(posterior.informed[:, None], planned, shares), problem.floor)
        return _keep_control(shares, problem)


def _meet_floor(shares: Floats, floor: float) -> Floats:
    """Mix in as little of the equal split as lifts the smallest share to the floor."""
    if not floor:
        return shares
    equal, least = 1 / shares.shape[1], shares.min(axis=1, keepdims=True)
    mix = np.clip((floor - least) / np.maximum(equal - least, 1e-300), 0, 1)
    return np.maximum(shares + mix * (equal - shares), floor)


def _keep_control(shares: Floats, problem: Problem) -> Floats:
    """Lift the control to its least share, at the cost of what the other arms have above the floor."""
    if not problem.control_share or problem.control is None:
        return shares
    wanting = np.maximum(problem.control_share - shares[:, [problem.control]], 0)
    spare = shares - problem.floor
    spare[:, problem.control] = 0
    shares = shares - spare * np.minimum(wanting / np.maximum(spare.sum(axis=1, keepdims=True), 1e-300), 1)
    shares[:, [problem.control]] += wanting
    return np.maximum(shares, problem.floor)
