"""Given two of effect, power and size, find the third for one way to split the units."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from neyman_cli.core.errors import NeymanError
from neyman_cli.designs.arithmetic import clip
from neyman_cli.planning.power import Sizes, power_of
from neyman_cli.planning.spreads import Arms, Spreads

MIN_ARM = 2
MAX_UNITS = 10**12
LEAST_SHARE = 0.02  # `analyze` warns of smaller probabilities

Split = Callable[[Arms], float]  # the share of treated units


class UnreachableError(NeymanError):
    """No size or effect gives the power that was asked for."""


@dataclass(frozen=True)
class Question:
    """One of the effect, the power and the size (units or budget) is None."""

    effect: float | None
    power: float | None
    units: int | None
    budget: float | None
    cost: tuple[float, float]
    alpha: float

    @property
    def unknown(self) -> str:
        return "effect" if self.effect is None else "power" if self.power is None else "units"

    def price(self, p_treat: float) -> float:
        """The mean cost of a unit."""
        return self.cost[0] + p_treat * (self.cost[1] - self.cost[0])

    def neyman_split(self, arms: Arms) -> float:
        """The split that buys precision most cheaply: shares follow spread over the square root of cost."""
        odds_against = arms.sd[0] / arms.sd[1] * math.sqrt(self.cost[1] / self.cost[0])
        return clip(1.0 / (1.0 + odds_against), LEAST_SHARE)


class Plan(NamedTuple):
    p_treat: float
    sizes: Sizes
    effect: float
    power: float

    @property
    def units(self) -> int:
        return sum(self.sizes)


def equal_split(arms: Arms) -> float:
    return 0.5


def solve(question: Question, spreads: Spreads, split: Split) -> Plan:
    def plan_for(effect: float, units: int | None = None) -> Plan:
        arms = spreads.under(effect)
        p_treat = split(arms)
        sizes = arm_sizes(units, p_treat) if units else _sizes_allowed(question, p_treat)
        return Plan(p_treat, sizes, effect, power_of(arms, sizes, effect, question.alpha))

    effect, power = question.effect, question.power
    if effect is not None and power is not None:
        return _fewest_units(lambda units: plan_for(effect, units), power)
    if power is not None:
        return _smallest_effect(lambda size: plan_for(spreads.direction * size), power, spreads)
    assert effect is not None
    return plan_for(effect)


def arm_sizes(units: int, p_treat: float) -> Sizes:
    treated = min(max(round(units * p_treat), MIN_ARM), units - MIN_ARM)
    return units - treated, treated


def _sizes_allowed(question: Question, p_treat: float) -> Sizes:
    if question.budget is None:
        assert question.units is not None
        return arm_sizes(question.units, p_treat)
    cost0, cost1 = question.cost
    treated = min(question.budget * p_treat / question.price(p_treat), (question.budget - MIN_ARM * cost0) / cost1)
    treated = max(math.floor(treated), MIN_ARM)
    return max(math.floor((question.budget - treated * cost1) / cost0), MIN_ARM), treated


def _fewest_units(plan_for: Callable[[int], Plan], power: float) -> Plan:
    if plan_for(MAX_UNITS).power < power:
        raise UnreachableError(
            f"The effect is too small beside the spread: it would take over {MAX_UNITS:,} units. Raise --effect."
        )
    low, high = 2 * MIN_ARM - 1, MAX_UNITS
    while high - low > 1:
        middle = max(math.isqrt(low * high), low + 1) if high > 2 * low else (low + high) // 2
        low, high = (low, middle) if plan_for(middle).power >= power else (middle, high)
    found = plan_for(high)
    return plan_for(high + 1) if found.p_treat == 0.5 and high % 2 else found


def _smallest_effect(plan_for: Callable[[float], Plan], power: float, spreads: Spreads) -> Plan:
    low, high = 0.0, min(spreads.room, 1e4 * max(spreads.under(0.0).sd))
    if plan_for(high).power < power:
        raise UnreachableError("No possible effect reaches that power with so few units. Add units, or lower --power.")
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        low, high = (low, middle) if plan_for(middle).power >= power else (middle, high)
    return plan_for(high)._replace(power=power)
