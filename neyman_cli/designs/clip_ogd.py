"""Clip-OGD (Dai, Gradu and Harshaw 2023): gradient descent on the variance, inside a range that widens."""

import math
from typing import Any, NamedTuple

from neyman_cli.core.specs import Parameter
from neyman_cli.designs.arithmetic import EDGE, clip, variance_gradient
from neyman_cli.designs.problem import TwoArmProblem

NAME, NEEDS_TRUTH = "clip-ogd", False
SUMMARY = "Online gradient descent on the variance. Made for outcomes between 0 and 1."
EVIDENCE = "published"
PARAMETERS = {
    "step": Parameter(1.0, "The step size, times 1/sqrt(units).", 0, 1e9),
    "alpha": Parameter(None, "How slowly the range widens; sqrt(5 ln units) if not given.", 0, 1e9),
    "scale": Parameter(1.0, "Outcomes are divided by this first.", 1e-60, 1e60),
}


class DescentSettings(NamedTuple):
    step: float
    decay: float


class DescentState(NamedTuple):
    unclipped: float = 0.5


def configure(values: dict[str, Any], problem: TwoArmProblem) -> DescentSettings:
    alpha = values["alpha"] or math.sqrt(5 * math.log(max(problem.units, 2)))
    return DescentSettings(values["step"] / math.sqrt(problem.units) / values["scale"] ** 2, 1 / alpha)


def probability(state: DescentState, settings: DescentSettings, t: int) -> float:
    return clip(state.unclipped, max(0.5 * float(t) ** -settings.decay, EDGE))


def update(
    state: DescentState, settings: DescentSettings, t: int, treated: bool, outcome: float, p: float
) -> DescentState:
    # A late outcome moves today's probability, not the one that it was drawn under.
    return DescentState(probability(state, settings, t) - settings.step * variance_gradient(treated, outcome, p))


init = DescentState
