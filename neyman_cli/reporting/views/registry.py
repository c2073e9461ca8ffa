"""Finds a result's view, which has the same file name as its type. Only that one is imported."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from neyman_cli.core.errors import NeymanError
from neyman_cli.reporting.document import Document, Figure, Table
from neyman_cli.results.result import Result
from neyman_cli.results.saved import kind_of

if TYPE_CHECKING:  # one `assign` should not pay for it
    from neyman_cli.reporting.chart import Chart

COMMANDS_WITH_PLOTS = ("simulate", "analyze", "allocate", "plan", "balance", "report")


class View(Protocol):
    def describe(self, result: Any, /) -> Document: ...


@runtime_checkable
class Plotted(Protocol):
    def charts(self, result: Any, /) -> list["Chart"]:
        """The main one first."""


@runtime_checkable
class Compared(Protocol):
    HEADLINE: Table  # the empty table that results of this kind share

    def headline(self, result: Any, /) -> dict[str, Figure]:
        """One result's column of it."""


@runtime_checkable
class Tabled(Protocol):
    def journal(self, results: Mapping[str, Any], /) -> Table:
        """One table for a paper, from results of this kind by their names."""


def view_of(result: Result[Any]) -> View:
    return import_module(f"neyman_cli.reporting.views.{kind_of(result.command, result.options)}")


def describe(result: Result[Any]) -> Document:
    return view_of(result).describe(result)


def charts_of(result: Result[Any]) -> list["Chart"]:
    view = view_of(result)
    return view.charts(result) if isinstance(view, Plotted) else []


def journal_of(result: Result[Any]) -> Table | None:
    """The one table, if that layout was asked for."""
    if result.options.get("layout") != "journal":
        return None
    parts: dict[str, Result[Any]] = getattr(result, "parts", {result.command: result})
    view, *others = {view_of(part): None for part in parts.values()}
    if others or not isinstance(view, Tabled):
        raise NeymanError("--layout journal takes results of analyze, or of balance, and not both.")
    return view.journal(parts)
