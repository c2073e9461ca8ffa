"""Clipped second-moment tracking (Neopane, Ramdas and Singh 2024)."""

from typing import Any, NamedTuple

from neyman_cli.core.specs import Parameter
from neyman_cli.designs.arithmetic import clip, cube_root_margin, neyman_split
from neyman_cli.designs.problem import TwoArmProblem

NAME, NEEDS_TRUTH = "clip-smt", False
SUMMARY = "The Neyman split of the root mean squares seen so far."
EVIDENCE = "published"
PARAMETERS: dict[str, Parameter] = {}


class TrackingState(NamedTuple):
    n0: float = 0.0
    n1: float = 0.0
    squares0: float = 0.0
    squares1: float = 0.0


def configure(values: dict[str, Any], problem: TwoArmProblem) -> tuple[()]:
    return ()


def probability(state: TrackingState, settings: tuple[()], t: int) -> float:
    # Both mean squares are multiplied by n0 n1, which saves two divisions.
    split = neyman_split(state.squares0 * max(state.n1, 1.0), state.squares1 * max(state.n0, 1.0))
    return clip(split, cube_root_margin(t))


def update(state: TrackingState, settings: tuple[()], t: int, treated: bool, outcome: float, p: float) -> TrackingState:
    in0, in1, square = 1.0 - treated, 1.0 * treated, outcome * outcome
    return TrackingState(state.n0 + in0, state.n1 + in1, state.squares0 + in0 * square, state.squares1 + in1 * square)


init = TrackingState
