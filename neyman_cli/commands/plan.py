"""Size a two-arm experiment before it starts."""

import math
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.options.plan import PlanOptions
from neyman_cli.planning.pilots import Pilot, spreads_of, summarise_pilot
from neyman_cli.planning.power import Arms, Rates, Spreads
from neyman_cli.planning.solving import MAX_UNITS, MIN_ARM, Question, answer
from neyman_cli.results.plan import PlanResult

DEFAULT_POWER = 0.8
MAX_MAGNITUDE = 1e50  # of a spread, a cost or their inverses


@command(PlanOptions)
def plan(options: PlanOptions) -> PlanResult:
    """Find the units, the power or the smallest detectable effect from the other two, for two ways to split the units.

    The outcomes' spread comes from a pilot, from `sd` or from `rate`. Pairs hold the control first.

    Example:
        neyman.plan(rate=[0.10, 0.12]).rows
    """
    sds, rates, costs = _pair("--sd", options.sd), _pair("--rate", options.rate, below=1), _pair("--cost", options.cost)
    if (options.data is not None) + bool(sds) + bool(rates) != 1:
        raise NeymanError("Give one source for the outcomes' spread: a pilot file, --sd A,B or --rate A,B.")
    cost = (costs[0], costs[-1]) if costs else (1.0, 1.0)
    question = Question(options.effect, options.power, options.units, options.budget, cost, options.alpha)
    _check(question, bool(costs))
    recorded = options.recorded()
    notes, pilot = [], None
    if options.data is None:
        columns = ("arm", "outcome", "outcomes", "batch", "control", "treatment", "cluster", "p_treat", "p_drawn")
        options.refuse(*columns, because="there is no pilot file")
        seen = rates[-1] - rates[0] if rates else 0.0
        if seen and not options.given("effect", "power"):  # two rates state an effect; a pilot only estimates one
            question = replace(question, effect=seen)
    else:
        from neyman_cli.model.data import ArmSummary, Log, PotentialOutcomes
        from neyman_cli.model.inferring import pooled
        from neyman_cli.tables.columns import Columns
        from neyman_cli.tables.experiments import read_experiment

        table = pooled(read_experiment(options.data, Columns.of(options), (Log, ArmSummary, PotentialOutcomes)))
        pilot = summarise_pilot(table, options.treatment)
        used = {name: column for name, column in table.columns.items() if name != "unit"}
        recorded |= used | {"treatment": pilot.treated.arm}
        notes, seen = table.notes + pilot.notes, pilot.treated.mean - pilot.control.mean

    question = _completed(question, seen)
    spreads = _spreads(pilot, sds, rates, math.copysign(1.0, question.effect or (seen if rates else 1.0)))
    if abs(question.effect or 0) > spreads.room * (1 + 1e-12):
        raise NeymanError(
            f"An effect of {question.effect:g} takes the treated rate outside 0 to 1. Give a smaller one."
        )
    if len(rates) == 2 and not math.isclose(question.effect or 0, seen):
        notes.append(f"The treated rate is taken as {rates[0]:g} plus the effect, not as {rates[1]:g}.")
    recorded |= {"power": question.power}
    return structs.replace(answer(question, spreads, pilot), options=recorded, notes=notes)


def _pair(option: str, values: Sequence[float], below: float = MAX_MAGNITUDE) -> Sequence[float]:
    if len(values) > 2:
        raise NeymanError(f"{option} takes one number or two, the control's first, not {len(values)}.")
    for value in values:
        check_range(option, value, 0, strict=True)
        check_range(option, value, 1 / MAX_MAGNITUDE, below, strict=True)
    return values


def _check(question: Question, has_costs: bool) -> None:
    check_range("--alpha", question.alpha, 1e-12, 0.5)
    if question.effect is not None:
        check_range("--effect", question.effect)
        if not question.effect:
            raise NeymanError("No experiment detects an effect of 0. Give the smallest effect that would matter.")
    if question.power is not None:
        check_range("--power", question.power, question.alpha, 1, strict=True)
    if question.units is not None:
        check_range("--units", question.units, 2 * MIN_ARM, MAX_UNITS)
    if question.budget is not None:
        if question.units is not None or not has_costs:
            raise NeymanError("--budget stands in place of --units, and needs --cost A,B.")
        check_range("--budget", question.budget, MIN_ARM * sum(question.cost), MAX_UNITS * min(question.cost))
    if None not in (question.effect, question.power, question.units or question.budget):
        raise NeymanError("Give two of --effect, --power and --units (or --budget), and the plan finds the third.")


def _completed(question: Question, seen: float) -> Question:
    """Fill in what the user left open, until one figure is unknown. `seen` is the effect of the pilot or the rates."""
    sized = question.units or question.budget
    if question.effect is None and not sized:
        if not seen:
            raise NeymanError("Give --effect, the smallest effect that would matter, or --units, the number you have.")
        question = replace(question, effect=seen)
    if question.power is None and not (sized and question.effect):
        question = replace(question, power=DEFAULT_POWER)
    return question


def _spreads(pilot: Pilot | None, sds: Sequence[float], rates: Sequence[float], direction: float) -> Spreads:
    if pilot:
        return spreads_of(pilot, direction)
    return Rates(rates[0], direction) if rates else Arms((sds[0], sds[-1]), direction=direction)
