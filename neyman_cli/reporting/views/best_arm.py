"""A simulation of batch policies: which one finds the best arm, and whether adapting is worth it."""

from neyman_cli.reporting.chart import Chart, Curves, Intervals, Line, Point, Shares
from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.reporting.figures import count, number, percent
from neyman_cli.results.best_arm import LADDER, BestArmResult, PolicyChoice, PolicyRow, SimulatedSetting

FEW_RUNS = 500
HEADLINE = Table("Regret as a share of uniform's", ["Policy"], [], "± is one standard error.")


def describe(result: BestArmResult) -> Document:
    setting, reps = result.setting, result.asked.reps
    sizes = setting.batch_sizes
    scope = f"Each of {reps:,} runs had {len(result.arms):,} arms and {units_in_batches(sizes)}. {setting.truth}"
    if reps < FEW_RUNS:
        scope += " Raise --reps to tell close policies apart."
    prior = "started from the given prior" if setting.beliefs == "given" else "learned the prior and the noise"
    return Document(
        title="Which policy finds the best arm",
        finding=[_advice(result), scope],
        tables=[policy_table(result.results, setting), *([_needs_table(result)] if len(result.results) > 1 else [])],
        method=[
            f"Policies saw only the outcomes so far, and {prior}. All met the same true means and random draws, so "
            "their ratios have paired errors. After the last batch each run picked by the posterior mean. A policy is "
            "recommended if it beats equal shares by two standard errors, and by enough to matter."
        ],
        conclusion=_conclusion(result.recommendation),
    )


def headline(result: BestArmResult) -> dict[str, Figure]:
    return {row.policy: _ratio(row) for row in result.results}


def units_in_batches(sizes: list[int]) -> str:
    return f"{sum(sizes):,} units in {len(sizes):,} batch{'es' if len(sizes) > 1 else ''}"


def policy_table(rows: list[PolicyRow], setting: SimulatedSetting) -> Table:
    picks = setting.picks
    error = max(row.simple_regret_se for row in rows)
    cost_error = max(row.cumulative_regret_se for row in rows)
    cells = [
        [
            row.policy,
            number(row.simple_regret, error),
            _ratio(row),
            percent(row.p_best),
            percent(row.p_confirmed),
            number(row.cumulative_regret, cost_error),
            number(row.mixed_regret, error),
        ]
        for row in rows
    ]
    shortfall = "the pick's true mean falls short of the best"
    if picks > 1:
        shortfall = f"the {picks} picks' true means fall short of the {picks} best"
    caption = (
        f"Regret: how far {shortfall}, on average; ± is one standard error. Trial cost: the total outcome lost during "
        "the experiment by not giving every unit the best arm."
    )
    if setting.compared_with is not None:
        caption += f" Confirmed: the pick is right, and `analyze` shows that it beats '{setting.compared_with}'."
    if rows[0].mixed_regret is not None:
        caption += " Mixed: the regret plus the weight times the trial cost per unit."
    headers = ["Policy", "Regret", "Vs uniform", "Finds best", "Confirmed", "Trial cost", "Mixed"]
    return Table("Policies", headers, cells, caption).without_blank_columns()


def _needs_table(result: BestArmResult) -> Table:
    (uniform, *rows), units = result.results, sum(result.setting.batch_sizes)

    def needed(found: int | None, gain: float) -> Figure:
        if found is not None or not gain:
            return count(found)
        return Figure(f"over {count(LADDER[-1] * units)}" if gain > 0 else f"under {count(LADDER[0] * units)}")

    cells = [
        [
            row.policy,
            needed(row.uniform_units, uniform.simple_regret - row.simple_regret),
            needed(row.uniform_units_confirmed, (row.p_confirmed or 0) - (uniform.p_confirmed or 0)),
        ]
        for row in rows
    ]
    title = f"Units that equal shares need to match each policy's {units:,}"
    return Table(title, ["Policy", "Regret", "Confirmed"], cells).without_blank_columns()


def _ratio(row: PolicyRow) -> Figure:
    if not row.vs_uniform_se:
        return percent(row.vs_uniform, 0)
    return Figure(f"{percent(row.vs_uniform)} ± {100 * row.vs_uniform_se:.1f}")


def _advice(result: BestArmResult) -> str:
    advice, rows, picks = result.recommendation, result.results, result.setting.picks
    uniform, chosen = rows[0], next(row for row in rows if row.policy == advice.policy)
    best = "the best arm" if picks == 1 else f"all of the {picks} best arms"
    if len(rows) == 1:
        return f"Equal shares find {best} in {percent(uniform.p_best, 0)} of runs. Add a --policy to compare."
    equal = f"Equal shares find {best} in {percent(uniform.p_best, 0)} of runs"
    if advice.reason == "alike":
        return f"The file does not show that its arms differ, so it gives no reason to adapt. {equal}."
    if not advice.adapt:
        nothing = "no policy gains enough to matter" if uniform.simple_regret else "that leaves nothing to gain"
        return f"{equal}, and {nothing}."
    finds = _against(chosen.p_best, uniform.p_best, f"of runs find {best}")
    text = f"Adapting pays here. With {chosen.policy}, {finds} with equal shares."
    if result.asked.control and chosen.p_confirmed is not None and uniform.p_confirmed is not None:
        shown = f"of runs find {best} and show that it beats '{result.asked.control}'"
        confirms = _against(chosen.p_confirmed, uniform.p_confirmed, shown)
        text = f"Adapting pays here. With {chosen.policy}, {confirms} with equal shares. In all, {finds}."
    if chosen.mixed_regret is not None and uniform.mixed_regret:
        text += f" It cuts the mixed regret by {percent(1 - chosen.mixed_regret / uniform.mixed_regret, 0)}."
    elif chosen.vs_uniform is not None and chosen.vs_uniform < 0.99:
        text += f" It cuts the regret of a wrong pick by {percent(1 - chosen.vs_uniform, 0)}."
    if level := advice.level_with:
        text += f" {count(result.asked.reps)} runs cannot tell it from {', '.join(level)}."
    return text


def _against(own: float, uniform: float, what: str) -> str:
    decimals = 1 if max(own, uniform) > 0.97 else 0
    return f"{percent(own, decimals)} {what}, against {percent(uniform, decimals)}"


def _conclusion(advice: PolicyChoice) -> str:
    if advice.adapt:
        return f"Recommendation: split each batch with {advice.policy}."
    if advice.reason == "alike":
        return "Recommendation: keep equal shares. If you expect the arms to differ, simulate from --beliefs alone."
    return "Recommendation: keep equal shares; adapting showed no clear gain."


def charts(result: BestArmResult) -> list[Chart]:
    regret = f"Regret, in {(result.asked.outcome or ['outcome'])[0]}"
    names = [row.policy for row in result.results]
    batches = {name: [row for row in result.by_batch if row.policy == name] for name in names}
    advice, setting = result.recommendation, result.setting
    shown = advice.policy if advice.adapt else names[-1]
    confirmed = Intervals(
        title=f"Runs that find the best arm and show that it beats '{result.asked.control}'",
        caption="Bars span two simulation errors each way.",
        x_label="Share of runs",
        points=[Point.around(row.policy, row.p_confirmed or 0, row.p_confirmed_se or 0) for row in result.results],
        percent=True,
    )
    return [
        *([confirmed] if result.asked.control and setting.compared_with else []),
        Intervals(
            title="Regret of the final pick, by policy",
            caption="How far the pick falls short of the best arm. Bars span two simulation errors each way.",
            x_label=regret,
            points=[Point.around(row.policy, row.simple_regret, row.simple_regret_se) for row in result.results],
            marks={"No regret": 0},
        ),
        Curves(
            title="Regret of the pick after each batch",
            x_label="Batch",
            y_label=regret,
            lines=[
                Line(name, [row.batch for row in rows], [row.simple_regret for row in rows], yardstick=not index)
                for index, (name, rows) in enumerate(batches.items())
            ],
        ),
        Shares(
            title=f"Share of each batch under {shown}",
            caption="The mean over runs." + " Rank 1 is each run's best arm." * setting.arms_by_rank,
            x_label="Batch",
            arms=[row.arm for row in result.arms],
            times=[str(row.batch) for row in batches[shown]],
            shares=list(zip(*(row.shares for row in batches[shown]), strict=True)),
        ),
    ]
