"""A simulation of batch policies: which one finds the best arm, and whether adapting is worth it."""

from neyman_cli.reporting.chart import Chart, Curves, Intervals, Line, Point, Shares
from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.reporting.figures import count, number, percent
from neyman_cli.results.best_arm import BestArmResult, PolicyChoice, PolicyRow

FEW_RUNS = 500
HEADLINE = Table("Regret as a share of uniform's", ["Policy"], [], "± is one standard error.")


def describe(result: BestArmResult) -> Document:
    setting, reps = result.setting, result.asked.reps
    sizes = setting.batch_sizes
    scope = f"Each of {reps:,} runs had {len(result.arms):,} arms and {units_in_batches(sizes)}. {setting.truth}"
    if not setting.arms_by_rank:
        scope += " Chance makes those means look further apart than they are, so a new trial may be harder."
    if reps < FEW_RUNS:
        scope += " Raise --reps to tell close policies apart."
    prior = "started from the given prior" if setting.beliefs == "given" else "learned the prior and the noise"
    return Document(
        title="Which policy finds the best arm",
        finding=[_advice(result), scope],
        tables=[policy_table(result.results, setting.picks)],
        method=[
            f"Policies saw only the outcomes so far, and {prior}. All met the same true means and random draws, so "
            "their ratios have paired errors. After the last batch each run picked by the posterior mean. A policy is "
            "recommended if it beats equal shares by two paired standard errors and by 5% of their regret."
        ],
        conclusion=_conclusion(result.recommendation),
    )


def headline(result: BestArmResult) -> dict[str, Figure]:
    return {row.policy: _ratio(row) for row in result.results}


def units_in_batches(sizes: list[int]) -> str:
    return f"{sum(sizes):,} units in {len(sizes):,} batch{'es' if len(sizes) > 1 else ''}"


def policy_table(rows: list[PolicyRow], picks: int) -> Table:
    mixed = rows[0].mixed_regret is not None
    error = max(row.simple_regret_se for row in rows)
    cost_error = max(row.cumulative_regret_se for row in rows)
    cells = [
        [
            row.policy,
            number(row.simple_regret, error),
            _ratio(row),
            percent(row.p_best),
            number(row.cumulative_regret, cost_error),
            *([number(row.mixed_regret, error)] if mixed else []),
        ]
        for row in rows
    ]
    shortfall = "the pick's true mean falls short of the best"
    if picks > 1:
        shortfall = f"the {picks} picks' true means fall short of the {picks} best"
    caption = (
        f"Regret is how far {shortfall}, on average; ± is one standard error. Trial cost is the total outcome lost "
        "during the experiment by not giving every unit the best arm."
    )
    if mixed:
        caption += " Mixed is the regret plus the weight times the trial cost per unit."
    headers = ["Policy", "Regret", "Vs uniform", "Finds best", "Trial cost", *(["Mixed"] if mixed else [])]
    return Table("Policies", headers, cells, caption)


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
    if not advice.adapt:
        reason = "none of the policies tried does clearly better"
        if not uniform.simple_regret:
            reason = "that leaves nothing to gain"
        return f"Equal shares find {best} in {percent(uniform.p_best, 0)} of runs, and {reason}."
    if chosen.mixed_regret is not None and uniform.mixed_regret:
        cut = f"the mixed regret by {percent(1 - chosen.mixed_regret / uniform.mixed_regret, 0)}"
    else:
        cut = f"the regret of a wrong pick by {percent(1 - chosen.simple_regret / uniform.simple_regret, 0)}"
    decimals = 1 if max(chosen.p_best, uniform.p_best) > 0.97 else 0
    text = (
        f"Adapting pays here. With {chosen.policy}, {percent(chosen.p_best, decimals)} of runs find {best}, "
        f"against {percent(uniform.p_best, decimals)} with equal shares, and it cuts {cut}."
    )
    if level := advice.level_with:
        text += f" {count(result.asked.reps)} runs cannot tell it from {', '.join(level)}."
    return text


def _conclusion(advice: PolicyChoice) -> str:
    if advice.adapt:
        return f"Recommendation: split each batch with {advice.policy}."
    return "Recommendation: keep equal shares; adapting showed no clear gain."


def charts(result: BestArmResult) -> list[Chart]:
    regret = f"Regret, in {(result.asked.outcome or ['outcome'])[0]}"
    names = [row.policy for row in result.results]
    batches = {name: [row for row in result.by_batch if row.policy == name] for name in names}
    advice, setting = result.recommendation, result.setting
    shown = advice.policy if advice.adapt else names[-1]
    return [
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
