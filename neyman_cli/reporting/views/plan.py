"""A plan: what the experiment needs or can do, under the equal and the Neyman split."""

from neyman_cli.reporting.chart import Chart, Curves, Line
from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.reporting.figures import count, fixed, number, percent
from neyman_cli.results.plan import PlanResult, PlanRow

SPLITS = {"equal": "Equal", "neyman": "Neyman"}
HEAVY_TAILS = 10  # a kurtosis at which a pilot's own range is too narrow
ROUGH_RANGE = 2  # the high end over the low end
HEADLINE = Table("Advised plans", ["Figure"], [])


def describe(result: PlanResult) -> Document:
    return Document(
        title="How large the experiment must be",
        finding=[_answer(result), _advice(result), *_trust(result), *_cautions(result)],
        tables=[_plans(result), _arms(result)],
        method=_method(result),
    )


def headline(result: PlanResult) -> dict[str, Figure]:
    plan = _chosen(result)
    return {
        unit_noun(result).capitalize(): count(plan.units),
        "Treated": percent(plan.p_treat),
        "Effect": effect_figure(plan.effect),
        "Power": _power(plan.power, 1),
    }


def unit_noun(result: PlanResult) -> str:
    return "clusters" if result.asked.cluster else "units"


def _solved_figure(result: PlanResult, value: float | None) -> Figure:
    """A value of the figure that the plan solved for."""
    return {"units": count, "power": _power, "effect": effect_figure}[result.recommendation.solved_for](value)


def _chosen(result: PlanResult) -> PlanRow:
    return {row.split: row for row in result.plans}[result.recommendation.split]


def _answer(result: PlanResult) -> str:
    plan, (control, treated) = _chosen(result), result.arms
    size = f"{plan.units:,} {unit_noun(result)}"
    split = f"{plan.control_units:,} in '{control.arm}' and {plan.treated_units:,} in '{treated.arm}'"
    effect, power = str(effect_figure(plan.effect)), _power(plan.power)
    if control.rate is not None:
        effect += f" (a rate of {_rate(treated.rate)} against {_rate(control.rate)})"
    return {
        "units": f"You need {size} to detect an effect of {effect} with {power} power: {split}.",
        "power": f"With {size}, the chance of detecting an effect of {effect} is {power}: {split}.",
        "effect": f"With {size}, the smallest effect that you can detect with {power} power is {effect}: {split}.",
    }[result.recommendation.solved_for]


def _advice(result: PlanResult) -> str:
    advice, (equal, neyman) = result.recommendation, result.plans
    what = "cost" if result.asked.cost else unit_noun(result)
    saving = advice.saving
    if advice.solved_for == "units":
        saving = 1 - neyman.cost / equal.cost
    named = f"Neyman split, {percent(neyman.p_treat, 0)} to '{result.arms[1].arm}',"
    saves = f"{percent(saving, 0 if saving > 0.1 else 1)} of the {what}"
    if advice.split == "neyman":
        return f"That is the {named} which saves {saves} that an equal split needs for the same precision."
    if advice.saving_is_worthwhile:
        return (
            f"Keep the equal split. The {named} would save {saves} if the pilot's spreads are right, "
            "but the pilot is too small to rule out that it does worse."
        )
    if percent(neyman.p_treat, 0) == "50%":
        return "The equal split is the best one here."
    return f"Keep the equal split: the {named} would save {f'only {saves}' if saving > 0 else 'nothing at this size'}."


def _trust(result: PlanResult) -> list[str]:
    pilot, plan, name = result.pilot, _chosen(result), result.recommendation.solved_for
    if not pilot:
        return []
    size, low, high = sum(arm.pilot_n for arm in result.arms), *plan.range_of(name)
    figure = {"units": f"the {unit_noun(result)} needed", "power": "the power", "effect": "that effect"}[name]
    text = (
        f"A pilot of {count(size)} {unit_noun(result)} leaves {figure} anywhere from {_range(result, plan)}, and the "
        f"best split from {percent(pilot.p_treat_low, 0)} to {percent(pilot.p_treat_high, 0)} treated "
        f"({percent(pilot.confidence, 0)} confidence)."
    )
    if high is None or abs(high) > ROUGH_RANGE * abs(low or 0):
        text += " That is only a rough guide: plan for the worse end, or run a larger pilot."
    if max(arm.kurtosis or 0 for arm in result.arms) > HEAVY_TAILS:
        text += " A few large outcomes carry the variance, so the truth may well lie outside these ranges."
    return [text]


def _cautions(result: PlanResult) -> list[str]:
    cautions, plan, pilot = [], _chosen(result), result.pilot
    if pilot and result.asked.effect is None and result.recommendation.solved_for != "effect":
        cautions.append(
            "The effect is the pilot's own estimate, which is noisy, and too large on average among pilots that look "
            "promising. The ranges leave that out. Give --effect, the smallest effect that would matter."
        )
    if pilot and pilot.missing and unit_noun(result) == "units":
        cautions.append(
            f"These are units with an outcome. The pilot lost {percent(pilot.missing)}; at that rate, enrol "
            f"{count(plan.units / (1 - pilot.missing))}."
        )
    if result.asked.cost and result.asked.units:
        cautions.append("The two splits cost different amounts. Give --budget to compare them for the same money.")
    return cautions


def _plans(result: PlanResult) -> Table:
    costs, noun = bool(result.asked.cost), unit_noun(result).capitalize()
    rows = [
        [
            SPLITS[plan.split],
            percent(plan.p_treat),
            count(plan.units),
            *[number(plan.cost)] * costs,
            effect_figure(plan.effect),
            _power(plan.power, 1),
            *([_range(result, plan)] if result.pilot else []),
        ]
        for plan in result.plans
    ]
    headers = ["Split", "Treated", noun, *["Cost"] * costs, "Effect", "Power"]
    if result.pilot:
        solved = result.recommendation.solved_for
        headers.append(f"Range of {unit_noun(result) if solved == 'units' else solved}")
    caption = f"Power is the chance that a two-sided test at the {100 * result.asked.alpha:g}% level finds the effect."
    if any(plan.guard_widening > 1 for plan in result.plans):
        caption += " It allows for the wider interval that a small arm gets in the analysis."
    return Table("Plans", headers, rows, caption)


def _arms(result: PlanResult) -> Table:
    arms, pilot = result.arms, result.pilot
    columns: dict[str, list[str]] = {"Arm": [arm.arm for arm in arms]}
    if pilot:
        columns["Pilot size"] = [count(arm.pilot_n) for arm in arms]
        columns["Pilot mean"] = [number(arm.pilot_mean, arm.pilot_sd / arm.pilot_n**0.5) for arm in arms]
    if arms[0].rate is not None:
        columns["Planned rate"] = [_rate(arm.rate) for arm in arms]
    columns["Spread (sd)"] = [number(arm.sd, digits=3) for arm in arms]
    if arms[0].kurtosis:
        columns["Tails"] = [fixed(arm.kurtosis, 1) for arm in arms]
    caption = "Tails is the kurtosis, 3 for normal outcomes." if "Tails" in columns else ""
    return Table("What the plans assume", list(columns), list(map(list, zip(*columns.values(), strict=True))), caption)


def _method(result: PlanResult) -> list[str]:
    method = [
        "Power is that of Welch's two-sided test of a difference in means, for units that stand for a larger "
        "population. The Neyman split gives each arm a share in proportion to its spread, over the square root of its "
        "cost. It is advised when it saves 5% or more."
    ]
    if result.pilot:
        method.append(
            "The ranges come from a confidence interval for the pilot's spreads, which widens with its tails, or for "
            "its control rate. The Neyman split must still beat the equal one at both ends of its range."
        )
    return method


def _range(result: PlanResult, plan: PlanRow) -> Figure:
    name = result.recommendation.solved_for
    low, high = plan.range_of(name)
    return Figure(f"{_solved_figure(result, low)} {'up' if high is None else f'to {_solved_figure(result, high)}'}")


def effect_figure(value: float | None) -> Figure:
    text = number(value, digits=3)
    return Figure(text.rstrip("0").rstrip(".")) if "." in text and "e" not in text else text


def _power(value: float | None, decimals: int = 0) -> Figure:
    """No plan is certain, so none is rounded up to 100%."""
    return Figure("over 99%") if value and value > 0.994 else percent(value, decimals)


def _rate(value: float | None) -> Figure:
    return Figure(f"{effect_figure(100 * (value or 0))}%")


def charts(result: PlanResult) -> list[Chart]:
    treated, curves = result.arms[1].arm, result.curve
    lines = [
        Line(f"{SPLITS[plan.split]} split: {percent(plan.p_treat, 0)} to '{treated}'", row.units, row.power)
        for plan, row in zip(result.plans, curves, strict=True)
    ]
    if target := result.asked.power:
        ends = [curves[0].units[0], curves[0].units[-1]]
        lines.append(Line(f"Target: {percent(target, 0)}", ends, [target] * 2, yardstick=True))
    return [
        Curves(
            title=f"Chance of detecting an effect of {effect_figure(curves[0].effect)}",
            x_label=f"{unit_noun(result).capitalize()} in both arms together",
            y_label="Power",
            lines=lines,
            y_range=(0, 1.02),
            percent=True,
        )
    ]
