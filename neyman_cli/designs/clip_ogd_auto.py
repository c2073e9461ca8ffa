"""Clip-OGD with the gradient divided by the running mean of (Y/q)^2, so that the outcome's unit does not matter."""

from typing import Any, NamedTuple

from neyman_cli.designs import clip_ogd
from neyman_cli.designs.arithmetic import inverse_drawn, variance_gradient
from neyman_cli.designs.clip_ogd import DescentSettings, DescentState, probability
from neyman_cli.designs.problem import TwoArmProblem

NAME, NEEDS_TRUTH = "clip-ogd-auto", False
SUMMARY = "Clip-OGD with a step that scales itself to the outcomes."
EVIDENCE = "simulation only"
PARAMETERS = {"step": clip_ogd.PARAMETERS["step"]._replace(default=0.25)}


class AutoDescentState(NamedTuple):
    unclipped: float = 0.5
    seen: float = 0.0
    squares: float = 0.0


def configure(values: dict[str, Any], problem: TwoArmProblem) -> DescentSettings:
    return clip_ogd.configure({**values, "alpha": None, "scale": 1.0}, problem)


def update(
    state: AutoDescentState, settings: DescentSettings, t: int, treated: bool, outcome: float, p: float
) -> AutoDescentState:
    weighted = outcome * inverse_drawn(treated, p)
    seen, squares = state.seen + 1.0, state.squares + weighted * weighted
    gradient = variance_gradient(treated, outcome, p) * seen / squares if squares > 0.0 else 0.0
    current = probability(DescentState(state.unclipped), settings, t)
    return AutoDescentState(current - settings.step * gradient, seen, squares)


init = AutoDescentState
