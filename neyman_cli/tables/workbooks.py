"""Excel workbooks. A worksheet has titles, empty rows and typed text as a CSV file does, so it is read as one."""

import csv
import io
import warnings
from contextlib import closing
from typing import Any

import openpyxl

from neyman_cli.core.errors import NeymanError, check_choice, listing
from neyman_cli.core.sources import DataFile
from neyman_cli.tables.delimited import DelimitedSheet
from neyman_cli.tables.header import find_header
from neyman_cli.tables.sheet import HeaderTest, Sheet
from neyman_cli.tables.spellings import UNCALCULATED
from neyman_cli.tables.text import Text


def open_workbook(file: DataFile, fits: HeaderTest) -> Sheet:
    with (
        warnings.catch_warnings(action="ignore"),  # about styles and extensions, which hold no data
        closing(openpyxl.load_workbook(file.path, read_only=True, data_only=True)) as book,
        closing(openpyxl.load_workbook(file.path, read_only=True)) as formulas,
    ):
        if file.sheet:
            check_choice("--sheet", file.sheet, book.sheetnames)
        pages = [book[file.sheet]] if file.sheet else book.worksheets
        contents = {page.title: _as_csv(_rows(page, formulas[page.title])) for page in pages}
    texts = {title: Text(f"{file}, sheet '{title}'", content) for title, content in contents.items() if content}
    if not texts:
        raise NeymanError(f"{file}: the workbook is empty.")
    headers = {title: find_header(text, fits) for title, text in texts.items()}
    titles = [title for title, header in headers.items() if fits(header.names)] or list(texts)
    if len(titles) > 1:
        raise NeymanError(f"{file}: choose one of its sheets with --sheet: {listing(titles)}.")
    return DelimitedSheet(texts[titles[0]], headers[titles[0]])


def _rows(page: Any, formulas: Any) -> list[list[Any]]:
    """A formula that no spreadsheet has worked out has no value, and must not pass for an empty cell."""
    for each in page, formulas:
        each.reset_dimensions()  # some programs store a wrong size, which would cut rows off
    rows, suspects = [], False
    for cells in page.rows:
        rows.append([UNCALCULATED if cell.value is None and cell.data_type == "n" else cell.value for cell in cells])
        suspects |= any(cell.value is None and hasattr(cell, "row") for cell in cells)
    typed = formulas.values if suspects else ([None] * len(row) for row in rows)
    return [
        [None if value is UNCALCULATED and source is None else value for value, source in zip(*pair, strict=True)]
        for pair in zip(rows, typed, strict=True)
    ]


def _as_csv(rows: list[list[Any]]) -> bytes:
    if all(cell is None for row in rows for cell in row):
        return b""
    width, content = max(map(len, rows)), io.StringIO()
    csv.writer(content).writerows([*row, *[None] * (width - len(row))] for row in rows)
    return content.getvalue().encode()
