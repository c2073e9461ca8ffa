"""Two-arm designs: their variance beside the coin's and the oracle's, and the probabilities that they chose."""

from neyman_cli.reporting.charts.kinds import Chart, Curves, Intervals, Line, Point
from neyman_cli.results import Result, Row

YARDSTICKS = {"coin_t_var": "Coin", "oracle_t_var": "Oracle"}
SAME_AS_YARDSTICKS = ("bernoulli", "oracle")
CAPTION = "Lower is better. The coin splits 50/50; the oracle has the best fixed split."
MAX_BANDS = 2


def charts(result: Result) -> list[Chart]:
    estimators = result.options["estimator"]
    variance = _variance_by_units if len(result.options["units"]) > 1 else _variance_by_design
    return [variance(result, name) for name in estimators] + [_paths(result, name) for name in estimators]


def _variance_by_units(result: Result, estimator: str) -> Chart:
    units, rows = result.options["units"], _of(result["results"], estimator)
    lines = [
        Line(design, units, [row["t_var"] for row in rows if row["design"] == design])
        for design in result.options["design"]
        if design not in SAME_AS_YARDSTICKS
    ]
    lines += [
        Line(label, units, [row[key] for row in _of(result["population"], estimator)], yardstick=True)
        for key, label in YARDSTICKS.items()
    ]
    return Curves(
        title=f"Variance of the estimated effect ({estimator})",
        caption=CAPTION,
        x_label="Units",
        y_label="Variance \N{MULTIPLICATION SIGN} units",
        lines=lines,
    )


def _variance_by_design(result: Result, estimator: str) -> Chart:
    (population,) = _of(result["population"], estimator)
    return Intervals(
        title=f"Variance of the estimated effect at {population['units']:,} units ({estimator})",
        caption=f"{CAPTION} Bars span two simulation errors each way.",
        x_label="Variance \N{MULTIPLICATION SIGN} units",
        points=[
            Point.around(row["design"], row["t_var"], row["t_var_se"]) for row in _of(result["results"], estimator)
        ],
        marks={label: population[key] for key, label in YARDSTICKS.items()},
    )


def _paths(result: Result, estimator: str) -> Chart:
    paths = [path for path in _of(result["paths"], estimator) if path["design"] not in SAME_AS_YARDSTICKS]
    banded = len(paths) <= MAX_BANDS
    lines = [Line(path["design"], path["unit"], path["mean"], *(_band(path) if banded else ())) for path in paths]
    last = _of(result["population"], estimator)[-1]
    return Curves(
        title=f"Probability of arm '{result['arms'][1]['arm']}' over time ({estimator})",
        caption="The mean over runs" + (", with one standard deviation each way." if banded else "."),
        x_label="Unit",
        y_label="Probability",
        lines=[*lines, Line("Best fixed split", [1, last["units"]], [last["best_p"]] * 2, yardstick=True)],
        y_range=(0, 1),
        percent=True,
    )


def _band(path: Row) -> list[list[float]]:
    return [[mean + sign * sd for mean, sd in zip(path["mean"], path["sd"], strict=True)] for sign in (-1, 1)]


def _of(rows: list[Row], estimator: str) -> list[Row]:
    return [row for row in rows if row["estimator"] == estimator]
