"""Several results side by side: a column for each, in one table for each kind."""

from neyman_cli.reporting.chart import Chart, Intervals, Point
from neyman_cli.reporting.document import Document, Table
from neyman_cli.reporting.figures import ABSENT, level
from neyman_cli.reporting.views.registry import kind_of, view_of
from neyman_cli.results.analyze import AnalyzeResult
from neyman_cli.results.report import ReportResult
from neyman_cli.results.result import Result

COLUMNS_PER_TABLE = 4


def describe(result: ReportResult) -> Document:
    parts = result.parts
    documents = {name: view_of(part).describe(part) for name, part in parts.items()}
    if len(parts) == 1:
        return next(iter(documents.values()))
    kinds: dict[str, dict[str, Result]] = {}
    for name, part in parts.items():
        if hasattr(view_of(part), "headline"):
            kinds.setdefault(kind_of(part.command, part.options), {})[name] = part
    return Document(
        title=f"{len(parts)} results side by side",
        finding=[f"{name}: {document.finding[0]}" for name, document in documents.items()],
        tables=[table for alike in kinds.values() for table in _side_by_side(alike)],
    )


def _side_by_side(parts: dict[str, Result]) -> list[Table]:
    view, names = view_of(next(iter(parts.values()))), list(parts)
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
    points = [Point(f"{row.arm}, {name}", row.estimate, row.ci_low, row.ci_high) for name, row in rows]
    caption, x_label = f"Estimates with {level(alpha)} intervals.", f"Arm minus '{control}'"
    return [
        Intervals(title=f"Effect on {outcome}", caption=caption, x_label=x_label, points=points, marks={"No effect": 0})
    ]
