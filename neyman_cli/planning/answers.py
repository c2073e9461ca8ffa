"""A plan's result: each split solved, the one to use, and how far the pilot leaves it open."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from neyman_cli.core.arrays import Floats
from neyman_cli.planning.assuming import DEFAULT_POWER, Brief
from neyman_cli.planning.power import Assumptions, power_of
from neyman_cli.planning.solving import (
    MIN_ARM,
    SizedPlan,
    Split,
    UnreachableError,
    arm_sizes,
    equal_split,
    solve,
    solve_by_formula,
)
from neyman_cli.results.plan import (
    FieldConditions,
    PilotTrust,
    PlannedArm,
    PlanResult,
    PlanRow,
    PowerCurve,
    SplitAdvice,
    SplitName,
)
from neyman_cli.simulation.pilots import WORTHWHILE_SAVING, PilotArm

CONFIDENCE = 0.9
UNSEEN_TAIL = 3.0  # how far heavy tails stretch a range upwards; set by simulation
CURVE_POINTS = 50


def answer(brief: Brief, options: dict[str, Any], notes: list[str]) -> PlanResult:
    brief = _in_possible_direction(brief)
    question, assumed = brief.question, brief.assumed
    splits: dict[SplitName, Split] = {"equal": equal_split, "neyman": question.neyman_split}
    if brief.shares:
        splits["given"] = _fixed(brief.shares)
    plans = {name: solve(question, assumed, split) for name, split in splits.items()}
    saving = _saving(brief, assumed, plans)
    pays = saving >= WORTHWHILE_SAVING
    advised: SplitName = "given" if brief.shares else "neyman" if pays and brief.spreads_hold else "equal"
    chosen = plans[advised]
    return PlanResult(
        options=options | {"power": question.power},
        notes=notes + brief.notes,
        plans=[_plan_row(name, plan, brief) for name, plan in plans.items()],
        recommendation=SplitAdvice(advised, question.unknown, saving, pays, _opposite_effect(brief, splits[advised])),
        arms=_arm_rows(brief, chosen.effect),
        conditions=_conditions(brief, chosen),
        pilot=_trust(brief, plans),
        curve=_curves(assumed, plans, chosen.effect),
    )


def _fixed(shares: Sequence[float]) -> Split:
    return lambda assumed, effect: shares


def _in_possible_direction(brief: Brief) -> Brief:
    """A rate near 1 has no room to rise, but may have room to fall."""
    question = brief.question
    if question.unknown == "effect" and brief.assumed.rate is not None and question.direction > 0:
        try:
            solve(question, brief.assumed, _fixed(brief.shares) if brief.shares else equal_split)
        except UnreachableError:
            note = "No rise in the rate can be detected with so few units, so the plan is for a fall."
            return replace(brief, question=replace(question, direction=-1.0), notes=[*brief.notes, note])
    return brief


def _opposite_effect(brief: Brief, split: Split) -> float | None:
    if brief.question.unknown != "effect" or brief.assumed.rate is None:
        return None
    try:
        return solve(replace(brief.question, direction=-brief.question.direction), brief.assumed, split).effect
    except UnreachableError:
        return None


def _units(assumed: Assumptions, draws: Sequence[int]) -> list[int]:
    return [round(count * assumed.draw_size) for count in draws]


def _plan_row(name: SplitName, plan: SizedPlan, brief: Brief) -> PlanRow:
    units, clustered = _units(brief.assumed, plan.draws), brief.assumed.clustering is not None
    return PlanRow(
        split=name,
        p_treat=1 - plan.shares[0],
        units=sum(units),
        effect=plan.effect,
        power=plan.power,
        control_units=units[0],
        treated_units=sum(units[1:]),
        cost=brief.question.price(plan.draws),
        guard_widening=plan.widening,
        shares=list(plan.shares),
        arm_units=units,
        clusters=sum(plan.draws) if clustered else None,
        arm_clusters=plan.draws if clustered else None,
        **(_range(brief, plan) if brief.pilot else {}),
    )


def _saving(brief: Brief, assumed: Assumptions, plans: dict[SplitName, SizedPlan]) -> float:
    """The share of the equal split's cost that the Neyman split saves, for the least precise comparison."""
    sd = assumed.sd_of_draws(plans["neyman"].effect)

    def cost_of_power(plan: SizedPlan) -> float:
        parts = np.square(sd / sd.max()) / plan.shares
        needed = plan.widening * (ndtri(plan.level / 2) + ndtri(1 - DEFAULT_POWER))
        return float((parts[0] + parts[1:].max()) * brief.question.price(plan.shares) * needed**2)

    return 1 - cost_of_power(plans["neyman"]) / cost_of_power(plans["equal"])


def _range(brief: Brief, plan: SizedPlan) -> dict[str, Any]:
    """The figure that was solved for, at both ends of what the pilot leaves open; None if out of reach."""
    name, plans, reached = brief.question.unknown, [plan], True
    for end in _ends_of_variance(brief, plan):
        try:
            plans.append(solve_by_formula(brief.question, end, _fixed(plan.shares), plan.widening))
        except UnreachableError:
            reached = False
    ends = [sum(_units(brief.assumed, each.draws)) if name == "units" else getattr(each, name) for each in plans]
    return {f"{name}_low": min(ends, key=abs), f"{name}_high": max(ends, key=abs) if reached else None}


def _ends_of_variance(brief: Brief, plan: SizedPlan) -> list[Assumptions]:
    """The assumptions at the two ends of a confidence interval for the estimate's variance."""
    assumed, pilot = brief.assumed, brief.pilot
    assert pilot is not None
    if pilot.binary and not (pilot.clustering or pilot.useful):
        return [replace(assumed, rate=rate) for rate in _wilson(pilot.arms[0])]
    sd = assumed.sd_of_draws(plan.effect)
    parts = np.square(sd / sd.max()) / plan.shares
    weakest = 1 + int(parts[1:].argmax())
    weights: dict[PilotArm, float] = {}  # a survey's one arm stands for both
    for arm in 0, weakest:
        weights[brief.sources[arm]] = weights.get(brief.sources[arm], 0.0) + parts[arm] / (parts[0] + parts[weakest])
    # Arms mostly share their tails, and a small one that has not met its large outcomes looks lighter than it is.
    kurtosis = max(arm.kurtosis for arm in pilot.arms)
    error = math.hypot(*(weight * _log_sd_error(arm.n, kurtosis) for arm, weight in weights.items()))
    reach = _critical(pilot.arms) * error
    # For the same reason the truth lies further above a pilot's variance than below it.
    stretch = 1 + UNSEEN_TAIL * 2 * error * math.sqrt((kurtosis - 3) / (kurtosis - 1))
    return [_scaled(assumed, math.exp(-reach)), _scaled(assumed, math.exp(min(reach * stretch, 50)))]


def _trust(brief: Brief, plans: dict[SplitName, SizedPlan]) -> PilotTrust | None:
    assumed, pilot = brief.assumed, brief.pilot
    if not pilot:
        return None
    ends = [assumed]
    if pilot.binary:
        ends += [replace(assumed, rate=rate) for rate in _wilson(pilot.arms[0])]
    elif len(pilot.arms) > 1:
        kurtosis = max(arm.kurtosis for arm in pilot.arms)
        errors = [_log_sd_error(arm.n, kurtosis) for arm in pilot.arms]
        reach = _critical(pilot.arms) * math.hypot(errors[0], max(errors[1:])) * (np.arange(assumed.arms) > 0)
        ends += [_scaled(assumed, np.exp(-reach)), _scaled(assumed, np.exp(reach))]
    treated = [1 - brief.question.neyman_split(end, plans["neyman"].effect)[0] for end in ends]
    least_saving = min(_saving(brief, end, plans) for end in ends)
    size = sum(arm.n for arm in pilot.arms)
    return PilotTrust(CONFIDENCE, min(treated), max(treated), least_saving, pilot.missing, size, bool(pilot.clustering))


def _scaled(assumed: Assumptions, factor: float | Floats) -> Assumptions:
    return replace(assumed, sd=assumed.sd * factor)


def _critical(arms: Sequence[PilotArm]) -> float:
    return float(stdtrit(min(arm.n for arm in arms) - 1, (1 + CONFIDENCE) / 2))


def _log_sd_error(n: float, kurtosis: float) -> float:
    return 0.5 * math.sqrt((kurtosis - (n - 3) / n) / (n - 1))


def _wilson(arm: PilotArm) -> tuple[float, float]:
    pad = float(ndtri((1 + CONFIDENCE) / 2)) ** 2 / arm.n
    centre = (arm.mean + pad / 2) / (1 + pad)
    radius = math.sqrt(pad * arm.mean * (1 - arm.mean) + pad**2 / 4) / (1 + pad)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)


def _arm_rows(brief: Brief, effect: float) -> list[PlannedArm]:
    sds, rates = brief.assumed.sd_of_units(effect).tolist(), brief.assumed.rates(effect)
    rows = list(map(PlannedArm, brief.names, sds, [None] * len(sds) if rates is None else rates.tolist()))
    for row, seen in zip(rows, brief.sources, strict=False):
        row.pilot_n, row.pilot_mean, row.pilot_sd = seen.n, seen.mean, seen.sd
        row.kurtosis = seen.kurtosis if rates is None else None
    return rows


def _conditions(brief: Brief, plan: SizedPlan) -> FieldConditions:
    assumed, clustering = brief.assumed, brief.assumed.clustering
    conditions = FieldConditions(assumed.take_up, assumed.attrition, brief.explained, plan.level)
    if clustering:
        conditions.cluster_size, conditions.cluster_cv, conditions.icc = clustering
        kept = 1 - assumed.attrition
        conditions.design_effect = clustering.variance(kept) * clustering.size * kept
    return conditions


def _curves(assumed: Assumptions, plans: dict[SplitName, SizedPlan], effect: float) -> list[PowerCurve]:
    """Power against units for one effect, up to twice the planned size."""
    totals, arms = {sum(plan.draws) for plan in plans.values()}, assumed.arms
    steps = (math.ceil(2 * max(totals) * (step + 1) / CURVE_POINTS / arms) for step in range(CURVE_POINTS))
    grid = sorted(totals | {arms * max(step, MIN_ARM) for step in steps})

    def powers(plan: SizedPlan) -> list[float]:
        return [power_of(assumed, arm_sizes(n, plan.shares), effect, plan.level, plan.widening) for n in grid]

    return [PowerCurve(name, effect, _units(assumed, grid), powers(plan)) for name, plan in plans.items()]
