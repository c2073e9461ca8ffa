"""What a policy is told: the objective, the batches to run, and all that is known before each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.core.specs import Parameter, parse_spec
from neyman_cli.policies.beliefs import Beliefs, History

MAX_TOP_K = 50


class Objective(NamedTuple):
    """The sum of the `k` best arms' means, plus `weight` times the mean outcome of the experiment's own units."""

    k: int = 1
    weight: float = 0.0

    @property
    def is_simple(self) -> bool:
        return self.k == 1 and not self.weight

    def __str__(self) -> str:
        return f"mixed:weight={self.weight:g}" if self.weight else f"top-k:k={self.k}" if self.k > 1 else "simple"


class ObjectiveKind(NamedTuple):
    summary: str
    parameters: dict[str, Parameter]


OBJECTIVES = {
    "simple": ObjectiveKind("The mean of the arm that is picked in the end.", {}),
    "top-k": ObjectiveKind(
        "The sum of the means of the k arms that are picked in the end.",
        {"k": Parameter(2, "How many arms are picked.", low=0, high=MAX_TOP_K + 1, kind=int)},
    ),
    "mixed": ObjectiveKind(
        "The mean of the pick, plus a weight on the mean outcome during the experiment.",
        {"weight": Parameter(1.0, "The experiment's units over the units that get the pick afterwards; 0 or more.")},
    ),
}


def parse_objective(text: str, arms: int) -> Objective:
    spec = parse_spec(text, "objective", {name: entry.parameters for name, entry in OBJECTIVES.items()})
    objective = Objective(**spec.values)
    if not 0 <= objective.weight <= 1e9:
        raise NeymanError(f"weight of mixed must be between 0 and 1e9, not {objective.weight:g}.")
    if objective.k >= arms:
        raise NeymanError(f"Picking {objective.k} of {arms} arms leaves nothing to decide. Choose a smaller k.")
    return objective


MAX_BATCHES = 1000
MAX_BATCH_SIZE = 10**12


def batch_plan(
    count: int | None, size: int | None, sizes: Sequence[int], default: tuple[int, int], option: str = "--batches"
) -> tuple[int, ...]:
    """`default` is the count and size to assume, and `option` is the name of the count."""
    if len(sizes):
        if size is not None or count not in (None, len(sizes)):
            raise NeymanError(f"Give either --batch-sizes, or {option} and --batch-size, but not both.")
        check_sizes(sizes)
        return tuple(map(int, sizes))
    count, size = default[0] if count is None else count, default[1] if size is None else size
    _check_whole(option, count, MAX_BATCHES)
    _check_whole("--batch-size", size, MAX_BATCH_SIZE)
    return (int(size),) * int(count)


def check_sizes(sizes: Sequence[int]) -> None:
    check_range("The number of batches", len(sizes), 1, MAX_BATCHES)
    for size in sizes:
        _check_whole("Each of --batch-sizes", size, MAX_BATCH_SIZE)


def plan_options(sizes: Sequence[int], option: str = "batches") -> dict[str, int | list[int]]:
    """The shortest options that give these sizes."""
    return {option: len(sizes), "batch_size": sizes[0]} if len(set(sizes)) == 1 else {"batch_sizes": list(sizes)}


def describe_plan(sizes: Sequence[int]) -> str:
    batches = "1 batch" if len(sizes) == 1 else f"{len(sizes):,} batches"
    low, high = min(sizes), max(sizes)
    return f"{batches} of {low:,} units" if low == high else f"{batches} of {low:,} to {high:,} units"


def _check_whole(name: str, value: float, most: int) -> None:
    check_range(name, value, 1, most)
    if value != int(value):
        raise NeymanError(f"{name} must be a whole number, not {value}.")


@dataclass(frozen=True)
class Problem:
    arms: int
    batch_sizes: tuple[int, ...]  # of the batches still to run when the policy is set up
    floor: float = 0.0
    objective: Objective = Objective()  # noqa: RUF009
    prior: Beliefs | None = None  # one row; None where beliefs are learned from the outcomes
    binary: bool = False  # whether outcomes are 0 or 1 in working units
    beta_prior: Floats | None = None  # 2 x arms: the true prior of the rates, where a scenario has one
    control: int | None = None  # where one is known
    control_share: float | None = 0.0  # its least share; None leaves it to a policy that plans for the confirmed win

    def __post_init__(self) -> None:
        check_sizes(self.batch_sizes)
        check_range("--floor", self.floor, 0, 1)
        if self.floor * self.arms > 1 + 1e-12:
            raise NeymanError(
                f"A floor of {self.floor:g} cannot be met: {self.arms:,} arms would need {self.floor * self.arms:.4g} "
                f"times the batch. Give --floor at most 1/{self.arms}."
            )
        if self.control_share and self.control is None:
            raise NeymanError("--control-share needs a control, and no arm's label marks one. Name it with --control.")
        if (self.control_share or 0) + self.floor * (self.arms - 1) > 1 + 1e-12:
            raise NeymanError(
                f"A control share of {self.control_share:g} leaves too little for a floor of {self.floor:g} on the "
                "other arms. Lower --control-share or --floor."
            )


class Decision(NamedTuple):
    """All that an experimenter knows before a batch."""

    problem: Problem
    history: History
    beliefs: Beliefs
    sample_mean: Floats  # without the prior; meaningless for an arm that has no units
    sizes: tuple[int, ...]  # this batch and the later ones
    ties: Floats  # a fixed draw from [0, 1) for each arm
