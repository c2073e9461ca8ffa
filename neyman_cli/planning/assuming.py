"""From the options, and a pilot if there is one, to a plan's question and assumptions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, check_choice, check_range, listing
from neyman_cli.options.plan import MAX_ARMS, MAX_UNITS, PlanOptions
from neyman_cli.planning.power import Assumptions
from neyman_cli.planning.rehearsal import shape_of
from neyman_cli.planning.solving import MIN_ARM, PlanQuestion
from neyman_cli.simulation.pilots import Clustering, Pilot, PilotArm, spreads_differ

DEFAULT_POWER = 0.8


@dataclass(frozen=True)
class Brief:
    """All that a plan is made from."""

    question: PlanQuestion
    assumed: Assumptions
    names: Sequence[str]  # of the arms
    shares: Sequence[float]  # those of --split, if any
    pilot: Pilot | None  # with only the arms that the plan rests on
    sources: Sequence[PilotArm]  # for each planned arm, the pilot's
    spreads_hold: bool  # whether the assumed spreads differ only as far as the evidence bears out
    explained: float
    notes: list[str]


def brief_of(options: PlanOptions, pilot: Pilot | None, source: str) -> Brief:
    notes: list[str] = []
    names, shares = _given_split(options, pilot)
    arms = _number_of_arms(options, len(shares))
    sources = _pilot_arms(pilot, arms, names, options.treatment, source, notes) if pilot else []
    if pilot:
        pilot = replace(pilot, arms=list(dict.fromkeys(sources)))
    if not names:
        usual = ["control", *(["treatment"] if arms == 2 else (f"treatment {arm}" for arm in range(1, arms)))]
        names = [arm.arm for arm in sources] if pilot and len(pilot.arms) == arms else usual

    costs = _for_each_arm(options.cost or [1.0], arms)
    # Two arms of one cost show the split that the pilot's spreads suggest, even where it is not advised.
    differ = not pilot or len(pilot.arms) == 1 or pilot.binary or spreads_differ(pilot.arms)
    alike = not differ and (arms > 2 or len(set(costs)) > 1)
    if alike:
        notes.append("The pilot's spreads differ no more than chance would make them, so all arms get the same.")
    assumed = _assumptions(options, pilot, sources, arms, alike)
    question = _question(options, assumed, sources, [cost * assumed.draw_size for cost in costs], notes)
    explained = 1 - (1 - (pilot.explained if pilot else 0.0)) * (1 - (options.r2 or 0.0))
    return Brief(question, assumed, names, shares, pilot, sources, differ or alike, explained, notes)


def _given_split(options: PlanOptions, pilot: Pilot | None) -> tuple[list[str], list[float]]:
    """The names and shares of the arms that --split gives any units."""
    split, known = options.split, [arm.arm for arm in pilot.arms] if pilot and len(pilot.arms) > 1 else []
    names = list(split) if isinstance(split, Mapping) else known if len(known) == len(split) > 2 else []
    parts = list(split.values() if isinstance(split, Mapping) else split)
    if names and known:
        for name in names:
            check_choice("arm in --split", name, known)
        by_name = dict(zip(names, parts, strict=True))
        names, parts = known, [by_name.get(name, 0.0) for name in known]
    if parts and not parts[0]:
        raise NeymanError(
            "--split gives the control no units, and each arm is compared with it. Put the control first."
        )
    return [name for name, part in zip(names, parts, strict=False) if part], [p / sum(parts) for p in parts if p]


def _number_of_arms(options: PlanOptions, in_split: int) -> int:
    counts = {"--arms": options.arms, "--split": in_split}
    counts |= {flag: len(each) for flag, each in {"--sd": options.sd, "--cost": options.cost}.items() if len(each) > 2}
    stated = {flag: count for flag, count in counts.items() if count}
    if len(set(stated.values())) > 1:
        said = listing(f"{flag} has {count}" for flag, count in stated.items())
        raise NeymanError(f"The options disagree on the number of arms: {said}.")
    arms = next(iter(stated.values()), 2)
    check_range("The number of arms", arms, 2, MAX_ARMS)
    if arms == 2:
        options.refuse("adjust", because="two arms make one comparison")
    return arms


def _for_each_arm(values: Sequence[float], arms: int) -> list[float]:
    """One number serves all arms, and two the control and the others."""
    return [values[0], *[values[-1]] * (arms - 1)] if len(values) <= 2 else list(values)


def _pilot_arms(
    pilot: Pilot, arms: int, names: Sequence[str], treatment: str | None, source: str, notes: list[str]
) -> list[PilotArm]:
    by_name, (control, *others) = {arm.arm: arm for arm in pilot.arms}, pilot.arms
    if treatment is not None:
        if not others:
            raise NeymanError(f"--treatment would have no effect: {source} has no arm column.")
        check_choice("--treatment", treatment, [arm.arm for arm in others])
        chosen = [control, *[by_name[treatment]] * (arms - 1)]
    elif others and names:
        chosen = [by_name[name] for name in names]
    elif len(pilot.arms) == arms:
        chosen = list(pilot.arms)
    else:
        widest = max(others or [control], key=lambda arm: arm.spread)
        chosen = [control, *[widest] * (arms - 1)]
        if len(others) > 1:
            notes.append(
                f"The plan rests on '{control.arm}' and on '{widest.arm}', which has the largest spread of the other "
                f"{len(others):,} arms. Choose another with --treatment, or plan for all with --arms {len(by_name)}."
            )
    _check_pilot(chosen, pilot, source, notes)
    return chosen


def _check_pilot(arms: Sequence[PilotArm], pilot: Pilot, source: str, notes: list[str]) -> None:
    way_out = "Give --sd or --rate in place of the pilot."
    for arm in arms:
        if arm.n < 2:
            what = "clusters" if pilot.clustering else "outcomes"
            raise NeymanError(f"{source}: too few {what} in the arm '{arm.arm}' to measure its spread. {way_out}")
    if max(arm.spread - 1e-7 * arm.sd for arm in arms) <= 0:
        how = "are fully predicted by the blocks and covariates" if pilot.useful else "do not vary within the arms"
        raise NeymanError(f"{source}: the outcomes {how}, so they tell nothing about the spread. {way_out}")
    if not pilot.binary and not all(arm.spread for arm in arms):
        notes.append("The outcomes of one arm do not vary in the pilot, so the plan gives it the largest spread seen.")


def _assumptions(
    options: PlanOptions, pilot: Pilot | None, sources: Sequence[PilotArm], arms: int, alike: bool
) -> Assumptions:
    rate = options.rate[0] if options.rate else None
    sd = np.array(_for_each_arm(options.sd or [1.0], arms))
    if pilot:
        sd = _pilot_sds(pilot, sources, alike)
        if pilot.binary:
            control = sources[0]
            edge = 0.5 / (control.n + 1)  # a pilot with no events does not show that there are none
            rate = control.mean if control.sd else min(max(control.mean, edge), 1 - edge)
    shapes = (
        {arm.arm: shape_of(*pilot.samples[arm.arm]) for arm in pilot.arms if arm.arm in pilot.samples} if pilot else {}
    )
    return Assumptions(
        sd=sd * math.sqrt(1 - (options.r2 or 0.0)),
        shapes=[shapes.get(arm.arm) for arm in sources] or [None] * arms,
        rate=rate,
        clustering=_clustering(options, pilot.clustering if pilot else None),
        take_up=options.take_up,
        attrition=options.attrition,
        terms=pilot.terms if pilot else 0.0,
    )


def _pilot_sds(pilot: Pilot, sources: Sequence[PilotArm], alike: bool) -> Floats:
    n, sd, spread = np.array([(arm.n, arm.sd, arm.spread) for arm in sources]).T
    largest = spread.max()
    spread = np.where(spread > 0, spread, 0.0 if pilot.binary else largest) / largest
    if pilot.binary or alike:
        rate_sd = math.sqrt(np.average(sd**2, weights=n)) if pilot.binary else 1.0
        spread = np.full(len(n), math.sqrt(np.average(spread**2, weights=n)) / rate_sd)
    return spread * largest / math.sqrt(pilot.clustering.variance() if pilot.clustering else 1.0)


def _clustering(options: PlanOptions, seen: Clustering | None) -> Clustering | None:
    given = {"size": options.cluster_size, "cv": options.cluster_cv, "icc": options.icc}
    if seen is None and None in (options.icc, options.cluster_size):
        if flags := options.given("icc", "cluster_size", "cluster_cv", "clusters"):
            raise NeymanError(f"{flags[0]} needs clusters: give both --icc and --cluster-size, or a pilot's --cluster.")
        return None
    return (seen or Clustering())._replace(**{name: value for name, value in given.items() if value is not None})


def _question(
    options: PlanOptions, assumed: Assumptions, sources: Sequence[PilotArm], costs: list[float], notes: list[str]
) -> PlanQuestion:
    """Fill in what the user left open, until one figure is unknown."""
    draws = options.clusters or (options.units and int(options.units / assumed.draw_size + 1e-9))
    sized, least = bool(options.given("units", "clusters", "budget")), MIN_ARM * assumed.arms
    if draws is not None and draws < least:
        what = f"clusters of {assumed.draw_size:,.4g} units" if assumed.clustering else "units"
        way_out = " --units counts units, and --clusters counts clusters." if assumed.clustering else ""
        raise NeymanError(f"{assumed.arms} arms need at least {least} {what}, and that makes {draws}.{way_out}")
    if options.budget is not None:
        check_range("--budget", options.budget, MIN_ARM * sum(costs), MAX_UNITS * min(costs) / assumed.draw_size)

    stated = options.rate[-1] - options.rate[0] if options.rate else 0.0  # a pilot only estimates an effect
    effect = _absolute(options, assumed, sources)
    if effect is None and (not sized or (stated and options.power is None)):
        effect = sources[1].mean - sources[0].mean if sources else stated
        if not effect:
            raise NeymanError("Give --effect, the smallest effect that would matter, or --units, the number you have.")
    if effect and abs(effect) > assumed.room(effect) * (1 + 1e-12):
        raise NeymanError(f"An effect of {effect:g} takes the treated rate outside 0 to 1. Give a smaller one.")
    if len(options.rate) == 2 and not math.isclose(effect or 0, stated):
        notes.append(f"The treated rate is taken as {options.rate[0]:g} plus the effect, not as {options.rate[1]:g}.")
    if effect:
        options.refuse("minimize", because="the two rates give the effect's direction")
    power = options.power or (None if sized and effect else DEFAULT_POWER)
    direction = -1.0 if options.minimize or stated < 0 else 1.0
    adjusted = options.adjust != "none"
    return PlanQuestion(effect, power, draws, options.budget, tuple(costs), options.alpha, adjusted, direction)


def _absolute(options: PlanOptions, assumed: Assumptions, sources: Sequence[PilotArm]) -> float | None:
    if not isinstance(options.effect, str):
        return options.effect
    mean = options.control_mean if options.control_mean is not None else sources[0].mean if sources else assumed.rate
    if mean is None:
        raise NeymanError(f"An effect of {options.effect} needs the control's mean. Give --control-mean, or a pilot.")
    # A standardised score has a mean near 0, of which no percentage means anything.
    if not mean or (sources and not options.control_mean and abs(mean) < 2 * sources[0].spread / sources[0].n ** 0.5):
        raise NeymanError(
            f"The control's mean, {mean:.3g}, is too near 0 for an effect in percent. Give it in the outcome's unit."
        )
    return float(options.effect[:-1]) / 100 * abs(mean)
