"""A Document as terminal text."""

import io
import shutil

from neyman_cli.core.text import printable
from neyman_cli.reporting.document import Document, Figure, Table

MAX_WIDTH = 120
GAP, LONG_WORD = 2, 16
STATUS_STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red", "skipped": "dim"}


def as_terminal_text(document: Document, colour: bool = False) -> str:
    if not document.tables and not document.checks:  # scripts call some commands in loops, and rich is slow to load
        return printable("\n".join([*document.finding, *document.next_steps, ""]))
    from rich.console import Console

    width = min(shutil.get_terminal_size().columns, MAX_WIDTH)
    text = io.StringIO()
    console = Console(file=text, width=width, force_terminal=colour, markup=False, emoji=False, highlight=False)
    for alert in document.alerts:
        console.print(printable(alert), style=STATUS_STYLES["fail"], end="\n\n")
    for index, paragraph in enumerate(document.finding):
        console.print(printable(paragraph), style="bold" if index == 0 else None, end="\n\n")
    for table in document.tables:
        console.print(printable(table.title), style="bold")
        for index, part in enumerate(_fitting(table, width)):
            console.print(*[""] * bool(index), _grid(part))
        console.print(printable(table.caption), style="dim", end="\n\n" if table.caption else "\n")
    if document.checks:
        console.print("Checks", style="bold")
        console.print(_checks(document))
    if document.next_steps:
        console.print("\n" * bool(document.checks) + "Next", style="bold")
        console.print("".join(f"  {printable(step)}\n" for step in document.next_steps), soft_wrap=True)
    console.print(printable(document.conclusion), style="bold")
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines()) + "\n"


def _fitting(table: Table, width: int) -> list[Table]:
    """The table, or else some of its columns at a time, each time after the labels that open it."""
    needs = [_least_width(table, index) + GAP for index in range(len(table.headers))]
    labels = list(range(max([*table.numeric, True].index(True), 1)))
    parts = [list(labels)]
    for index in range(len(labels), len(needs)):
        if sum(needs[each] for each in (*parts[-1], index)) > width + GAP and parts[-1] != labels:
            parts.append(list(labels))
        parts[-1].append(index)
    return [table.with_columns(part) for part in parts]


def _least_width(table: Table, index: int) -> int:
    """A number is never folded or cut short. Headers and labels may wrap between words."""
    cells = [row[index] for row in table.rows]
    figures = (len(cell) for cell in cells if isinstance(cell, Figure))
    words = (min(len(word), LONG_WORD) for text in (table.headers[index], *cells) for word in text.split())
    return max([*figures, *words, 1])


def _grid(table: Table) -> object:
    from rich import box
    from rich.table import Table as Grid

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, (header, numeric) in enumerate(zip(table.headers, table.numeric, strict=True)):
        least = _least_width(table, index) if numeric else None
        grid.add_column(printable(header), justify="right" if numeric else "left", overflow="fold", width=least)
    for place, row in enumerate(table.rows, start=1):
        grid.add_row(*map(printable, row), end_section=place == table.rule_before)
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
