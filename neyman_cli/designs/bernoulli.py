"""A coin with a fixed probability."""

from typing import Any, NamedTuple

from neyman_cli.core.specs import Parameter
from neyman_cli.designs.arithmetic import EDGE
from neyman_cli.designs.problem import TwoArmProblem

NAME, NEEDS_TRUTH = "bernoulli", False
SUMMARY = "A coin with a fixed probability of treatment."
EVIDENCE = "published"
PARAMETERS = {"p": Parameter(0.5, "The probability of treatment.", EDGE, 1 - EDGE)}


class CoinState(NamedTuple):
    nothing: float = 0.0  # the compiler cannot store an empty state


def configure(values: dict[str, Any], problem: TwoArmProblem) -> float:
    return values["p"]


def probability(state: CoinState, chance: float, t: int) -> float:
    return chance


def update(state: CoinState, chance: float, t: int, treated: bool, outcome: float, p: float) -> CoinState:
    return state


init = CoinState
