"""The Neyman split of the spreads seen so far, padded while a few large outcomes carry the variance.

Without the pad, an arm that has not met its rare events yet looks quiet and is starved of units.
"""

from typing import Any, NamedTuple

from neyman_cli.core.specs import Parameter
from neyman_cli.designs.arithmetic import clip, cube_root_margin, neyman_split
from neyman_cli.designs.problem import TwoArmProblem

NAME, NEEDS_TRUTH = "guarded", False
SUMMARY = "The Neyman split of the spreads seen so far, guarded against rare large outcomes."
EVIDENCE = "simulation only"
PARAMETERS: dict[str, Parameter] = {}


class GuardedState(NamedTuple):
    origin: float = 0.0  # the first outcome; means are kept relative to it, so that large outcomes keep their digits
    n0: float = 0.0
    n1: float = 0.0
    mean0: float = 0.0
    mean1: float = 0.0
    squares0: float = 0.0
    squares1: float = 0.0
    fourths: float = 0.0


def configure(values: dict[str, Any], problem: TwoArmProblem) -> float:
    return float(problem.centred)  # 1 or 0, which the rule multiplies by


def probability(state: GuardedState, centred: float, t: int) -> float:
    return padded_split(state, t, 0.0)


def padded_split(state: GuardedState, t: int, borrowed: float) -> float:
    """Each arm is also credited with `borrowed` outcomes of the two arms' common variance."""
    _, n0, n1, _, _, squares0, squares1, fourths = state
    squares, both = squares0 + squares1, n0 * n1
    if (min(n0, n1) < 2.0) | (squares <= 0.0):
        return 0.5
    # fourths/squares - 3 max(squares0/n0, squares1/n1), over one denominator because divisions are slow
    excess = (fourths * both - 3.0 * squares * max(squares0 * n1, squares1 * n0)) / (squares * both)
    pad = 2.0 * max(0.0, excess)
    if borrowed:
        pad, n0, n1 = pad + borrowed * squares / (n0 + n1), n0 + borrowed, n1 + borrowed
    return clip(neyman_split((squares0 + pad) * n1, (squares1 + pad) * n0), cube_root_margin(t))


def update(state: GuardedState, centred: float, t: int, treated: bool, outcome: float, p: float) -> GuardedState:
    origin, n0, n1, mean0, mean1, squares0, squares1, fourths = state
    origin = centred * outcome if n0 + n1 == 0.0 else origin
    deviation = outcome - origin - (mean1 if treated else mean0)
    shift = centred * deviation / ((n1 if treated else n0) + 1.0)
    square = deviation * (deviation - shift)
    in0, in1 = 1.0 - treated, 1.0 * treated
    return GuardedState(
        origin,
        n0 + in0,
        n1 + in1,
        mean0 + in0 * shift,
        mean1 + in1 * shift,
        squares0 + in0 * square,
        squares1 + in1 * square,
        fourths + square * square,
    )


init = GuardedState
