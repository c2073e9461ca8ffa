"""Finds a result's view, which has the same file name as its type. Only that one is imported."""

from importlib import import_module
from typing import Any

from neyman_cli.reporting.chart import Chart
from neyman_cli.reporting.document import Document
from neyman_cli.results.result import Result
from neyman_cli.results.saved import kind_of

COMMANDS_WITH_PLOTS = ("simulate", "analyze", "allocate", "plan", "report")


def view_of(result: Result) -> Any:
    return import_module(f"neyman_cli.reporting.views.{kind_of(result.command, result.options)}")


def describe(result: Result) -> Document:
    return view_of(result).describe(result)


def charts_of(result: Result) -> list[Chart]:
    """The main one first."""
    return view_of(result).charts(result) if result.command in COMMANDS_WITH_PLOTS else []
