"""The EXP3 bandit, which chases good outcomes and so shows what that costs in variance."""

import math
from typing import Any, NamedTuple

from neyman_cli.core.specs import Parameter
from neyman_cli.designs.arithmetic import inverse_drawn
from neyman_cli.designs.problem import TwoArmProblem

NAME, NEEDS_TRUTH = "exp3", True
SUMMARY = "A bandit that favours the better arm, at the cost of precision."
EVIDENCE = "published"
PARAMETERS: dict[str, Parameter] = {}

MAX_LOG_ODDS = 20.0


class BanditSettings(NamedTuple):
    rate: float
    best: float
    loss_per_unit: float


class BanditState(NamedTuple):
    loss_gap: float = 0.0  # arm 1's minus arm 0's


def configure(values: dict[str, Any], problem: TwoArmProblem) -> BanditSettings:
    assert problem.truth
    worst, best = problem.truth.worst, problem.truth.best
    return BanditSettings(
        math.sqrt(math.log(2) / (2 * problem.units)), best, 1 / (best - worst) if best != worst else 0.0
    )


def probability(state: BanditState, settings: BanditSettings, t: int) -> float:
    return 1.0 / (1.0 + _exp(min(max(settings.rate * state.loss_gap, -MAX_LOG_ODDS), MAX_LOG_ODDS)))


def update(
    state: BanditState, settings: BanditSettings, t: int, treated: bool, outcome: float, p: float
) -> BanditState:
    loss = (settings.best - outcome) * settings.loss_per_unit * inverse_drawn(treated, p)
    return BanditState(state.loss_gap + (loss if treated else -loss))


def _exp(x: float) -> float:
    """exp(x) to ten digits for |x| <= 20. A call to `math.exp` would stop the simulator from vectorising."""
    x *= 1 / 256
    value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))))))
    for _ in range(8):
        value *= value
    return value


init = BanditState
