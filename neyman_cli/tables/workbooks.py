"""Excel workbooks. A worksheet has titles, empty rows and typed text as a CSV file does, so it is read as one."""

import csv
import io
import warnings
from contextlib import closing
from typing import Any

import openpyxl
import pyarrow as pa

from neyman_cli.core.errors import NeymanError, check_choice, listing
from neyman_cli.core.sources import DataFile
from neyman_cli.tables.delimited import DelimitedSheet, find_header
from neyman_cli.tables.sheet import Cells, HeaderTest, Names, Sheet
from neyman_cli.tables.text import Text

UNCALCULATED = "#UNCALCULATED"  # stands for a formula that has no stored value


class Worksheet(DelimitedSheet):
    def _read(self, numbers: Names, labels: Names, texts: Names) -> Cells:
        cells = super()._read(numbers, labels, texts)
        for column, values in cells.items():
            if (row := values.cast(pa.string()).index(UNCALCULATED).as_py()) >= 0:
                cause = "the cell is a formula without a value. Open the workbook in a spreadsheet, and save it."
                raise self.error(cause, row, column)
        return cells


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
    return Worksheet(texts[titles[0]], headers[titles[0]])


def _rows(page: Any, formulas: Any) -> list[list[Any]]:
    """A formula that no spreadsheet has worked out has no value, and must not pass for an empty cell."""
    for each in page, formulas:
        each.reset_dimensions()  # some programs store a wrong size, which would cut rows off
    return [
        [UNCALCULATED if typed and cell.value is None and cell.data_type == "n" else cell.value for cell, typed in row]
        for row in map(zip, page.rows, formulas.values)
    ]


def _as_csv(rows: list[list[Any]]) -> bytes:
    if all(cell is None for row in rows for cell in row):
        return b""
    width, content = max(map(len, rows)), io.StringIO()
    csv.writer(content).writerows([*row, *[None] * (width - len(row))] for row in rows)
    return content.getvalue().encode()
