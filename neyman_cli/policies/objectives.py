"""What a plan maximises."""

from typing import NamedTuple

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.specs import Parameter, parse_spec

MAX_TOP_K = 50


class Objective(NamedTuple):
    """The sum of the `k` best arms' means, plus `weight` times the mean outcome of the experiment's own units."""

    k: int = 1
    weight: float = 0.0

    def __str__(self) -> str:
        return f"mixed:weight={self.weight:g}" if self.weight else f"top-k:k={self.k}" if self.k > 1 else "simple"


SIMPLE = Objective()


class Entry(NamedTuple):
    summary: str
    parameters: dict[str, Parameter]


OBJECTIVES = {
    "simple": Entry("The mean of the arm that is picked in the end.", {}),
    "top-k": Entry(
        "The sum of the means of the k arms that are picked in the end.",
        {"k": Parameter(2, "How many arms are picked.", low=0, high=MAX_TOP_K + 1, kind=int)},
    ),
    "mixed": Entry(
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
