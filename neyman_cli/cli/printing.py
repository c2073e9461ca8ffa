"""A result on standard output, with its notes and failures on standard error."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.progress import announce
from neyman_cli.core.text import printable
from neyman_cli.reporting.rendering import render
from neyman_cli.results.result import Result, TableResult

CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if os.name == "nt" else (errno.EPIPE,)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


def show(result: Result[Any], form: Format) -> None:
    on_terminal = sys.stdout.isatty()
    text = render(result, form, colour=on_terminal)
    with _printing(result):
        sys.stdout.write(printable(text) if on_terminal and form != Format.TABLE else text)


def show_table(result: TableResult[Any], form: Format) -> None:
    """Print the table that a command made, where no file was named for it."""
    from neyman_cli.tables.writing import arrow_table, write_csv

    if form == Format.MARKDOWN:
        raise NeymanError("The table is printed as CSV or JSON. Name a file for it with -o to get a summary instead.")
    with _printing(result):
        if form == Format.JSON:
            text = result.to_json(table=arrow_table(result.table).to_pylist())
            print(printable(text) if sys.stdout.isatty() else text)
        elif sys.stdout.isatty():
            from neyman_cli.reporting.spreadsheet import as_csv

            sys.stdout.write(printable(as_csv(arrow_table(result.table).to_pydict())))
        else:
            write_csv(sys.stdout.buffer, result.table)


@contextmanager
def _printing(result: Result[Any]) -> Iterator[None]:
    """Go on in silence if the reader of standard output has left, as `head` does."""
    for note in result.notes:
        announce(f"Note: {note}")
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again at exit
        if error.errno not in CLOSED_PIPE:
            raise NeymanError(f"The output was cut off: {error.strerror or error}.") from None
    for failure in result.failures:
        announce(f"Failed: {failure}")
