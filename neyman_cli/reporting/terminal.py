"""A Document as terminal text."""

import io
import shutil

from neyman_cli.core.text import printable
from neyman_cli.reporting.document import Document, Table

MAX_WIDTH = 100
STATUS_STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red"}


def as_terminal_text(document: Document, colour: bool = False) -> str:
    if not document.tables and not document.checks:  # scripts call some commands in loops, and rich is slow to load
        return printable("\n".join([*document.finding, ""]))
    from rich.console import Console

    width = min(shutil.get_terminal_size().columns, MAX_WIDTH)
    text = io.StringIO()
    console = Console(file=text, width=width, force_terminal=colour, markup=False, emoji=False, highlight=False)
    for index, paragraph in enumerate(document.finding):
        console.print(printable(paragraph), style="bold" if index == 0 else None, end="\n\n")
    for table in document.tables:
        console.print(printable(table.title), style="bold")
        console.print(_grid(table))
        console.print(printable(table.caption), style="dim", end="\n\n" if table.caption else "\n")
    if document.checks:
        console.print("Checks", style="bold")
        console.print(_checks(document))
    console.print(printable(document.conclusion), style="bold")
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines()) + "\n"


def _grid(table: Table) -> object:
    from rich import box
    from rich.table import Table as Grid

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, (header, numeric) in enumerate(zip(table.headers, table.numeric, strict=True)):
        # A number is never folded or cut short; its header may wrap between words.
        least = max(map(len, [*header.split(), *(row[index] for row in table.rows)])) if numeric else None
        grid.add_column(printable(header), justify="right" if numeric else "left", overflow="fold", width=least)
    for row in table.rows:
        grid.add_row(*map(printable, row))
    return grid


def _checks(document: Document) -> object:
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid.grid(padding=(0, 2))
    for _ in range(3):
        grid.add_column(overflow="fold")
    for check in document.checks:
        status = Text(printable(check.status), STATUS_STYLES.get(check.status, ""))
        grid.add_row(status, printable(check.name), printable(check.detail))
    return grid
