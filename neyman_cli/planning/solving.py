"""Given two of effect, power and size, find the third for each way to split the units."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from neyman_cli.core.errors import NeymanError
from neyman_cli.designs.arithmetic import clip
from neyman_cli.planning.pilots import CONFIDENCE, Pilot, doubt_about
from neyman_cli.planning.power import Arms, Rates, Sizes, Spreads, guard_widening, power_of
from neyman_cli.results.plan import (
    PilotTrust,
    PlannedArm,
    PlanResult,
    PlanRow,
    PowerCurve,
    SplitAdvice,
    SplitName,
    Unknown,
)

MIN_ARM = 2
MAX_UNITS = 10**12
LEAST_SHARE = 0.02  # `analyze` warns of smaller probabilities
WORTHWHILE_SAVING = 0.05
CURVE_POINTS = 50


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
    def unknown(self) -> Unknown:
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


def answer(question: Question, spreads: Spreads, pilot: Pilot | None) -> PlanResult:
    splits: dict[SplitName, Split] = {"equal": equal_split, "neyman": question.neyman_split}
    plans = {name: solve(question, spreads, split) for name, split in splits.items()}
    trust = _trust(question, spreads, pilot, plans["neyman"]) if pilot else None
    saving = _saving(question, spreads, plans["neyman"])
    advised: SplitName = (
        "neyman" if saving >= WORTHWHILE_SAVING and not (trust and trust.least_saving <= 0) else "equal"
    )
    return PlanResult(
        options={},
        plans=[_plan_row(name, plan, question, spreads, pilot) for name, plan in plans.items()],
        recommendation=SplitAdvice(advised, question.unknown, saving, saving >= WORTHWHILE_SAVING),
        arms=_arm_rows(spreads, plans[advised].effect, pilot),
        pilot=trust,
        curve=_curve(question, spreads, plans, plans[advised].effect),
    )


def _plan_row(name: SplitName, plan: Plan, question: Question, spreads: Spreads, pilot: Pilot | None) -> PlanRow:
    cost = plan.units * question.price(plan.sizes[1] / plan.units)
    widening = guard_widening(spreads.under(plan.effect), plan.sizes)
    ends = _range(question, spreads, pilot, plan) if pilot else {}
    return PlanRow(name, plan.p_treat, plan.units, plan.effect, plan.power, *plan.sizes, cost, widening, **ends)


def _saving(question: Question, spreads: Spreads, plan: Plan) -> float:
    """The share of the equal split's cost that the plan's split saves, for an interval of the same width."""
    arms = spreads.under(plan.effect)

    def cost_of_precision(p: float) -> float:
        variance = sum((sd / max(arms.sd)) ** 2 / share for sd, share in zip(arms.sd, (1 - p, p), strict=True))
        return variance * question.price(p) * guard_widening(arms, arm_sizes(plan.units, p)) ** 2

    return 1 - cost_of_precision(plan.p_treat) / cost_of_precision(0.5)


def _range(question: Question, spreads: Spreads, pilot: Pilot, plan: Plan) -> dict[str, Any]:
    """The figure that was solved for, at both ends of what the pilot leaves open; None if out of reach."""
    name, ends = question.unknown, [getattr(plan, question.unknown)]
    reached = True
    for end in doubt_about(pilot, spreads, plan.p_treat).size:
        try:
            ends.append(getattr(solve(question, end, lambda _: plan.p_treat), name))
        except UnreachableError:
            reached = False
    return {f"{name}_low": min(ends, key=abs), f"{name}_high": max(ends, key=abs) if reached else None}


def _trust(question: Question, spreads: Spreads, pilot: Pilot, neyman: Plan) -> PilotTrust:
    ends = [*doubt_about(pilot, spreads, neyman.p_treat).balance, spreads]
    splits = [question.neyman_split(end.under(neyman.effect)) for end in ends]
    least_saving = min(_saving(question, end, neyman) for end in ends)
    return PilotTrust(CONFIDENCE, min(splits), max(splits), least_saving, pilot.missing)


def _arm_rows(spreads: Spreads, effect: float, pilot: Pilot | None) -> list[PlannedArm]:
    rates = (spreads.control, spreads.control + effect) if isinstance(spreads, Rates) else (None, None)
    rows = list(map(PlannedArm, ("control", "treatment"), spreads.under(effect).sd, rates))
    if not pilot:
        return rows
    return [
        PlannedArm(seen.arm, row.sd, row.rate, seen.n, seen.mean, seen.sd, None if pilot.binary else seen.kurtosis)
        for row, seen in zip(rows, (pilot.control, pilot.treated), strict=True)
    ]


def _curve(question: Question, spreads: Spreads, plans: dict[SplitName, Plan], effect: float) -> list[PowerCurve]:
    """Power against units for one effect, up to twice the planned size."""
    arms, most = spreads.under(effect), 2 * max(plan.units for plan in plans.values())
    steps = {max(2 * math.ceil(most * (step + 1) / CURVE_POINTS / 2), 2 * MIN_ARM) for step in range(CURVE_POINTS)}
    grid = sorted(steps | {plan.units for plan in plans.values()})

    def powers(plan: Plan) -> list[float]:
        return [power_of(arms, arm_sizes(units, plan.p_treat), effect, question.alpha) for units in grid]

    return [PowerCurve(name, effect, grid, powers(plan)) for name, plan in plans.items()]
