"""A simulation of two-arm designs: whether to adapt, and the figures behind that."""

from typing import TypeVar

from neyman_cli.reporting.chart import Chart, Curves, Intervals, Line, Point
from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.reporting.figures import count, fixed, level, number, percent
from neyman_cli.results.effect import DesignRow, EffectResult, PopulationRow, ProbabilityPath

FEW_RUNS = 200
HEAVY_TAILS = 30  # a kurtosis at which a handful of units carry the variance
HEADLINE = Table("Variance over a fair coin's", ["Design"], [], "Simulation errors are in brackets.")


def describe(result: EffectResult) -> Document:
    options = result.asked
    return Document(
        title="Which design estimates the effect best",
        finding=[_advice(result), *_cautions(result)],
        tables=[_population(result), *(_designs(result, units) for units in options.units)],
        method=[
            f"Each design was run {options.reps:,} times on the same units and the same random draws. "
            "The variance comes from each unit's conditional variance given the past, which is exact on average. "
            "Units saved are counted against a fair coin with a difference in means, for units that stand for a "
            "larger population. That is more cautious than the ratio to the coin, which holds the table fixed."
        ],
        conclusion=_conclusion(result),
    )


def headline(result: EffectResult) -> dict[str, Figure]:
    units = result.asked.units[-1]
    rows = (row for row in result.results if row.units == units)
    ratios = {
        f"{row.design}, {row.estimator}": Figure(f"{_ratio(row.vs_coin)} ({_ratio(row.vs_coin_se)})") for row in rows
    }
    return {"Units": count(units), **ratios}


def _advice(result: EffectResult) -> str:
    advice, treated = result.recommendation, result.arms[1].arm
    units, usual = advice.units, "a 50/50 split and a difference in means"
    best_split = f"{percent(advice.best_p, 0)} to '{treated}'"
    if advice.adapt:
        verdict = "Another fixed split" if str(advice.design).lower().startswith("bernoulli") else "Adapting"
        return (
            f"{verdict} pays here. The {advice.design} design with the {advice.estimator} estimator needs about "
            f"{count(advice.units_saved)} fewer units out of {units:,} ({percent(advice.saving, 0)}) "
            f"than {usual}, for the same precision. The best fixed split gives {best_split}."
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
    return (
        f"Adapting is not worth it here. Keep {usual}: even the best split, {best_split}, would save only "
        f"{fixed_saving} of the {units:,} units."
    )


def _conclusion(result: EffectResult) -> str:
    advice = result.recommendation
    if advice.adapt:
        saved = count(advice.units_saved)
        return f"Recommendation: use {advice.design} with {advice.estimator}; it saves about {saved} units."
    split = f"{percent(advice.best_p, 0)} treated" if advice.fixed_split_pays else "50/50"
    return f"Recommendation: adapting is not worth it; use a fixed split, {split}."


def _cautions(result: EffectResult) -> list[str]:
    cautions = [result.imputation] if result.imputation else []
    advice, last = result.recommendation, result.population[-1]
    if advice.adapt and advice.saving and advice.interval_saving and advice.interval_saving < 0.75 * advice.saving:
        gain = f"only {percent(advice.interval_saving, 0)} of the" if advice.interval_saving > 0 else "no"
        cautions.insert(
            0,
            "The estimate gains that much, but its interval is cautious about the smaller arm. If you size the trial "
            f"by the interval or by power, count on saving {gain} units.",
        )
    if not (last.s0 and last.s1):
        cautions.append("The outcomes of one arm never vary here. If it has rare events, these savings will not hold.")
    if max(last.kurtosis0 or 0, last.kurtosis1 or 0) > HEAVY_TAILS:
        cautions.append("A few large outcomes carry the variance, so another sample could favour another split.")
    if result.asked.reps < FEW_RUNS:
        cautions.append(f"Coverage and power are rough with {result.asked.reps} runs. Raise --reps to refine them.")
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
    return [
        row.design,
        row.estimator,
        _ratio(row.vs_coin),
        _ratio(row.vs_coin_se),
        _ratio(row.vs_oracle),
        number(row.ci_width, digits=3),
        percent(row.coverage),
        percent(row.power, 0),
    ]


def _ratio(value: float | None) -> str:
    return number(value, digits=2) if value and value >= 100 else fixed(value, 3)


YARDSTICKS = {"coin_t_var": "Coin", "oracle_t_var": "Oracle"}
SAME_AS_YARDSTICKS = ("bernoulli", "oracle")
CAPTION = "Lower is better. The coin splits 50/50; the oracle has the best fixed split."
MAX_BANDS = 2

Rows = TypeVar("Rows", DesignRow, PopulationRow, ProbabilityPath)


def charts(result: EffectResult) -> list[Chart]:
    estimators = result.asked.estimator
    variance = _variance_by_units if len(result.asked.units) > 1 else _variance_by_design
    return [variance(result, name) for name in estimators] + [_paths(result, name) for name in estimators]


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
