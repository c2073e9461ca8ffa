"""An analysis: the answer in plain words, then the figures behind it."""

from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.reporting.figures import ABSENT, count, interval, level, number, with_error
from neyman_cli.reporting.views.analyze_charts import charts as charts
from neyman_cli.reporting.views.analyze_words import finding, method, signed_percent
from neyman_cli.results.analyze import AnalyzeResult, ArmOutcome, EffectRow, LeeBounds

HEADLINE = Table("Effects", ["Contrast"], [], "Primary estimates, with standard errors in brackets.")


def describe(result: AnalyzeResult) -> Document:
    outcomes = list(dict.fromkeys(row.outcome for row in result.estimates))
    tables = [table for outcome in outcomes for table in _outcome_tables(result, outcome)]
    return Document(
        title=f"Effects on {outcomes[0]}" if len(outcomes) == 1 else f"Effects on {len(outcomes)} outcomes",
        finding=finding(result),
        tables=[table for table in (*tables, _dropped(result)) if table.rows],
        checks=result.checks,
        method=method(result),
    )


def headline(result: AnalyzeResult) -> dict[str, Figure]:
    effects = {
        f"{row.outcome}: '{row.arm}' minus '{row.control}'": with_error(row.estimate, row.std_error)
        for row in result.estimates
        if row.primary
    }
    return {"Estimator": Figure(result.method.estimator), "Units": count(result.input.used), **effects}


def _outcome_tables(result: AnalyzeResult, outcome: str) -> list[Table]:
    rows = [row for row in result.estimates if row.outcome == outcome]
    primary = [row for row in rows if row.primary]
    return [
        _effects(result, primary),
        _others(result, outcome, rows),
        _arms(outcome, [row for row in result.arms if row.outcome == outcome]),
        _lee_bounds(
            outcome,
            [row for row in result.attrition if row.outcome == outcome],
            {row.arm: row.std_error for row in primary},
        ),
    ]


def _effects(result: AnalyzeResult, rows: list[EffectRow]) -> Table:
    adjusted, has_lift = result.method.adjustment, any(row.lift is not None for row in rows)
    headers = [
        "Arm",
        "Effect",
        "Std. error",
        f"{level(result.asked.alpha)} interval",
        "p",
        *["Adj. p"] * bool(adjusted),
    ]
    captions = [f"Each effect is the arm minus '{rows[0].control}'."]
    if has_lift:
        captions.append("Lift is the effect as a share of the control's mean.")
    if adjusted:
        captions.append(f"Adj. p allows for all {result.method.contrasts:,} comparisons (Bonferroni).")
    cells = [
        [
            row.arm,
            *_figures(row),
            *[_p_value(row.p_adjusted)] * bool(adjusted),
            *[signed_percent(row.lift)] * has_lift,
        ]
        for row in rows
    ]
    title = f"Effects on {rows[0].outcome} ({rows[0].estimator})"
    return Table(title, headers + ["Lift"] * has_lift, cells, " ".join(captions))


def _others(result: AnalyzeResult, outcome: str, rows: list[EffectRow]) -> Table:
    others, captions = [row for row in rows if not row.primary], []
    for row in others:
        if row.chebyshev_low is not None:
            ends = interval(row.chebyshev_low, row.chebyshev_high, row.std_error)
            captions.append(
                f"ht on '{row.arm}' has the variance bound {number(row.variance_bound)}, "
                f"and the Chebyshev interval {ends}."
            )
    return Table(
        f"Other estimators on {outcome}",
        ["Estimator", "Arm", "Effect", "Std. error", f"{level(result.asked.alpha)} interval", "p"],
        [[row.estimator, row.arm, *_figures(row)] for row in others],
        " ".join(captions[:3]),
    )


def _figures(row: EffectRow) -> list[str]:
    error = row.std_error
    ends = Figure("no interval") if row.no_interval else interval(row.ci_low, row.ci_high, error)
    return [number(row.estimate, error, sign=True), number(error, error), ends, _p_value(row.p_value)]


def _p_value(value: float | None) -> Figure:
    return ABSENT if value is None else Figure("<0.001" if value < 0.001 else f"{value:.3f}")


def _arms(outcome: str, rows: list[ArmOutcome]) -> Table:
    errors = [row.sd / row.n**0.5 for row in rows if row.sd]
    error = sorted(errors)[len(errors) // 2] if errors else None
    cells = [[row.arm, count(row.n), number(row.mean, error), number(row.sd, error)] for row in rows]
    return Table(f"Arms, on {outcome}", ["Arm", "Units", "Plain mean", "SD"], cells)


def _lee_bounds(outcome: str, rows: list[LeeBounds], errors: dict[str, float | None]) -> Table:
    return Table(
        f"If the missing outcomes of {outcome} are the best or the worst",
        ["Arm", "Effect between"],
        [[row.arm, interval(row.lee_low, row.lee_high, errors[row.arm])] for row in rows],
        "Lee bounds, for units that would have an outcome in either arm. They leave out sampling error, and ignore "
        "covariates.",
    )


def _dropped(result: AnalyzeResult) -> Table:
    read = result.input
    several = len({row.outcome for row in result.arms}) > 1
    cells = [
        [
            row.reason + (f" ({row.outcome})" if several and row.outcome else ""),
            row.arm or "-",
            count(row.rows),
        ]
        for row in read.dropped
    ]
    return Table(f"Rows left out: {read.used:,} of {read.rows:,} were used", ["Reason", "Arm", "Rows"], cells)
