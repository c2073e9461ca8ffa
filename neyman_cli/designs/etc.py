"""Explore, then commit: the two-stage design that Dai, Gradu and Harshaw compare with."""

from itertools import count
from typing import Any, NamedTuple

from neyman_cli.core.specs import Parameter
from neyman_cli.designs.arithmetic import EDGE, clip, neyman_split
from neyman_cli.designs.problem import TwoArmProblem

NAME, NEEDS_TRUTH = "etc", False
SUMMARY = "Explore with a fair coin, then commit to the split that those units suggest."
EVIDENCE = "published"
PARAMETERS = {"explore": Parameter(None, "Units to explore with; units^(1/3) if not given.", 0, 10**15, int)}


class ExploringState(NamedTuple):
    seen: float = 0.0
    moment0: float = 0.0
    moment1: float = 0.0


def configure(values: dict[str, Any], problem: TwoArmProblem) -> float:
    # Counting finds the cube root's ceiling exactly, where a float power can land just above a whole number.
    return float(values["explore"] or next(root for root in count(1) if root**3 >= problem.units))


def probability(state: ExploringState, explore: float, t: int) -> float:
    if state.seen < explore:
        return 0.5
    return clip(neyman_split(1.0 + state.moment0, 1.0 + state.moment1), EDGE)


def update(state: ExploringState, explore: float, t: int, treated: bool, outcome: float, p: float) -> ExploringState:
    term = outcome * outcome * (2.0 / explore) if state.seen < explore else 0.0
    return ExploringState(state.seen + 1.0, state.moment0 + (1.0 - treated) * term, state.moment1 + treated * term)


init = ExploringState
