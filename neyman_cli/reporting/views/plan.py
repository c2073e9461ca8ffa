"""A plan: what the experiment needs or can do, under the equal and the Neyman split."""

from neyman_cli.core.errors import listing
from neyman_cli.reporting.chart import Chart, Curves, Line
from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.reporting.figures import count, fixed, number, percent
from neyman_cli.results.plan import PlanResult, PlanRow

SPLITS = {"equal": "Equal", "neyman": "Neyman", "given": "Your"}
ROUGH_RANGE = 2  # the high end over the low end
FEW_CLUSTERS = 20
HEADLINE = Table("Advised plans", ["Figure"], [])


def describe(result: PlanResult) -> Document:
    return Document(
        title="How large the experiment must be",
        finding=[_answer(result), _advice(result), *_allowances(result), *_trust(result), *_cautions(result)],
        tables=[_plans(result), _arms(result)],
        method=_method(result),
    )


def headline(result: PlanResult) -> dict[str, Figure]:
    plan = _chosen(result)
    return {
        **({"Clusters": count(plan.clusters)} if plan.clusters else {}),
        _noun(result).capitalize(): count(plan.units),
        "Treated": percent(plan.p_treat),
        "Effect": _effect(plan.effect),
        "Power": _power(plan.power, 1),
    }


def charts(result: PlanResult) -> list[Chart]:
    curves = result.curve
    lines = [
        Line(f"{SPLITS[plan.split]} split: {_share_words(result, plan)}", row.units, row.power)
        for plan, row in zip(result.plans, curves, strict=False)
    ]
    if target := result.asked.power:
        ends = [curves[0].units[0], curves[0].units[-1]]
        lines.append(Line(f"Target: {percent(target, 0)}", ends, [target] * 2, yardstick=True))
    return [
        Curves(
            title=f"Chance of detecting an effect of {_effect(curves[0].effect)}",
            x_label=f"{_noun(result).capitalize()} in all arms together",
            y_label="Power",
            lines=lines,
            y_range=(0, 1.02),
            percent=True,
        )
    ]


def _noun(result: PlanResult) -> str:
    """What `units` counts. In a plan saved by version 0.1 that may be clusters."""
    return "clusters" if result.asked.cluster and not result.plans[0].shares else "units"


def _chosen(result: PlanResult) -> PlanRow:
    return {row.split: row for row in result.plans}[result.recommendation.split]


def _share_words(result: PlanResult, plan: PlanRow) -> str:
    if len(result.arms) == 2:
        return f"{percent(plan.p_treat, 0)} to '{result.arms[1].arm}'"
    return f"{percent(1 - plan.p_treat, 0)} to '{result.arms[0].arm}'"


def _sizes(plan: PlanRow) -> list[int]:
    """Of each arm, in what gets assigned."""
    return plan.arm_clusters or plan.arm_units or [plan.control_units, plan.treated_units]


def _answer(result: PlanResult) -> str:
    plan, (control, treated, *_) = _chosen(result), result.arms
    size, sizes = f"{plan.units:,} {_noun(result)}", _sizes(plan)
    if plan.clusters:
        size = f"{plan.clusters:,} clusters ({size})"
    parts = [f"{each:,} in '{arm.arm}'" for each, arm in zip(sizes, result.arms, strict=False)]
    if len(sizes) > 2 and len(set(sizes[1:])) == 1:
        parts[1:] = [f"{sizes[1]:,} in each of the other {len(sizes) - 1} arms"]
    split = " and ".join(parts) if len(parts) == 2 else listing(parts, most=6)
    effect, power = str(_effect(plan.effect)), _power(plan.power)
    if control.rate is not None:
        effect += f" (a rate of {_rate(treated.rate)} against {_rate(control.rate)})"
    elif isinstance(result.asked.effect, str):
        effect += f" ({result.asked.effect} of the control's mean)"
    text = {
        "units": f"You need {size} to detect an effect of {effect} with {power} power: {split}.",
        "power": f"With {size}, the chance of detecting an effect of {effect} is {power}: {split}.",
        "effect": f"With {size}, the smallest effect that you can detect with {power} power is {effect}: {split}.",
    }[result.recommendation.solved_for]
    opposite = result.recommendation.opposite_effect
    return text + (f" In the other direction it is {_effect(opposite)}." if opposite else "")


def _advice(result: PlanResult) -> str:
    advice, (equal, neyman, *_) = result.recommendation, result.plans
    what = "cost" if result.asked.cost else _noun(result)
    saving = 1 - neyman.cost / equal.cost if advice.solved_for == "units" else advice.saving
    named = f"Neyman split, {_share_words(result, neyman)},"
    saves = f"{percent(saving, 0 if saving > 0.1 else 1)} of the {what}"
    if advice.split == "given":
        return "That is for your --split. The table sets it beside the equal and the Neyman split."
    if advice.split == "neyman":
        return f"That is the {named} which saves {saves} that an equal split needs for the same power."
    if advice.saving_is_worthwhile:
        return (
            f"Keep the equal split. The {named} would save {saves} if the pilot's spreads are right, "
            "but they differ no more than chance would make them."
        )
    if len(result.arms) == 2 and abs(neyman.p_treat - 0.5) < 0.025:
        return "The equal split is the best one here."
    return f"Keep the equal split: the {named} would save {f'only {saves}' if saving > 0 else 'nothing at this size'}."


def _allowances(result: PlanResult) -> list[str]:
    field, sentences = result.conditions, []
    if field.design_effect and field.cluster_size:
        unequal = (
            f" on average (sd {number(field.cluster_cv * field.cluster_size, digits=2)})" if field.cluster_cv else ""
        )
        sentences.append(
            f"Clusters have {_effect(field.cluster_size)} units{unequal} and a correlation (ICC) of "
            f"{fixed(field.icc, 3)}, which multiplies the variance by {fixed(field.design_effect)}."
        )
    if field.r2:
        sentences.append(f"Baseline columns take away {percent(field.r2, 0)} of the variance, if you adjust for them.")
    if field.take_up < 1:
        offered = _effect(_chosen(result).effect * field.take_up)
        sentences.append(
            f"The effect is on the {percent(field.take_up, 0)} who take the treatment, so the arms differ by {offered}."
        )
    if field.attrition:
        sentences.append(f"The sizes include the {percent(field.attrition, 0)} of units that will have no outcome.")
    if field.alpha_each and field.alpha_each < result.asked.alpha:
        sentences.append(
            f"Each arm's comparison with the control has at least that power, after allowing for testing "
            f"{len(result.arms) - 1} arms at once."
        )
    return [" ".join(sentences)] if sentences else []


def _trust(result: PlanResult) -> list[str]:
    pilot, plan, name = result.pilot, _chosen(result), result.recommendation.solved_for
    if not pilot:
        return []
    low, high = plan.range_of(name)
    size = f"{count(pilot.size or sum(arm.pilot_n for arm in result.arms))} "
    size += "clusters" if pilot.clustered else _noun(result)
    figure = {"units": f"the {_noun(result)} needed", "power": "the power", "effect": "that effect"}[name]
    text = f"A pilot of {size} leaves {figure} anywhere from {_range(result, plan)}"
    if pilot.p_treat_high - pilot.p_treat_low > 0.005:
        text += f", and the best split from {percent(pilot.p_treat_low, 0)} to {percent(pilot.p_treat_high, 0)} treated"
    text += f" ({percent(pilot.confidence, 0)} confidence)."
    if high is None or abs(high) > ROUGH_RANGE * abs(low or 0):
        text += " That is only a rough guide: plan for the worse end, or run a larger pilot."
    return [text]


def _cautions(result: PlanResult) -> list[str]:
    cautions, plan, pilot = [], _chosen(result), result.pilot
    if pilot and result.asked.effect is None and result.recommendation.solved_for != "effect":
        cautions.append(
            "The effect is the pilot's own estimate, which is noisy, and too large on average among pilots that look "
            "promising. The ranges leave that out. Give --effect, the smallest effect that would matter."
        )
    if pilot and pilot.missing and not result.conditions.attrition:
        cautions.append(
            f"These are units with an outcome, which {percent(pilot.missing)} of the pilot's lack. If the trial will "
            f"lose as many, add --attrition {pilot.missing:.2g}."
        )
    if plan.clusters and plan.clusters < FEW_CLUSTERS:
        cautions.append("With so few clusters the power is rough, and one odd cluster can decide the trial.")
    if result.asked.cost and result.asked.units:
        cautions.append("The splits cost different amounts. Give --budget to compare them for the same money.")
    return cautions


def _plans(result: PlanResult) -> Table:
    plans, solved = result.plans, result.recommendation.solved_for
    columns: dict[str, list[str]] = {"Split": [SPLITS[plan.split].replace("Your", "Yours") for plan in plans]}
    columns["Treated"] = [percent(plan.p_treat) for plan in plans]
    if plans[0].clusters:
        columns["Clusters"] = [count(plan.clusters) for plan in plans]
    columns[_noun(result).capitalize()] = [count(plan.units) for plan in plans]
    if result.asked.cost:
        columns["Cost"] = [number(plan.cost) for plan in plans]
    columns["Effect"] = [_effect(plan.effect) for plan in plans]
    columns["Power"] = [_power(plan.power, 1) for plan in plans]
    if result.pilot:
        columns[f"Range of {_noun(result) if solved == 'units' else solved}"] = [_range(result, plan) for plan in plans]
    caption = (
        f"The power is the chance that a two-sided test at the {100 * result.asked.alpha:g}% level finds the effect."
    )
    if any(plan.guard_widening != 1 for plan in plans):
        caption += " With small or skewed arms like these, a simulation of that test has corrected the formula."
    return _table("Plans", columns, caption)


def _arms(result: PlanResult) -> Table:
    arms, plan = result.arms, _chosen(result)
    columns: dict[str, list[str]] = {"Arm": [arm.arm for arm in arms]}
    if len(arms) > 2:
        columns["Clusters" if plan.clusters else "Units"] = list(map(count, _sizes(plan)))
    if result.pilot:
        columns["Pilot size"] = [count(arm.pilot_n) for arm in arms]
        columns["Pilot mean"] = [number(arm.pilot_mean, arm.pilot_sd / max(arm.pilot_n, 1) ** 0.5) for arm in arms]
    if arms[0].rate is not None:
        columns["Planned rate"] = [_rate(arm.rate) for arm in arms]
    columns["Spread left (sd)" if result.conditions.r2 else "Spread (sd)"] = [number(arm.sd, digits=3) for arm in arms]
    if arms[0].kurtosis:
        columns["Tails"] = [fixed(arm.kurtosis, 1) for arm in arms]
    caption = "Tails are given as the kurtosis, which is 3 for normal outcomes." if "Tails" in columns else ""
    return _table("What the plans assume", columns, caption)


def _table(title: str, columns: dict[str, list[str]], caption: str) -> Table:
    return Table(title, list(columns), list(map(list, zip(*columns.values(), strict=False))), caption)


def _method(result: PlanResult) -> list[str]:
    method = [
        "The power is that of the two-sided test that `analyze` runs, for units that stand for a larger population. "
        "The Neyman split gives each arm a share in proportion to its spread, over the square root of its cost, and "
        "the control that times the square root of the number of other arms. It is advised when it saves 5% or more."
    ]
    if result.pilot:
        method.append(
            "The ranges come from a confidence interval for the pilot's spreads, which widens with its tails, or for "
            "its control rate. A split rests on unequal spreads only where they differ by more than chance."
        )
    return method


def _range(result: PlanResult, plan: PlanRow) -> Figure:
    name = result.recommendation.solved_for
    figure, (low, high) = {"units": count, "power": _power, "effect": _effect}[name], plan.range_of(name)
    return Figure(f"{figure(low)} {'up' if high is None else f'to {figure(high)}'}")


def _effect(value: float | None) -> Figure:
    text = number(value, digits=3)
    return Figure(text.rstrip("0").rstrip(".")) if "." in text and "e" not in text else text


def _power(value: float | None, decimals: int = 0) -> Figure:
    """No plan is certain, so none is rounded up to 100%."""
    return Figure("over 99%") if value and value > 0.994 else percent(value, decimals)


def _rate(value: float | None) -> Figure:
    return Figure(f"{_effect(100 * (value or 0))}%")
