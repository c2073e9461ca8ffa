"""An analysis: the answer in plain words, then the figures behind it."""

from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.reporting.figures import ABSENT, count, interval, level, number, with_error
from neyman_cli.reporting.views.analyze_charts import charts as charts
from neyman_cli.reporting.views.analyze_words import finding, method, signed_percent
from neyman_cli.results.result import Result, Row

HEADLINE = Table("Effects", ["Contrast"], [], "Primary estimates, with standard errors in brackets.")


def describe(result: Result) -> Document:
    outcomes = list(dict.fromkeys(row["outcome"] for row in result["estimates"]))
    tables = [table for outcome in outcomes for table in _outcome_tables(result, outcome)]
    return Document(
        title=f"Effects on {outcomes[0]}" if len(outcomes) == 1 else f"Effects on {len(outcomes)} outcomes",
        finding=finding(result),
        tables=[table for table in (*tables, _dropped(result)) if table.rows],
        checks=result["checks"],
        method=method(result),
    )


def headline(result: Result) -> dict[str, Figure]:
    effects = {
        f"{row['outcome']}: '{row['arm']}' minus '{row['control']}'": with_error(row["estimate"], row["std_error"])
        for row in result.rows
        if row["primary"]
    }
    return {"Estimator": Figure(result["method"]["estimator"]), "Units": count(result["input"]["used"]), **effects}


def _outcome_tables(result: Result, outcome: str) -> list[Table]:
    def of(section: str) -> list[Row]:
        return [row for row in result[section] if row["outcome"] == outcome]

    primary = [row for row in of("estimates") if row["primary"]]
    return [
        _effects(result, primary),
        _others(result, outcome, of("estimates")),
        _arms(outcome, of("arms")),
        _lee_bounds(outcome, of("attrition"), {row["arm"]: row["std_error"] for row in primary}),
    ]


def _effects(result: Result, rows: list[Row]) -> Table:
    adjusted, has_lift = result["method"]["adjustment"], any(row["lift"] is not None for row in rows)
    headers = [
        "Arm",
        "Effect",
        "Std. error",
        f"{level(result.options['alpha'])} interval",
        "p",
        *["Adj. p"] * bool(adjusted),
    ]
    captions = [f"Each effect is the arm minus '{rows[0]['control']}'."]
    if has_lift:
        captions.append("Lift is the effect as a share of the control's mean.")
    if adjusted:
        captions.append(f"Adj. p allows for all {result['method']['contrasts']:,} comparisons (Bonferroni).")
    cells = [
        [
            row["arm"],
            *_figures(row),
            *[_p_value(row["p_adjusted"])] * bool(adjusted),
            *[signed_percent(row["lift"])] * has_lift,
        ]
        for row in rows
    ]
    title = f"Effects on {rows[0]['outcome']} ({rows[0]['estimator']})"
    return Table(title, headers + ["Lift"] * has_lift, cells, " ".join(captions))


def _others(result: Result, outcome: str, rows: list[Row]) -> Table:
    others, captions = [row for row in rows if not row["primary"]], []
    for row in others:
        if row.get("chebyshev_low") is not None:
            ends = interval(row["chebyshev_low"], row["chebyshev_high"], row["std_error"])
            captions.append(
                f"ht on '{row['arm']}' has the variance bound {number(row['variance_bound'])}, "
                f"and the Chebyshev interval {ends}."
            )
    return Table(
        f"Other estimators on {outcome}",
        ["Estimator", "Arm", "Effect", "Std. error", f"{level(result.options['alpha'])} interval", "p"],
        [[row["estimator"], row["arm"], *_figures(row)] for row in others],
        " ".join(captions[:3]),
    )


def _figures(row: Row) -> list[str]:
    error = row["std_error"]
    ends = Figure("no interval") if row["no_interval"] else interval(row["ci_low"], row["ci_high"], error)
    return [number(row["estimate"], error, sign=True), number(error, error), ends, _p_value(row["p_value"])]


def _p_value(value: float | None) -> Figure:
    return ABSENT if value is None else Figure("<0.001" if value < 0.001 else f"{value:.3f}")


def _arms(outcome: str, rows: list[Row]) -> Table:
    errors = [row["sd"] / row["n"] ** 0.5 for row in rows if row["sd"]]
    error = sorted(errors)[len(errors) // 2] if errors else None
    cells = [[row["arm"], count(row["n"]), number(row["mean"], error), number(row["sd"], error)] for row in rows]
    return Table(f"Arms, on {outcome}", ["Arm", "Units", "Plain mean", "SD"], cells)


def _lee_bounds(outcome: str, rows: list[Row], errors: dict[str, float | None]) -> Table:
    return Table(
        f"If the missing outcomes of {outcome} are the best or the worst",
        ["Arm", "Effect between"],
        [[row["arm"], interval(row["lee_low"], row["lee_high"], errors[row["arm"]])] for row in rows],
        "Lee bounds, for units that would have an outcome in either arm. They leave out sampling error, and ignore "
        "covariates.",
    )


def _dropped(result: Result) -> Table:
    read = result["input"]
    several = len({row["outcome"] for row in result["arms"]}) > 1
    cells = [
        [
            row["reason"] + (f" ({row['outcome']})" if several and row["outcome"] else ""),
            row["arm"] or "-",
            count(row["rows"]),
        ]
        for row in read["dropped"]
    ]
    return Table(f"Rows left out: {read['used']:,} of {read['rows']:,} were used", ["Reason", "Arm", "Rows"], cells)
