"""Several results side by side: a column for each, in one table for each kind."""

from typing import Any

from neyman_cli.reporting.chart import Chart, Intervals, Point
from neyman_cli.reporting.document import Document, Table
from neyman_cli.reporting.figures import ABSENT, level
from neyman_cli.reporting.views.analyze_words import contrast_label
from neyman_cli.reporting.views.registry import Compared, view_of
from neyman_cli.results.analyze import AnalyzeResult
from neyman_cli.results.report import ReportResult
from neyman_cli.results.result import Result

COLUMNS_PER_TABLE = 4


def describe(result: ReportResult) -> Document:
    parts = result.parts
    documents = {name: view_of(part).describe(part) for name, part in parts.items()}
    if len(parts) == 1:
        return next(iter(documents.values()))
    kinds: dict[Compared, dict[str, Result[Any]]] = {}
    for name, part in parts.items():
        if isinstance(view := view_of(part), Compared):
            kinds.setdefault(view, {})[name] = part
    return Document(
        title=f"{len(parts)} results side by side",
        finding=[
            f"{name}: {' '.join([*document.alerts, *document.finding[:1]])}" for name, document in documents.items()
        ],
        tables=[table for view, alike in kinds.items() for table in _side_by_side(view, alike)],
    )


def _side_by_side(view: Compared, parts: dict[str, Result[Any]]) -> list[Table]:
    names = list(parts)
    columns = {name: view.headline(part) for name, part in parts.items()}
    tables = []
    for start in range(0, len(names), COLUMNS_PER_TABLE):
        some = names[start : start + COLUMNS_PER_TABLE]
        labels = dict.fromkeys(label for name in some for label in columns[name])
        rows = [[label, *(columns[name].get(label, ABSENT) for name in some)] for label in labels]
        tables.append(Table(view.HEADLINE.title, [*view.HEADLINE.headers, *some], rows, view.HEADLINE.caption))
    return tables


def charts(result: ReportResult) -> list[Chart]:
    parts = {name: part for name, part in result.parts.items() if isinstance(part, AnalyzeResult)}
    if len(parts) < len(result.parts):
        return []
    rows = [(name, row) for name, part in parts.items() for row in part.estimates if row.primary]
    settings = {(row.outcome, row.control, parts[name].asked.alpha) for name, row in rows}
    if len(settings) > 1:
        return []
    ((outcome, control, alpha),) = settings
    rows.sort(key=lambda pair: pair[1].arm)
    points = [Point(f"{contrast_label(row)}, {name}", row.estimate, row.ci_low, row.ci_high) for name, row in rows]
    caption, x_label = f"Estimates with {level(alpha)} intervals.", f"Arm minus '{control}'"
    return [
        Intervals(title=f"Effect on {outcome}", caption=caption, x_label=x_label, points=points, marks={"No effect": 0})
    ]
