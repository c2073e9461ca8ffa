"""A coin with a fixed probability."""

from typing import Any, NamedTuple

from neyman_cli.core.specs import Parameter
from neyman_cli.designs.arithmetic import EDGE
from neyman_cli.designs.problem import Problem

SUMMARY = "A coin with a fixed probability of treatment."
EVIDENCE = "published"
PARAMETERS = {"p": Parameter(0.5, "The probability of treatment.", EDGE, 1 - EDGE)}


class Settings(NamedTuple):
    p: float


class State(NamedTuple):
    nothing: float = 0.0  # the compiler cannot store an empty state


def configure(values: dict[str, Any], problem: Problem) -> Settings:
    return Settings(values["p"])


def init() -> State:
    return State()


def probability(state: State, settings: Settings, t: int) -> float:
    return settings.p


def update(state: State, settings: Settings, t: int, treated: bool, outcome: float, p: float) -> State:
    return state
