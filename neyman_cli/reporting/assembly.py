"""A result as a report that stands alone: its view, with its charts, its notes and the command behind it."""

import shlex
from dataclasses import replace
from typing import Any

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.options import Option
from neyman_cli.options.registry import options_of
from neyman_cli.reporting.chart import Chart
from neyman_cli.reporting.document import Document
from neyman_cli.reporting.views.registry import charts_of, describe
from neyman_cli.results.report import ReportResult
from neyman_cli.results.result import Check, Result

NOT_REPRODUCIBLE = ("init", "assign", "record", "export", "report", "methods")


def whole_document(result: Result) -> Document:
    if not isinstance(result, ReportResult):
        document = describe(result)
        unmet = [Check("required", "fail", failure) for failure in result.failures]
        return replace(
            document,
            charts=charts_of(result),
            checks=[*document.checks, *unmet],
            notes=result.notes,
            command=command_line(result),
            version=result.version,
        )
    parts = {name: whole_document(part) for name, part in result.parts.items()}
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


def command_line(result: Result[Any]) -> str:
    """Empty for a command that changes an experiment."""
    if result.command in NOT_REPRODUCIBLE:
        return ""
    declared = options_of(result.command).declared.values()
    words = [word for each in declared if each.recorded for word in _words(each, result.options.get(each.name))]
    return shlex.join(["neyman", result.command, *words])


def _words(option: Option, value: Any) -> list[str]:
    if value is None or value == [] or (not value and value == option.default):
        return []
    if isinstance(value, bool):
        return [option.flag if value else f"--no-{option.flag[2:]}"]
    if isinstance(value, dict):
        value = [f"{name}={_spell(share)}" for name, share in value.items()]
    texts = list(map(_spell, value if isinstance(value, list) else [value]))
    if option.bare:
        return texts
    if option.commas or not any(set(text) & set(",:=<>") for text in texts):
        texts = [",".join(texts)]
    return [word for text in texts for word in (option.flag, text)]


def _spell(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
