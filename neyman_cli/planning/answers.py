"""The sections of a plan's result."""

import math
from typing import Any

from neyman_cli.planning.power import guard_widening, power_of
from neyman_cli.planning.solving import MIN_ARM, Plan, Question, UnreachableError, arm_sizes, equal_split, solve
from neyman_cli.planning.spreads import Rates, Spreads
from neyman_cli.planning.trust import CONFIDENCE, Pilot, doubt_about
from neyman_cli.results.result import Row

WORTHWHILE_SAVING = 0.05
CURVE_POINTS = 50


def answer(question: Question, spreads: Spreads, pilot: Pilot | None) -> dict[str, Any]:
    plans = {"equal": solve(question, spreads, equal_split), "neyman": solve(question, spreads, question.neyman_split)}
    rows = [_plan_row(name, plan, question, spreads) for name, plan in plans.items()]
    trust = None
    if pilot:
        rows = [row | _range(question, spreads, pilot, plan) for row, plan in zip(rows, plans.values(), strict=True)]
        trust = _trust(question, spreads, pilot, plans["neyman"])
    saving = _saving(question, spreads, plans["neyman"])
    pays = saving >= WORTHWHILE_SAVING and (trust is None or trust["least_saving"] > 0)
    chosen = plans["neyman" if pays else "equal"]
    return {
        "plans": rows,
        "recommendation": {
            "split": "neyman" if pays else "equal",
            "solved_for": question.unknown,
            "saving": saving,
            "saving_is_worthwhile": saving >= WORTHWHILE_SAVING,
        },
        "arms": _arm_rows(spreads, chosen.effect, pilot),
        "pilot": trust,
        "curve": _curve(question, spreads, plans, chosen.effect),
    }


def _plan_row(name: str, plan: Plan, question: Question, spreads: Spreads) -> Row:
    return {
        "split": name,
        "p_treat": plan.p_treat,
        "units": plan.units,
        "effect": plan.effect,
        "power": plan.power,
        "control_units": plan.sizes[0],
        "treated_units": plan.sizes[1],
        "cost": plan.units * question.price(plan.sizes[1] / plan.units),
        "guard_widening": guard_widening(spreads.under(plan.effect), plan.sizes),
    }


def _saving(question: Question, spreads: Spreads, plan: Plan) -> float:
    """The share of the equal split's cost that the plan's split saves, for an interval of the same width."""
    arms = spreads.under(plan.effect)

    def cost_of_precision(p: float) -> float:
        variance = sum((sd / max(arms.sd)) ** 2 / share for sd, share in zip(arms.sd, (1 - p, p), strict=True))
        return variance * question.price(p) * guard_widening(arms, arm_sizes(plan.units, p)) ** 2

    return 1 - cost_of_precision(plan.p_treat) / cost_of_precision(0.5)


def _range(question: Question, spreads: Spreads, pilot: Pilot, plan: Plan) -> Row:
    """The figure that was solved for, at both ends of what the pilot leaves open; None if out of reach."""
    name, ends = question.unknown, [getattr(plan, question.unknown)]
    reached = True
    for end in doubt_about(pilot, spreads, plan.p_treat).size:
        try:
            ends.append(getattr(solve(question, end, lambda _: plan.p_treat), name))
        except UnreachableError:
            reached = False
    return {f"{name}_low": min(ends, key=abs), f"{name}_high": max(ends, key=abs) if reached else None}


def _trust(question: Question, spreads: Spreads, pilot: Pilot, neyman: Plan) -> Row:
    ends = [*doubt_about(pilot, spreads, neyman.p_treat).balance, spreads]
    splits = [question.neyman_split(end.under(neyman.effect)) for end in ends]
    return {
        "confidence": CONFIDENCE,
        "p_treat_low": min(splits),
        "p_treat_high": max(splits),
        "least_saving": min(_saving(question, end, neyman) for end in ends),
        "missing": pilot.missing,
    }


def _arm_rows(spreads: Spreads, effect: float, pilot: Pilot | None) -> list[Row]:
    rates = (spreads.control, spreads.control + effect) if isinstance(spreads, Rates) else (None, None)
    rows: list[Row] = [
        {"arm": name, "sd": sd, "rate": rate}
        for name, sd, rate in zip(("control", "treatment"), spreads.under(effect).sd, rates, strict=True)
    ]
    for row, sample in zip(rows, (pilot.control, pilot.treated) if pilot else (), strict=False):
        row |= {"arm": sample.arm, "pilot_n": sample.n, "pilot_mean": sample.mean, "pilot_sd": sample.sd}
        row["kurtosis"] = None if isinstance(spreads, Rates) else sample.kurtosis
    return rows


def _curve(question: Question, spreads: Spreads, plans: dict[str, Plan], effect: float) -> list[Row]:
    """Power against units for one effect, up to twice the planned size."""
    arms, most = spreads.under(effect), 2 * max(plan.units for plan in plans.values())
    steps = {max(2 * math.ceil(most * (step + 1) / CURVE_POINTS / 2), 2 * MIN_ARM) for step in range(CURVE_POINTS)}
    grid = sorted(steps | {plan.units for plan in plans.values()})
    return [
        {
            "split": name,
            "effect": effect,
            "units": grid,
            "power": [power_of(arms, arm_sizes(units, plan.p_treat), effect, question.alpha) for units in grid],
        }
        for name, plan in plans.items()
    ]
