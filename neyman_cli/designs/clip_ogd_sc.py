"""Clip-OGD for a strongly convex loss (Noarov, Fogliato, Bertran and Roth 2025). It needs no horizon."""

import math
from typing import Any

from neyman_cli.core.specs import Parameter
from neyman_cli.designs.arithmetic import clip, variance_gradient
from neyman_cli.designs.clip_ogd import DescentState
from neyman_cli.designs.problem import TwoArmProblem

NAME, NEEDS_TRUTH = "clip-ogd-sc", False
SUMMARY = "Clip-OGD with steps that shrink as 1/t. Needs no planned size."
EVIDENCE = "published"
PARAMETERS = {"c": Parameter(None, "The outcomes' least size; the authors' 2c^2 = 0.49 if not given.", 1e-60, 1e60)}

AUTHORS_CURVATURE = 0.49


def configure(values: dict[str, Any], problem: TwoArmProblem) -> float:
    return 2 * values["c"] ** 2 if values["c"] else AUTHORS_CURVATURE


def probability(state: DescentState, curvature: float, t: int) -> float:
    return clip(state.unclipped, math.exp(-(math.log(t + 1.0) ** 0.25)))


def update(state: DescentState, curvature: float, t: int, treated: bool, outcome: float, p: float) -> DescentState:
    step = 1.0 / (curvature * (t + 1.0))
    return DescentState(probability(state, curvature, t) - step * variance_gradient(treated, outcome, p))


init = DescentState
