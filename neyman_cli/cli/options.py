"""Options that several commands take, and the parsing of comma-separated lists."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.sources import DataFile

Item = TypeVar("Item")


def file(path: str) -> DataFile:
    """Help shows this function's name as the type."""
    return DataFile(path)


def file_argument(metavar: str, text: str) -> Any:
    return typer.Argument(parser=file, metavar=metavar, help=f"{text} `-` is standard input.", show_default=False)


def file_option(*flags: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(*flags, parser=file, metavar="FILE", help=text, rich_help_panel=panel)


def output_option(text: str) -> Any:
    return typer.Option("--output", "-o", metavar="FILE", help=text, rich_help_panel="Output")


def panel_option(panel: str | None, text: str, metavar: str | None = None, flag: str | None = None) -> Any:
    return typer.Option(*filter(None, [flag]), help=text, metavar=metavar, rich_help_panel=panel)


def column_option(text: str, metavar: str = "COLUMN") -> Any:
    return panel_option("Columns", text, metavar)


def split_list(text: str | None, option: str, kind: Callable[[str], Item]) -> list[Item]:
    """Parse `a,b,c` into `str`, `int` or `float` items. No text gives an empty list."""
    if text is None:
        return []
    items = [item.strip() for item in text.split(",")]
    try:
        if all(items):
            return [kind(item) for item in items]
    except ValueError:
        pass
    wanted = "whole numbers" if kind is int else "numbers" if kind is float else "names"
    raise NeymanError(f"{option} takes {wanted} with commas between them, not '{text}'.")


Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The experiment.", show_default=False)]
TableOutput = Annotated[Path | None, output_option("The table: .csv, .csv.gz or .parquet. Else it is printed.")]
Arm = Annotated[str | None, column_option("The arm that each unit got.")]
Outcome = Annotated[str | None, column_option("The outcome.")]
Unit = Annotated[str | None, column_option("The unit's id.")]
Batch = Annotated[str | None, column_option("The batch, as a number, name or date.")]
Control = Annotated[str | None, column_option("The arm to compare the others with.", "LABEL")]
PTreat = Annotated[str | None, column_option("Each unit's probability of treatment (two arms).")]
PDrawn = Annotated[str | None, column_option("Each unit's probability of the arm that it got.")]
Covariates = Annotated[str | None, column_option("Columns measured before treatment.", "A,B")]

Seed = Annotated[int, typer.Option(help="One seed gives one answer.")]
Alpha = Annotated[float, typer.Option(help="Intervals cover with probability 1 - alpha.")]
Minimize = Annotated[bool, typer.Option("--minimize", help="Lower outcomes are better.")]
