"""Clip-OGD for a strongly convex loss (Noarov, Fogliato, Bertran and Roth 2025). It needs no horizon."""

import math
from typing import Any, NamedTuple

from neyman_cli.core.specs import Parameter
from neyman_cli.designs.arithmetic import clip, variance_gradient
from neyman_cli.designs.problem import Problem

SUMMARY = "Clip-OGD with steps that shrink as 1/t. Needs no planned size."
EVIDENCE = "published"
PARAMETERS = {"c": Parameter(None, "The outcomes' least size; the authors' 2c^2 = 0.49 if not given.", 1e-60, 1e60)}

AUTHORS_CURVATURE = 0.49


class Settings(NamedTuple):
    curvature: float


class State(NamedTuple):
    unclipped: float = 0.5


def configure(values: dict[str, Any], problem: Problem) -> Settings:
    return Settings(2 * values["c"] ** 2 if values["c"] else AUTHORS_CURVATURE)


def init() -> State:
    return State()


def probability(state: State, settings: Settings, t: int) -> float:
    return clip(state.unclipped, math.exp(-(math.log(t + 1.0) ** 0.25)))


def update(state: State, settings: Settings, t: int, treated: bool, outcome: float, p: float) -> State:
    step = 1.0 / (settings.curvature * (t + 1.0))
    return State(probability(state, settings, t) - step * variance_gradient(treated, outcome, p))
