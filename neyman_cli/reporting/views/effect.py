"""A simulation of designs that estimate an effect: what saves units, and the figures behind that."""

from typing import TypeVar

from neyman_cli.core.errors import listing
from neyman_cli.reporting.chart import Chart, Curves, Intervals, Line, Point
from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.reporting.figures import count, fixed, level, number, percent
from neyman_cli.results.effect import HEAVY_TAILS, DesignRow, EffectResult, Lever, PopulationRow, ProbabilityPath

FEW_RUNS = 200
HEADLINE = Table("Variance over a fair coin's", ["Design"], [], "Simulation errors are in brackets.")
YARDSTICKS = {"coin_t_var": "Coin", "oracle_t_var": "Oracle"}
SAME_AS_YARDSTICKS = ("bernoulli", "oracle")
CAPTION = "Lower is better. The coin splits 50/50; the oracle has the best fixed split."
MAX_BANDS = 2
LEVERS = {
    "counts": "Draw exact counts",
    "blocks": "Draw within blocks",
    "adjusting": "Adjust for the covariates",
    "balancing": "Balance the draw on them",
    "waves": "Learn the split in waves",
    "split": "Split unequally",
    "adapting": "Learn the split unit by unit",
}

Rows = TypeVar("Rows", DesignRow, PopulationRow, ProbabilityPath)


def describe(result: EffectResult) -> Document:
    advice, sizes = result.recommendation, result.asked.units
    if result.waves:
        finding, conclusion = _roster_advice(result), _roster_conclusion(result)
        tables = [*_levers(result), *(_roster_designs(result, units) for units in sizes)]
        method = "The intervals are those that `analyze` prints for each design."
    else:
        finding, conclusion = [_two_arm_advice(result)], _two_arm_conclusion(result)
        tables = [_population(result), *(_designs(result, units) for units in sizes)]
        method = "The variance comes from each unit's conditional variance given the past, which is exact on average."
    return Document(
        title="Which design estimates the effect best",
        finding=[*finding, *_cautions(result)],
        tables=tables,
        method=[
            f"Each design was run {result.asked.reps:,} times on the same units. {method} Units saved are counted "
            "against a fair coin with a difference in means, for units that stand for a larger population. That is "
            "more cautious than the ratio to the coin, which holds the table fixed. A saving is counted only where "
            "the data show more than chance behind it."
        ],
        next_steps=[command for command in (advice.command, advice.analysis) if command],
        conclusion=conclusion,
    )


def headline(result: EffectResult) -> dict[str, Figure]:
    units, ratios = result.asked.units[-1], {}
    for row in (row for row in result.results if row.units == units):
        value, error = (row.vs_plain, row.vs_plain_se) if result.waves else (row.vs_coin, row.vs_coin_se)
        ratios[f"{row.design}, {row.estimator}"] = Figure(f"{_ratio(value)} ({_ratio(error)})")
    return {"Units": count(units), **ratios}


def _roster_advice(result: EffectResult) -> list[str]:
    advice, usual = result.recommendation, "a fair coin and a difference in means"
    saving = advice.interval_saving or 0.0
    size = f"{advice.units:,} units" + (f" in {result.clusters:,} clusters" if result.clusters else "")
    steps = [_lever_words(result, lever) for lever in advice.levers if lever.lever != "counts"]
    how = f"{', '.join(steps[:-1])} and {steps[-1]}" if len(steps) > 1 else "".join(steps)
    fewer: str = count(advice.units * (1 - saving))
    fewer += f" units in {count(result.clusters * (1 - saving))} clusters" if result.clusters else ""
    same = f"About {fewer} then give an interval as narrow as {size} do with {usual}."
    if not steps:
        first = f"With {size}, nothing that was tried saves many over {usual}."
        first += " Draw exact counts, which costs nothing." if advice.levers else ""
    elif saving >= 0:
        first = f"You can save {percent(saving, 0)} of the units: {how}. {same}"
    else:
        first = f"You need {percent(-saving, 0)} more units if you {how}. {same}"
    paragraphs = [first]
    if advice.not_shown:
        parts = " and the ".join("blocks" if part == "block" else part for part in advice.not_shown)
        paragraphs.append(
            f"The {parts} predict the outcome no better than chance would here, so no saving is counted on for them."
        )
    if (result.waves or 1) > 1 and not advice.adapt:
        reason = "saves too little" if advice.spreads_differ else "has nothing to find: the arms' spreads look alike"
        paragraphs.append(f"Learning the split in waves {reason}.")
    if advice.adapt and (advice.best_fixed_saving or 0) > saving + 0.05:
        paragraphs.append(
            f"If your next trial is like this one, fixing {percent(advice.best_p, 0)} treated from the start would "
            f"save {percent(advice.best_fixed_saving, 0)} in all. Leave out --batches for that advice."
        )
    return paragraphs


def _lever_words(result: EffectResult, lever: Lever) -> str:
    shares = result.recommendation.shares
    if lever.lever == "balancing" and all(each.lever != "adjusting" for each in result.recommendation.levers):
        return "balance the draw on the covariates"
    if lever.lever != "split" or not shares:
        return LEVERS[lever.lever].lower()
    parts = [f"{percent(share, 0)} to '{arm.arm}'" for share, arm in zip(shares, result.arms, strict=False)]
    if len(shares) > 2 and len(set(shares[1:])) == 1:
        return f"give {parts[0]} and {percent(shares[1], 0)} to each other arm"
    return f"give {listing(parts, most=6) if len(shares) > 2 else parts[1]}"


def _roster_conclusion(result: EffectResult) -> str:
    advice = result.recommendation
    design = "an unequal split" if advice.fixed_split_pays else advice.design
    saves = percent(advice.interval_saving, 0) if (advice.interval_saving or 0) > 0.005 else "none"
    return f"Recommendation: use {design} with {advice.estimator}; it saves {saves} of the units."


def _levers(result: EffectResult) -> list[Table]:
    advice = result.recommendation
    if len(advice.levers) < 2:
        return []
    rows = [
        [LEVERS[lever.lever], percent(lever.saving, 0), percent(lever.variance_saving, 0)] for lever in advice.levers
    ]
    totals = advice.interval_saving, sum(lever.variance_saving or 0.0 for lever in advice.levers)
    caption = (
        "Each lever adds to those above it. The first figure keeps the interval that `analyze` prints as narrow, and "
        "the second keeps the estimate as precise, give or take the simulation's error."
    )
    if advice.small_trial_loss >= 0.005:
        rows.append(["Lost in a smaller trial", percent(-advice.small_trial_loss, 0), ""])
        caption += " A smaller trial has fewer degrees of freedom, so the advice was simulated again at smaller sizes."
    headers = ["Lever", "For the interval", "For the estimate"]
    total: list[str] = ["Together", *(percent(each, 0) for each in totals)]
    return [Table("Units saved by each lever", headers, [*rows, total], caption, rule_before=len(rows))]


def _roster_designs(result: EffectResult, units: int) -> Table:
    caption = (
        "The estimator hajek is the difference in means, and lin adjusts it for the covariates. The design bernoulli "
        "tosses a coin, complete fixes the counts, and oracle and guarded draw as the row above them does, with the "
        "best fixed split and with one learnt in waves. Under 'vs plain' is the squared error over a fair coin's "
        f"with hajek, and under ± the simulation's error. The rest describes the {level(result.asked.alpha)} interval"
    )
    caption += ", averaged over the comparisons with the control." if len(result.arms) > 2 else "."
    rows = [
        [row.design, row.estimator, _ratio(row.vs_plain), _ratio(row.vs_plain_se), *_interval_cells(row)]
        for row in result.results
        if row.units == units
    ]
    waves = f" in {result.waves} waves" if (result.waves or 1) > 1 else ""
    headers = [
        "Design",
        "Estimator",
        "vs plain",
        "±",
        "Width",
        "Covers",
        "Power" if result.results[0].ate else "False alarms",
    ]
    return Table(f"Designs at {units:,} units{waves}", headers, rows, caption * (units == result.asked.units[-1]))


def _two_arm_advice(result: EffectResult) -> str:
    advice, treated = result.recommendation, result.arms[1].arm
    units, usual = advice.units, "a 50/50 split and a difference in means"
    best_split = f"{percent(advice.best_p, 0)} to '{treated}'"
    if advice.adapt:
        verdict = "Another fixed split" if str(advice.design).lower().startswith("bernoulli") else "Adapting"
        interval = percent(advice.interval_saving, 0) if (advice.interval_saving or 0) > 0 else "none"
        return (
            f"{verdict} pays here. The {advice.design} design with the {advice.estimator} estimator needs about "
            f"{count(advice.units_saved)} fewer units out of {units:,} ({percent(advice.saving, 0)}) than {usual}, "
            f"for the same precision. For as narrow an interval as `analyze` prints, it saves {interval} of them. "
            f"The best fixed split gives {best_split}."
        )
    if advice.best_fixed_saving is None:
        return f"Adapting is not worth it here: the outcomes do not vary within the arms. Keep {usual}."
    fixed_saving = percent(advice.best_fixed_saving, 0 if advice.best_fixed_saving > 0.1 else 1)
    if advice.fixed_split_pays:
        return (
            f"Adapting is not worth it with the designs tried: at {units:,} units none saves 5% of them over {usual} "
            "and keeps as good an interval. "
            f"A fixed split of {best_split} would save about {fixed_saving}, if your next trial is like this table."
        )
    if not advice.spreads_differ and advice.best_fixed_saving > 0.03:
        return (
            f"Adapting is not worth it here. Keep {usual}: the arms' spreads differ no more than chance would make "
            "them, so the gains in the table below may well not come back."
        )
    return (
        f"Adapting is not worth it here. Keep {usual}: even the best split, {best_split}, would save only "
        f"{fixed_saving} of the {units:,} units."
    )


def _two_arm_conclusion(result: EffectResult) -> str:
    advice = result.recommendation
    if advice.adapt:
        saved = count(advice.units_saved)
        return f"Recommendation: use {advice.design} with {advice.estimator}; it saves about {saved} units."
    split = f"{percent(advice.best_p, 0)} treated" if advice.fixed_split_pays else "50/50"
    return f"Recommendation: adapting is not worth it; use a fixed split, {split}."


def _cautions(result: EffectResult) -> list[str]:
    cautions, last = [result.imputation] if result.imputation else [], result.population[-1]
    if not all(last.sd or (last.s0, last.s1)):
        cautions.append("The outcomes of one arm never vary here. If it has rare events, these savings will not hold.")
    if max(each or 0 for each in last.kurtosis or (last.kurtosis0, last.kurtosis1)) > HEAVY_TAILS:
        cautions.append("A few large outcomes carry the variance, so another sample could favour another design.")
    if result.asked.reps < FEW_RUNS:
        cautions.append(f"Coverage and power are rough with {result.asked.reps} runs. Raise --reps to refine them.")
    if not result.waves and result.asked.outcome:
        cautions.append("Columns measured before treatment often save more than any split. Try them with --covariates.")
    return cautions


def _population(result: EffectResult) -> Table:
    units = result.asked.units[-1]
    control, treated = (arm.arm for arm in result.arms)
    rows = [
        [
            row.estimator,
            number(row.s0),
            number(row.s1),
            fixed(row.rho),
            percent(row.best_p, 0),
            fixed(row.kurtosis0, 1),
            fixed(row.kurtosis1, 1),
        ]
        for row in result.population
        if row.units == units
    ]
    effect = number(result.results[-1].ate)
    return Table(
        f"The table: {units:,} units, true effect {effect} ('{treated}' minus '{control}')",
        ["Estimator", "S0", "S1", "rho", "Best split", "Tails 0", "Tails 1"],
        rows,
        f"S0 and S1 are the spreads of '{control}' and '{treated}' (around zero for ht), and rho their correlation. "
        "Tails is the kurtosis, 3 for normal outcomes.",
    )


def _designs(result: EffectResult, units: int) -> Table:
    caption = (
        "vs coin and vs oracle compare the variance with that of a 50/50 and of the best fixed split under the same "
        f"estimator; lower is better, and ± is the simulation's error. "
        f"Width and Covers describe the {level(result.asked.alpha)} interval."
    )
    return Table(
        f"Designs at {units:,} units",
        ["Design", "Estimator", "vs coin", "±", "vs oracle", "Width", "Covers", "Power"],
        [_design_row(row) for row in result.results if row.units == units],
        caption if units == result.asked.units[-1] else "",
    )


def _design_row(row: DesignRow) -> list[str]:
    ratios = map(_ratio, (row.vs_coin, row.vs_coin_se, row.vs_oracle))
    return [row.design, row.estimator, *ratios, *_interval_cells(row)]


def _interval_cells(row: DesignRow) -> list[str]:
    return [number(row.ci_width, digits=3), percent(row.coverage), percent(row.power, 0)]


def _ratio(value: float | None) -> str:
    return number(value, digits=2) if value and value >= 100 else fixed(value, 3)


def charts(result: EffectResult) -> list[Chart]:
    estimators = result.asked.estimator
    if result.waves:
        return [_against_plain(result)]
    variance = _variance_by_units if len(result.asked.units) > 1 else _variance_by_design
    return [variance(result, name) for name in estimators] + [_paths(result, name) for name in estimators]


def _against_plain(result: EffectResult) -> Chart:
    title, label = "Squared error of the estimated effect", "Over that of a fair coin with a difference in means"
    rows: dict[str, list[DesignRow]] = {}
    for row in result.results:
        rows.setdefault(f"{row.design}, {row.estimator}", []).append(row)
    if len(result.asked.units) > 1:
        lines = [Line(name, [row.units for row in each], [row.vs_plain for row in each]) for name, each in rows.items()]
        return Curves(title=title, caption="Lower is better.", x_label="Units", y_label="Over a coin's", lines=lines)
    return Intervals(
        title=f"{title} at {result.asked.units[0]:,} units",
        caption="Lower is better. Bars span two simulation errors each way.",
        x_label=label,
        points=[Point.around(name, row.vs_plain or 0.0, row.vs_plain_se or 0.0) for name, (row, *_) in rows.items()],
        marks={"Coin": 1.0},
    )


def _variance_by_units(result: EffectResult, estimator: str) -> Chart:
    units, rows = result.asked.units, _of(result.results, estimator)
    lines = [
        Line(design, units, [row.t_var for row in rows if row.design == design])
        for design in result.asked.design
        if design not in SAME_AS_YARDSTICKS
    ]
    lines += [
        Line(label, units, [getattr(row, key) for row in _of(result.population, estimator)], yardstick=True)
        for key, label in YARDSTICKS.items()
    ]
    return Curves(
        title=f"Variance of the estimated effect ({estimator})",
        caption=CAPTION,
        x_label="Units",
        y_label="Variance \N{MULTIPLICATION SIGN} units",
        lines=lines,
    )


def _variance_by_design(result: EffectResult, estimator: str) -> Chart:
    (population,) = _of(result.population, estimator)
    return Intervals(
        title=f"Variance of the estimated effect at {population.units:,} units ({estimator})",
        caption=f"{CAPTION} Bars span two simulation errors each way.",
        x_label="Variance \N{MULTIPLICATION SIGN} units",
        points=[Point.around(row.design, row.t_var, row.t_var_se) for row in _of(result.results, estimator)],
        marks={label: getattr(population, key) for key, label in YARDSTICKS.items()},
    )


def _paths(result: EffectResult, estimator: str) -> Chart:
    paths = [path for path in _of(result.paths, estimator) if path.design not in SAME_AS_YARDSTICKS]
    banded = len(paths) <= MAX_BANDS
    lines = [Line(path.design, path.unit, path.mean, *(_band(path) if banded else ())) for path in paths]
    last = _of(result.population, estimator)[-1]
    return Curves(
        title=f"Probability of arm '{result.arms[1].arm}' over time ({estimator})",
        caption="The mean over runs" + (", with one standard deviation each way." if banded else "."),
        x_label="Unit",
        y_label="Probability",
        lines=[*lines, Line("Best fixed split", [1, last.units], [last.best_p] * 2, yardstick=True)],
        y_range=(0, 1),
        percent=True,
    )


def _band(path: ProbabilityPath) -> list[list[float]]:
    return [[mean + sign * sd for mean, sd in zip(path.mean, path.sd, strict=True)] for sign in (-1, 1)]


def _of(rows: list[Rows], estimator: str) -> list[Rows]:
    return [row for row in rows if row.estimator == estimator]
