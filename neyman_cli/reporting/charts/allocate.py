"""The next batch's split, and the beliefs behind it."""

from neyman_cli.reporting.charts.kinds import Bars, Chart, Intervals, Point
from neyman_cli.results import Result


def charts(result: Result) -> list[Chart]:
    split = Bars(
        title=f"The next {result['state']['batch_sizes'][0]:,} units, under {result.options['policy']}",
        x_label="Share of the batch",
        points=[Point(row["arm"], row["share"]) for row in result.rows],
        percent=True,
    )
    if result["state"]["beliefs"] == "none":
        return [split]
    beliefs = Intervals(
        title="Beliefs about each arm",
        caption="Bars span two standard deviations each way. They guide the split, and are not estimates to report.",
        x_label=f"Mean {(result.options.get('outcome') or ['outcome'])[0]}",
        points=[Point.around(row["arm"], row["mean"], row["sd"]) for row in result.rows],
    )
    return [split, beliefs]
