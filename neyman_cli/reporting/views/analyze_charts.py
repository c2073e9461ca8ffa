"""An analysis: the effects, how their estimates moved, and how the units were split over time."""

from neyman_cli.reporting.chart import Chart, Curves, Intervals, Line, Point, Shares
from neyman_cli.reporting.figures import level
from neyman_cli.reporting.views.analyze_words import Measure, contrast_label, measures
from neyman_cli.results.analyze import AnalyzeResult, ArmShares, RunningEffect

MAX_RUNNING = 3


def charts(result: AnalyzeResult) -> list[Chart]:
    outcomes = list(measures(result).values())
    first = outcomes[0]
    sign = 1 if first.lower_is_better else -1
    running = [
        row for row in result.running if len(outcomes) == 1 and len(row.units) > 1 and row.ci_low[-1] is not None
    ]
    running.sort(key=lambda row: sign * (row.estimate[-1] or 0))
    effects = (
        [_scorecard(result, outcomes)] if len(outcomes) > 1 else [_effects(result, first), _subgroups(result, first)]
    )
    return [
        *(chart for chart in effects if chart.points),
        *(_running(result, row) for row in running[:MAX_RUNNING]),
        *([_allocation(result.allocation)] if result.allocation else []),
    ]


def _scorecard(result: AnalyzeResult, outcomes: list[Measure]) -> Intervals:
    """Outcomes share an axis as lifts or, where one has no lift, in the control's standard deviations."""
    rows = [(outcome, row) for outcome in outcomes for row in outcome.rows if row.adjusted_low is not None]
    control, one_arm = outcomes[0].rows[0].control, len({contrast_label(row) for _, row in rows}) == 1
    spreads = {arm.outcome: arm.sd for arm in result.arms if arm.arm == control}
    lifts = all(row.adjusted_lift_low is not None for _, row in rows)
    points = []
    for outcome, row in rows:
        label, sd = outcome.title + f": {contrast_label(row)}" * (not one_arm), spreads.get(outcome.name)
        ends = [sd and end and end / sd for end in (row.estimate, row.adjusted_low, row.adjusted_high)]
        value, low, high = (row.lift, row.adjusted_lift_low, row.adjusted_lift_high) if lifts else ends
        points.append(Point(label, value if lifts or sd else None, low, high, outcome.verdict(row)))
    return Intervals(
        title="Effects on all outcomes",
        caption=_caption(result),
        x_label=f"Lift over '{control}'" if lifts else f"Effect, in standard deviations of '{control}'",
        percent=lifts,
        points=points,
        marks={"No effect": 0},
    )


def _effects(result: AnalyzeResult, outcome: Measure) -> Intervals:
    points = [Point(contrast_label(row), row.estimate, row.adjusted_low, row.adjusted_high) for row in outcome.rows]
    return _in_own_units(f"Effect on {outcome.title}", _caption(result), outcome, points)


def _subgroups(result: AnalyzeResult, outcome: Measure) -> Intervals:
    several = len(outcome.against_control) > 1
    points = [
        Point(f"{row.arm}: " * several + f"{row.by} = {row.level}", row.estimate, row.ci_low, row.ci_high)
        for row in result.subgroups
    ]
    caption = f"Each {level(result.asked.alpha)} interval holds for its own subgroup."
    return _in_own_units(f"Effect on {outcome.title}, by subgroup", caption, outcome, points)


def _in_own_units(title: str, caption: str, outcome: Measure, points: list[Point]) -> Intervals:
    scale = 100 if outcome.rate else 1
    return Intervals(
        title=title,
        caption=caption,
        x_label=f"Arm minus '{outcome.rows[0].control}'" + ", in points" * outcome.rate,
        points=[
            Point(label, scale * value, low and scale * low, high and scale * high)
            for label, value, low, high, _ in points
            if value is not None
        ],
        marks={"No effect": 0},
    )


def _caption(result: AnalyzeResult) -> str:
    together = " that allow for all the comparisons" * bool(result.method.adjustment)
    return f"Estimates with {level(result.asked.alpha)} intervals{together}."


def _running(result: AnalyzeResult, row: RunningEffect) -> Chart:
    units, low, high = row.units, row.ci_low[-1] or 0, row.ci_high[-1] or 0
    # The first bands are so wide that they would flatten the rest.
    shown = [0, low - 1.5 * (high - low), high + 1.5 * (high - low), *filter(None, row.estimate)]
    bottom, top = min(shown), max(shown)
    margin = 0.05 * (top - bottom)
    return Curves(
        title=f"'{row.arm}' minus '{row.control}', as units arrived",
        caption=f"The {level(result.asked.alpha)} band holds at all of its points at once, so it is wider than "
        "an interval for a single look. Its first stretch may run off the plot.",
        x_label="Units",
        y_label=f"Effect on {row.outcome}",
        lines=[
            Line("Estimate", units, row.estimate, row.ci_low, row.ci_high),
            Line("No effect", [units[0], units[-1]], [0, 0], yardstick=True),
        ],
        y_range=(bottom - margin, top + margin),
    )


def _allocation(rows: list[ArmShares]) -> Chart:
    last = rows[-1]
    if len(rows) == 2 and last.by == "units":
        logged = last.probability is not None
        return Curves(
            title=f"{'Probability' if logged else 'Share'} of arm '{last.arm}' over time",
            caption="Each point is the mean over a stretch of rows.",
            x_label="Unit",
            y_label="Probability" if logged else "Share of units",
            lines=[Line(last.arm, last.units, last.probability or last.share)],
            y_range=(0, 1),
            percent=True,
        )
    return Shares(
        title="Share of the units " + ("in each batch" if last.by == "batch" else "over time"),
        x_label="Batch" if last.by == "batch" else "Units so far",
        arms=[row.arm for row in rows],
        times=last.batch or [f"{units:,}" for units in last.units],
        shares=[row.share for row in rows],
    )
