"""Batch policies: their regret in the end and batch by batch, and where the recommended one sent its units."""

from neyman_cli.reporting.charts.kinds import Chart, Curves, Intervals, Line, Point, Shares
from neyman_cli.results import Result


def charts(result: Result) -> list[Chart]:
    regret = f"Regret, in {(result.options.get('outcome') or ['outcome'])[0]}"
    batches = {name: [row for row in result["by_batch"] if row["policy"] == name] for name in result.options["policy"]}
    advice, setting = result["recommendation"], result["setting"]
    shown = advice["policy"] if advice["adapt"] else result.options["policy"][-1]
    return [
        Intervals(
            title="Regret of the final pick, by policy",
            caption="How far the pick falls short of the best arm. Bars span two simulation errors each way.",
            x_label=regret,
            points=[Point.around(row["policy"], row["simple_regret"], row["simple_regret_se"]) for row in result.rows],
            marks={"No regret": 0},
        ),
        Curves(
            title="Regret of the pick after each batch",
            x_label="Batch",
            y_label=regret,
            lines=[
                Line(name, [row["batch"] for row in rows], [row["simple_regret"] for row in rows], yardstick=not index)
                for index, (name, rows) in enumerate(batches.items())
            ],
        ),
        Shares(
            title=f"Share of each batch under {shown}",
            caption="The mean over runs." + " Rank 1 is each run's best arm." * setting["arms_by_rank"],
            x_label="Batch",
            arms=[row["arm"] for row in result["arms"]],
            times=[str(row["batch"]) for row in batches[shown]],
            shares=list(zip(*(row["shares"] for row in batches[shown]), strict=True)),
        ),
    ]
