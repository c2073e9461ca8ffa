"""An analysis: the answer in plain words, then the figures behind it."""

from neyman_cli.core.errors import listing
from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.reporting.figures import ABSENT, count, interval, level, number, p_value, with_error
from neyman_cli.reporting.views.analyze_charts import charts as charts
from neyman_cli.reporting.views.analyze_journal import journal as journal
from neyman_cli.reporting.views.analyze_words import Measure, contrast_label, finding, measures, signed_percent
from neyman_cli.results.analyze import AnalyzeResult, EffectRow

HEADLINE = Table("Effects", ["Contrast"], [], "Primary estimates, with standard errors in brackets.")
POINTS = "Differences of rates are in percentage points (pts)."


def describe(result: AnalyzeResult) -> Document:
    by_name = measures(result)
    outcomes = list(by_name.values())
    several = len(outcomes) > 1
    tables = [
        _scorecard(result, outcomes) if several else _effects(result, outcomes[0]),
        _subgroups(result, by_name),
        *([_others(result, by_name)] if result.asked.estimator or not several else []),
        *([] if several else [_arms(result, outcomes[0])]),
        _lee_bounds(result, by_name),
        _dropped(result, several),
    ]
    return Document(
        title=f"Effects on {len(outcomes)} outcomes" if several else f"Effects on {outcomes[0].title}",
        finding=finding(result, outcomes),
        tables=[table.without_blank_columns() for table in tables if table.rows],
        checks=result.checks,
        method=result.method.paragraphs,
    )


def headline(result: AnalyzeResult) -> dict[str, Figure]:
    effects = {
        f"{row.outcome}: {contrast_label(row)}": with_error(row.estimate, row.std_error)
        for row in result.estimates
        if row.primary
    }
    return {"Estimator": Figure(result.method.estimator), "Units": count(result.input.used), **effects}


def _scorecard(result: AnalyzeResult, outcomes: list[Measure]) -> Table:
    one_arm = len({contrast_label(row) for outcome in outcomes for row in outcome.rows}) == 1
    cells = [
        [
            outcome.title,
            "" if one_arm else contrast_label(row),
            outcome.mean(row.control_mean, row.std_error),
            outcome.effect(row.estimate, row.std_error),
            signed_percent(row.lift),
            _lift_ends(row) or outcome.ends(row.adjusted_low, row.adjusted_high, row.std_error),
            p_value(row.p_permutation),
            outcome.verdict(row),
        ]
        for outcome in outcomes
        for row in outcome.rows
    ]
    first, lower = outcomes[0].rows[0], [outcome.title for outcome in outcomes if outcome.lower_is_better]
    captions = [
        "The interval is the lift's (the effect as a share of the control's value), or else the effect's.",
        "The control's value is adjusted as the effect is." * bool(result.covariates or result.method.blocks),
        _adjustment(result),
        POINTS * any(outcome.rate for outcome in outcomes),
        f"Lower is better for {listing(lower)}." if lower else "Higher counts as better; NAME:better=lower turns that.",
    ]
    return Table(
        f"Scorecard: '{first.arm}' against '{first.control}'" if one_arm else f"Scorecard, against '{first.control}'",
        ["Outcome", "Arm", "Control", "Effect", "Lift", _interval_header(result), "Permutation p", "Verdict"],
        cells,
        " ".join(filter(None, captions)),
    )


def _lift_ends(row: EffectRow) -> Figure | None:
    ends = signed_percent(row.adjusted_lift_low), signed_percent(row.adjusted_lift_high)
    return None if ABSENT in ends else Figure(" to ".join(ends))


def _effects(result: AnalyzeResult, outcome: Measure) -> Table:
    cells = [
        [
            contrast_label(row),
            outcome.effect(row.estimate, row.std_error),
            outcome.effect(row.std_error, row.std_error, sign=False, unit=""),
            Figure("no interval")
            if row.no_interval
            else outcome.ends(row.adjusted_low, row.adjusted_high, row.std_error),
            p_value(row.p_adjusted),
            p_value(row.p_permutation),
            signed_percent(row.lift),
            count(row.n),
            count(row.clusters),
        ]
        for row in outcome.rows
    ]
    captions = [
        f"Each effect is the arm minus '{outcome.rows[0].control}'.",
        POINTS * outcome.rate,
        "Lift is the effect as a share of the control's value." * any(row.lift is not None for row in outcome.rows),
        _adjustment(result),
    ]
    headers = ["Arm", "Effect", "Std. error", _interval_header(result), "p", "Permutation p", "Lift", "Units"]
    return Table(f"Effects on {outcome.title}", [*headers, "Clusters"], cells, " ".join(filter(None, captions)))


def _interval_header(result: AnalyzeResult) -> str:
    return f"{level(result.asked.alpha)} interval"


def _adjustment(result: AnalyzeResult) -> str:
    how = result.method
    return f"Intervals and tests allow for all {how.contrasts:,} comparisons ({how.adjustment})." * bool(how.adjustment)


def _subgroups(result: AnalyzeResult, outcomes: dict[str, Measure]) -> Table:
    one_arm, cells, last = len({row.arm for row in result.subgroups}) == 1, [], None
    for row in sorted(result.subgroups, key=lambda row: (list(outcomes).index(row.outcome), row.by, row.arm)):
        outcome, opens = outcomes[row.outcome], (row.outcome, row.by, row.arm) != last
        last = row.outcome, row.by, row.arm
        cells.append(
            [
                outcome.title * (opens and len(outcomes) > 1),
                row.arm * (opens and not one_arm),
                f"{row.by} = {row.level}",
                count(row.n),
                outcome.effect(row.estimate, row.std_error),
                outcome.ends(row.ci_low, row.ci_high, row.std_error),
                p_value(row.p_difference) if opens else Figure(""),
            ]
        )
    return Table(
        "Subgroups",
        ["Outcome", "Arm", "Subgroup", "Units", "Effect", _interval_header(result), "p of a difference"],
        cells,
        "Each interval holds for its own subgroup. The last column tests whether the subgroups' effects differ at all.",
    )


def _others(result: AnalyzeResult, outcomes: dict[str, Measure]) -> Table:
    """An effect has one interval, so the others get theirs only where they were asked for.

    Unasked, they are shown for a single contrast, and only if they give another estimate.
    """
    named = result.asked.estimator or ()
    others = [row for row in result.estimates if not row.primary]
    seen = {(row.outcome, row.arm, row.estimand, number(row.estimate)): row for row in reversed(result.estimates)}
    cells = [
        [
            outcomes[row.outcome].title * (len(outcomes) > 1),
            result.method.words.get(row.estimator, row.estimator),
            contrast_label(row),
            outcomes[row.outcome].effect(row.estimate, row.std_error),
            outcomes[row.outcome].effect(row.std_error, row.std_error, sign=False, unit=""),
            outcomes[row.outcome].ends(row.ci_low, row.ci_high, row.std_error) if row.estimator in named else ABSENT,
        ]
        for row in others
        if row.estimator in named or (len(outcomes[row.outcome].against_control) == 1 and row in seen.values())
    ]
    bounds = [
        f"For '{row.arm}', ht has the variance bound {number(row.variance_bound)}, and the Chebyshev interval "
        f"{interval(row.chebyshev_low, row.chebyshev_high, row.std_error)}."
        for row in others
        if row.chebyshev_low is not None and row.estimator in named
    ]
    headers = ["Outcome", "Method", "Arm", "Effect", "Std. error", _interval_header(result)]
    return Table("Other methods, for comparison", headers, cells, " ".join(bounds[:3]))


def _arms(result: AnalyzeResult, outcome: Measure) -> Table:
    errors = sorted(row.sd / row.n**0.5 for row in result.arms if row.sd)
    error = errors[len(errors) // 2] if errors else None
    cells = [
        [row.arm, count(row.n), outcome.mean(row.mean, error), ABSENT if outcome.rate else number(row.sd, error)]
        for row in result.arms
    ]
    return Table("Arms", ["Arm", "Units", "Plain rate" if outcome.rate else "Plain mean", "SD"], cells)


def _lee_bounds(result: AnalyzeResult, outcomes: dict[str, Measure]) -> Table:
    errors = {(row.outcome, row.arm): row.std_error for each in outcomes.values() for row in each.against_control}
    cells = [
        [
            outcomes[row.outcome].title * (len(outcomes) > 1),
            row.arm,
            outcomes[row.outcome].ends(row.lee_low, row.lee_high, errors.get((row.outcome, row.arm))),
        ]
        for row in result.attrition
    ]
    return Table(
        "How far missing outcomes could move the effects",
        ["Outcome", "Arm", "Effect between"],
        cells,
        "Lee bounds, for units that would have an outcome in either arm. They assume that an arm only adds outcomes "
        "or only removes them, and leave out sampling error and covariates.",
    )


def _dropped(result: AnalyzeResult, several: bool) -> Table:
    read, totals = result.input, dict[tuple[str, str], int]()
    for row in read.dropped:  # by outcome where there are several, and else by arm
        key = row.reason, (row.outcome if several else row.arm) or ""
        totals[key] = totals.get(key, 0) + row.rows
    return Table(
        f"Rows left out, of {read.rows:,}",
        ["Reason", "Outcome" if several else "Arm", "Rows"],
        [[*key, count(rows)] for key, rows in totals.items()],
    )
