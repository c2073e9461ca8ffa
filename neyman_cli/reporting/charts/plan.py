"""A plan's power against its size."""

from neyman_cli.reporting.charts.kinds import Chart, Curves, Line
from neyman_cli.reporting.figures import percent
from neyman_cli.reporting.views.plan import SPLITS, effect_figure, unit_noun
from neyman_cli.results import Result


def charts(result: Result) -> list[Chart]:
    treated, curves = result["arms"][1]["arm"], result["curve"]
    lines = [
        Line(f"{SPLITS[plan['split']]} split: {percent(plan['p_treat'], 0)} to '{treated}'", row["units"], row["power"])
        for plan, row in zip(result["plans"], curves, strict=True)
    ]
    if target := result.options["power"]:
        ends = [curves[0]["units"][0], curves[0]["units"][-1]]
        lines.append(Line(f"Target: {percent(target, 0)}", ends, [target] * 2, yardstick=True))
    return [
        Curves(
            title=f"Chance of detecting an effect of {effect_figure(curves[0]['effect'])}",
            x_label=f"{unit_noun(result).capitalize()} in both arms together",
            y_label="Power",
            lines=lines,
            y_range=(0, 1.02),
            percent=True,
        )
    ]
