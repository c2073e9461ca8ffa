"""The next batch's split, with the beliefs behind it."""

from neyman_cli.reporting.chart import Bars, Chart, Intervals, Point
from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.reporting.figures import count, number, percent
from neyman_cli.results.allocate import Advice, AllocateResult, AllocationRow

NAMED_ARMS = 4
HEADLINE = Table("Shares of the next batch", ["Arm"], [])
BELIEFS = {
    "given": "Beliefs are the given normal prior, updated with any outcomes.",
    "learned": "Beliefs come from comparisons within each batch, so a shift shared by all arms changes nothing. Means "
    "are shrunk towards each other by as much as luck explains their spread. The split is planned on wider beliefs, so "
    "that no arm is written off early.",
    "none": "With no comparison to go by, the batch is split equally.",
}


def describe(result: AllocateResult) -> Document:
    rows, state, options = result.allocation, result.state, result.asked
    sizes = state.batch_sizes
    left = "the last batch" if len(sizes) == 1 else f"{len(sizes):,} batches and {sum(sizes):,} units to go"
    finding = [f"Of the next {sizes[0]:,} units, {_split(rows)} ({options.policy}, with {left})."]
    if state.beliefs != "none":
        leader = max(rows, key=lambda row: row.p_best)
        best = "the lowest mean" if options.minimize else "the highest mean"
        finding.append(f"'{leader.arm}' is likeliest to have {best}, with probability {_chance(leader.p_best)}.")
    if idle := sum(not row.units for row in rows):
        arms = "1 arm gets" if idle == 1 else f"{idle:,} arms get"
        finding.append(f"{arms} no units in this batch. A --floor keeps every arm running.")
    return Document(
        title="The next batch",
        finding=finding,
        tables=[_table(rows)],
        method=[f"{BELIEFS[state.beliefs]} Probabilities come from quadrature, and the seed only breaks ties."],
        conclusion=advice_sentence(result.advice) if result.advice.leader else "",
    )


def advice_sentence(advice: Advice) -> str:
    if advice.expected_loss is None or advice.value_of_rest is None:
        return "Go on: there is nothing to go by yet."
    loss, value = (number(figure, digits=2) for figure in (advice.expected_loss, advice.value_of_rest))
    picking = f"Picking '{advice.leader}' now is expected to fall short of the best arm by {loss} per unit"
    if advice.reason == "unlinked":
        return "Go on. Some arms have never been compared with the others, so the ranking may be wrong."
    if advice.reason == "open":
        return f"Go on. {picking}, and the remaining batches should take {value} off that."
    if advice.reason == "unconfirmed":
        return (
            f"Go on. More units would hardly improve on '{advice.leader}', but its lead over the control is not yet "
            "clear enough to stop early."
        )
    if not advice.expected_loss:
        return f"You can stop. Picking '{advice.leader}' now is expected to lose nothing."
    return f"You can stop. {picking}, and the remaining batches would take only {value} off that."


def headline(result: AllocateResult) -> dict[str, Figure]:
    return {row.arm: percent(row.share) for row in result.allocation}


def _split(rows: list[AllocationRow]) -> str:
    served = sorted((row for row in rows if row.units), key=lambda row: -row.units)
    if len(served) > 2 and served[0].units - served[-1].units <= 1:
        about = "" if served[0].units == served[-1].units else "about "
        return f"send {about}{served[0].units:,} to each of {len(served):,} arms"
    named = served if len(served) <= NAMED_ARMS + 1 else served[:NAMED_ARMS]
    parts = [f"{row.units:,} to '{row.arm}'" for row in named]
    if rest := served[len(named) :]:
        parts.append(f"{sum(row.units for row in rest):,} to {len(rest):,} other arms")
    return "send " + " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _chance(probability: float) -> str:
    return "over 99%" if probability > 0.99 else percent(probability, 0)


def _table(rows: list[AllocationRow]) -> Table:
    top_k = rows[0].p_top_k is not None
    error = min((row.sd for row in rows if row.sd), default=None)
    cells = [
        [
            row.arm,
            percent(row.share),
            count(row.units),
            count(row.n),
            number(row.mean, error),
            number(row.sd, error),
            percent(row.p_best),
            *([percent(row.p_top_k)] if top_k else []),
        ]
        for row in rows
    ]
    headers = ["Arm", "Share", "Units", "Seen", "Mean", "Sd", "P(best)", *(["P(top k)"] if top_k else [])]
    return Table("Allocation", headers, cells, "Mean and sd describe the belief about each arm's true mean.")


def charts(result: AllocateResult) -> list[Chart]:
    split = Bars(
        title=f"The next {result.state.batch_sizes[0]:,} units, under {result.asked.policy}",
        x_label="Share of the batch",
        points=[Point(row.arm, row.share) for row in result.allocation],
        percent=True,
    )
    if result.state.beliefs == "none":
        return [split]
    beliefs = Intervals(
        title="Beliefs about each arm",
        caption="Bars span two standard deviations each way. Means are shrunk towards each other.",
        x_label=f"Mean {(result.asked.outcome or ['outcome'])[0]}",
        points=[Point.around(row.arm, row.mean or 0, row.sd or 0) for row in result.allocation],
    )
    return [split, beliefs]
