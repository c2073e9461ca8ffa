"""Several analyses of one outcome, on one axis."""

from neyman_cli.reporting.charts.kinds import Chart, Intervals, Point
from neyman_cli.reporting.figures import level
from neyman_cli.reporting.views.report import parts_of
from neyman_cli.results import Result


def charts(result: Result) -> list[Chart]:
    parts = parts_of(result)
    if any(part.command != "analyze" for part in parts.values()):
        return []
    rows = [(name, row) for name, part in parts.items() for row in part.rows if row["primary"]]
    settings = {(row["outcome"], row["control"], parts[name].options["alpha"]) for name, row in rows}
    if len(settings) > 1:
        return []
    ((outcome, control, alpha),) = settings
    rows.sort(key=lambda pair: pair[1]["arm"])
    points = [Point(f"{row['arm']}, {name}", row["estimate"], row["ci_low"], row["ci_high"]) for name, row in rows]
    caption, x_label = f"Estimates with {level(alpha)} intervals.", f"Arm minus '{control}'"
    return [
        Intervals(title=f"Effect on {outcome}", caption=caption, x_label=x_label, points=points, marks={"No effect": 0})
    ]
