"""A result on standard output, with its notes and failures on standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.progress import announce
from neyman_cli.core.text import printable
from neyman_cli.reporting import rendering as reporting
from neyman_cli.results.loose import loose
from neyman_cli.results.result import Result


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


def show(result: Result, form: Format) -> None:
    on_terminal = sys.stdout.isatty()
    text = reporting.render(result, form, colour=on_terminal)
    _announce_notes(result.notes)
    with _quiet_pipe():
        sys.stdout.write(printable(text) if on_terminal and form != Format.TABLE else text)
    for failure in result.failures:
        announce(f"Failed: {failure}")


def show_table(result: Any, form: Format) -> None:
    """Print the table that a command made, where no file was named for it."""
    from neyman_cli.tables.writing import arrow_table, write_csv

    if form == Format.MARKDOWN:
        raise NeymanError("The table is printed as CSV or JSON. Name a file for it with -o to get a summary instead.")
    if form == Format.JSON or sys.stdout.isatty():
        sections = {"table": arrow_table(result.table).to_pylist(), **result.sections}
        show(loose(result.command, result.options, sections, result.notes), form if form == Format.JSON else Format.CSV)
    else:
        _announce_notes(result.notes)
        with _quiet_pipe():
            write_csv(sys.stdout.buffer, result.table)


def _announce_notes(notes: list[str]) -> None:
    for note in notes:
        announce(f"Note: {note}")


@contextmanager
def _quiet_pipe() -> Iterator[None]:
    """Go on in silence if the reader of standard output has left, as `head` does."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
