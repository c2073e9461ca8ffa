"""An analysis: the effects, how their estimates moved, and how the units were split over time."""

from neyman_cli.reporting.chart import Chart, Curves, Intervals, Line, Point, Shares
from neyman_cli.reporting.figures import level
from neyman_cli.results.analyze import AnalyzeResult, ArmShares, EffectRow, RunningEffect

MAX_OUTCOMES = 6
MAX_RUNNING = 3


def charts(result: AnalyzeResult) -> list[Chart]:
    primary = [row for row in result.estimates if row.primary and row.estimate is not None]
    outcomes = list(dict.fromkeys(row.outcome for row in primary))[:MAX_OUTCOMES]
    sign = 1 if result.asked.minimize else -1
    leading = sorted(result.running, key=lambda row: (row.outcome != outcomes[0], sign * row.estimate[-1]))
    return [
        *(_effects(result, [row for row in primary if row.outcome == outcome]) for outcome in outcomes),
        *(_running(result, row) for row in leading[:MAX_RUNNING] if len(row.units) > 1),
        *([_allocation(result.allocation)] if result.allocation else []),
    ]


def _effects(result: AnalyzeResult, rows: list[EffectRow]) -> Chart:
    return Intervals(
        title=f"Effect on {rows[0].outcome}",
        caption=f"Estimates by {rows[0].estimator}, with {level(result.asked.alpha)} intervals"
        + (" that each hold for one comparison." if result.method.adjustment else "."),
        x_label=f"Arm minus '{rows[0].control}'",
        points=[Point(row.arm, row.estimate, row.ci_low, row.ci_high) for row in rows],
        marks={"No effect": 0},
    )


def _running(result: AnalyzeResult, row: RunningEffect) -> Chart:
    units, low, high = row.units, row.ci_low[-1], row.ci_high[-1]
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
            Line(f"Estimate ({row.estimator})", units, row.estimate, row.ci_low, row.ci_high),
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
            lines=[Line(last.arm, last.units, last.probability if logged else last.share)],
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
