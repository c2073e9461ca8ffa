"""The balance table, for reading and for a paper."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from neyman_cli.core.errors import NeymanError
from neyman_cli.reporting.chart import Chart, Intervals, Point
from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.reporting.figures import count, fixed, number, p_value, percent
from neyman_cli.results.balance import ArmSize, BalanceResult, BalanceRow

WARN_LEVEL, FAIL_LEVEL = 0.05, 0.001
MOST_PLOTTED = 60
BLANK = Figure("")


def describe(result: BalanceResult) -> Document:
    finding = [_verdict(result), *largest_gap(result.balance, result.titles)]
    return Document(
        title="Balance at baseline",
        finding=finding,
        tables=[sizes_table(result.arms), gaps_table(result.balance, result.titles, result.control, result.strata)],
        method=[_method(result)],
    )


def charts(result: BalanceResult) -> list[Chart]:
    several = len(result.arms) > 2
    rows = sorted(result.balance, key=_size, reverse=True)[:MOST_PLOTTED]
    points = [Point(_label(row, result.titles) + f", {row.arm}" * several, row.standardized_difference) for row in rows]
    title = f"Differences from '{result.control}' at baseline"
    marks = {"no difference": 0.0, "a tenth below": -0.1, "a tenth above": 0.1}
    return [Intervals(title=title, x_label="Standard deviations", points=points, marks=marks)]


def journal(results: Mapping[str, BalanceResult]) -> Table:
    """Each arm's mean with its sd beneath, then each difference with its p-value beneath."""
    if len(results) > 1:
        raise NeymanError("--layout journal takes one balance table at a time.")
    (result,) = results.values()
    arms = [arm for arm in result.arms if arm.n or arm.arm == result.control]
    treated, rows = [arm.arm for arm in arms[1:]], []
    for label, group in groupby(result.balance, lambda row: _label(row, result.titles)):
        own = list(group)
        means, sds = [own[0].control_mean, *(row.mean for row in own)], [own[0].control_sd, *(row.sd for row in own)]
        step = _step(own[0])
        rows.append([label, *(number(each, step) for each in [*means, *(row.difference for row in own)])])
        below = [f"({number(sd, step)})" for sd in sds] + [f"[{p_value(row.p_value)}]" for row in own]
        rows.append(["", *map(Figure, below)])
    spare = [BLANK] * len(treated)
    foot = [["N", *(count(arm.n) for arm in arms), *spare]]
    foot += [["Clusters", *(count(arm.clusters) for arm in arms), *spare]] * (arms[0].clusters is not None)
    foot.append(["Joint test, p", *[BLANK] * 2 * len(treated), p_value(result.joint.p_value)])
    titles = [*(arm.arm for arm in arms), *(f"({place}) - (1)" for place in range(2, len(arms) + 1))]
    headers = [f"({place}) {title}" if place <= len(arms) else title for place, title in enumerate(titles, start=1)]
    within = " Differences are within strata." * bool(result.strata)
    caption = f"Means, with standard deviations in parentheses and p-values in brackets.{within} {_method(result)}"
    return Table("Balance at baseline", ["", *headers], [*rows, *foot], caption, rule_before=len(rows))


def sizes_table(arms: Sequence[ArmSize]) -> Table:
    rows = [[arm.arm, count(arm.n), count(arm.clusters), percent(arm.share)] for arm in arms]
    return Table("Arms", ["Arm", "Units", "Clusters", "Probability"], rows).without_blank_columns()


def gaps_table(rows: Sequence[BalanceRow], titles: Mapping[str, str], control: str, strata: int | None) -> Table:
    cells = [
        [
            _label(row, titles),
            row.arm,
            *(number(each, _step(row)) for each in (row.mean, row.control_mean, row.difference)),
            fixed(row.standardized_difference),
            p_value(row.p_value),
        ]
        for row in rows
    ]
    within = "Differences are taken within strata, so they need not equal the gap between the means. " * bool(strata)
    return Table(
        f"Each arm beside '{control}'",
        ["Column", "Arm", "Mean", "Control", "Difference", "In sds", "p"],
        cells,
        f"{within}For a text value or a blank, the mean is its share of the rows.",
    ).without_blank_columns()


def largest_gap(rows: Sequence[BalanceRow], titles: Mapping[str, str]) -> list[str]:
    """One sentence, or none."""
    row = max(rows, key=_size, default=None)
    if row is None or row.standardized_difference is None:
        return []
    size = fixed(_size(row))
    return [f"The largest difference is {size} standard deviations, in {_label(row, titles)} for '{row.arm}'."]


def _verdict(result: BalanceResult) -> str:
    p = result.joint.p_value
    if p is None:
        return "No joint test is possible: there are too few units for these columns, or the columns do not vary."
    figure = f"joint test, p {p_value(p).replace('<', '< ') if p < 0.001 else f'= {p_value(p)}'}"
    if p < FAIL_LEVEL:
        return (
            f"The arms differ far more than chance would explain ({figure}). Check that the blocks and clusters are "
            "named, that no rows were lost, and that every column was measured before treatment."
        )
    if p < WARN_LEVEL:
        return f"The arms differ more than in most draws ({figure}). Adjust for these columns with --covariates."
    return f"The arms differ no more than chance would explain ({figure})."


def _method(result: BalanceResult) -> str:
    if result.joint.method == "redrawn":
        return f"The p-values compare the differences with those of {result.joint.draws:,} fresh balanced draws."
    unit = "units" if result.arms[0].clusters is None else "clusters"
    within = f" within {result.strata:,} strata" if result.strata else ""
    many = " The joint test takes the smallest, times their number." * (result.joint.method == "bonferroni")
    return f"The p-values allow for {unit} being assigned at random{within}.{many}"


def _label(row: BalanceRow, titles: Mapping[str, str]) -> str:
    title = titles.get(row.covariate, row.covariate)
    return title if row.level is None else f"{title}: {row.level}"


def _size(row: BalanceRow) -> float:
    return abs(row.standardized_difference or 0.0)


def _step(row: BalanceRow) -> float | None:
    """Digits down to about a hundredth of the spread."""
    return (row.control_sd or row.sd or 0) / 10 or None
