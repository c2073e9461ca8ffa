"""A result as a report that stands alone: its view, with its charts, its notes and the command behind it."""

from dataclasses import replace

from neyman_cli.core.errors import NeymanError
from neyman_cli.reporting.chart import Chart
from neyman_cli.reporting.document import Document
from neyman_cli.reporting.reproduce import command_line
from neyman_cli.reporting.views.registry import charts_of, describe
from neyman_cli.reporting.views.report import parts_of
from neyman_cli.results.result import Result


def whole_document(result: Result) -> Document:
    if result.command != "report":
        document = describe(result)
        unmet = [{"name": "required", "status": "fail", "detail": failure} for failure in result.failures]
        return replace(
            document,
            charts=charts_of(result),
            checks=[*document.checks, *unmet],
            notes=result.notes,
            command=command_line(result),
            version=result.version,
        )
    parts = {name: whole_document(part) for name, part in parts_of(result).items()}
    if len(parts) == 1:
        return next(iter(parts.values()))
    named = [replace(part, title=f"{name}: {part.title}") for name, part in parts.items()]
    return replace(describe(result), charts=charts_of(result), parts=named)


def main_charts(result: Result) -> list[Chart]:
    """The first chart. For results that share none, it is the first of each."""
    document = whole_document(result)
    charts = document.charts[:1] or [
        replace(chart, title=f"{name}: {chart.title}")
        for name, part in zip(result.options.get("names", ()), document.parts, strict=False)
        for chart in part.charts[:1]
    ]
    if not charts:
        raise NeymanError("This result has nothing to plot. Write it as .html, .md, .tex or .csv.")
    return charts
