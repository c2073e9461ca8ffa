"""Results for a spreadsheet: rows at full precision, or a table as it is printed."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.text import escape_formula
from neyman_cli.reporting.document import Figure, Table
from neyman_cli.results.result import Result, Row, by_column, plain

Grid = list[Sequence[Any]]
MAX_COLUMN_WIDTH = 40


def as_csv(columns: Mapping[str, list[Any]]) -> str:
    return _csv(_lines(columns))


def write_alone(table: Table) -> str:
    return _csv([table.headers, *map(_unread, table.rows), [table.caption, *[""] * (len(table.headers) - 1)]])


def as_workbook(result: Result[Any], table: Table | None) -> bytes:
    """The one table, or else a sheet for each section, the main one first."""
    if table:
        return _workbook({"Table": [table.headers, *table.rows, [], [table.caption]]})
    sections = {result.main: result.rows} | result.sections
    listed = {name: part if isinstance(part, list) else [part] for name, part in sections.items() if part}
    sheets = {name: _grid(rows) for name, rows in listed.items() if isinstance(rows[0], dict) and name != "results"}
    totals = [[name, rows[0]] for name, rows in listed.items() if not isinstance(rows[0], dict)]
    about = [*totals, *([name, text] for name in ("notes", "failures") for text in getattr(result, name))]
    return _workbook({result.main: _grid(result.rows)} | sheets | {"about": [["command", result.command], *about]})


def _unread(row: list[str]) -> list[str]:
    """A spreadsheet would take the standard error (0.5) for minus a half."""
    return [Figure(f"'{cell}") if isinstance(cell, Figure) and cell.startswith("(") else cell for cell in row]


def _grid(rows: list[Row]) -> Grid:
    return list(_lines(by_column(rows)))


def _lines(columns: Mapping[str, list[Any]]) -> Iterator[Sequence[Any]]:
    yield list(columns)
    yield from zip(*(map(_flat, column) for column in columns.values()), strict=True)


def _flat(value: Any) -> Any:
    if type(value) in (str, int) or value is None or (type(value) is float and math.isfinite(value)):
        return value
    value = plain(value)
    return json.dumps(value) if isinstance(value, bool | list | dict) else value


def _csv(grid: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    safe = ([escape_formula(cell) if type(cell) is str else cell for cell in row] for row in grid)
    csv.writer(text, lineterminator="\n").writerows(safe)
    return text.getvalue()


def _workbook(sheets: Mapping[str, Grid]) -> bytes:
    from xlsxwriter import Workbook

    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        bold, right = (
            book.add_format({"bold": True, "bottom": 1, "text_wrap": True}),
            book.add_format({"align": "right"}),
        )
        for name, grid in sheets.items():
            sheet = book.add_worksheet(name)
            if len(grid) > sheet.xls_rowmax:
                raise NeymanError(f"A worksheet holds {sheet.xls_rowmax:,} rows, not {len(grid):,}. Save it as .csv.")
            for place, row in enumerate(grid):
                for column, cell in enumerate(row):
                    write = sheet.write_string if isinstance(cell, str) else sheet.write  # text is never a formula
                    write(place, column, cell, bold if not place else right if isinstance(cell, Figure) else None)
            sheet.autofit(7 * MAX_COLUMN_WIDTH)
            sheet.freeze_panes(1, 0)
    return content.getvalue()
