"""Open any input as a Sheet: by its suffix, each format through its own library."""

import csv
import io
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from neyman_cli.errors import NeymanError, check_choice, listing
from neyman_cli.sources import Data, DataFile, as_file
from neyman_cli.tables.batches import DATE_ORDERS
from neyman_cli.tables.buffers import as_text
from neyman_cli.tables.delimited import DelimitedSheet
from neyman_cli.tables.header import find_header
from neyman_cli.tables.sheet import HeaderTest, Sheet
from neyman_cli.tables.spellings import DECIMAL_MARKS
from neyman_cli.tables.text import Text, read_text

if TYPE_CHECKING:
    import pandas as pd

Fetch = Callable[[int], pa.ChunkedArray]


class TypedSheet(Sheet):
    """Columns that carry their own types. `fetch_label` differs from `fetch` where numbers have value labels."""

    def __init__(self, name: str, header: list[str], fetch: Fetch, fetch_label: Fetch | None = None) -> None:
        super().__init__(name, header)
        self.fetch, self.fetch_label = fetch, fetch_label or fetch

    def _read(
        self, numbers: Collection[str], labels: Collection[str], texts: Collection[str]
    ) -> dict[str, pa.ChunkedArray]:
        cells = {}
        with _library_errors(self.name):
            for name in labels:
                cells[name] = _as_labels(self.fetch_label(self.header.index(name)))
            for name in numbers:
                cells[name] = _as_numbers(self.fetch(self.header.index(name)))
            for name in texts:
                cells[name] = as_text(self.fetch(self.header.index(name)))
        return cells

    def label_of_zero(self, column: str) -> str | None:
        if self.fetch_label is self.fetch:
            return None
        codes = as_text(self.fetch(self.header.index(column))).to_pylist()
        return self.cells[column][codes.index("0")].as_py() if "0" in codes else None


def open_sheet(data: Data, fits: HeaderTest) -> Sheet:
    file = as_file(data)
    if file is None:
        return _open_frame(data)
    check_choice("--decimal", file.decimal or "point", DECIMAL_MARKS)
    check_choice("--dates", file.dates or "day-first", DATE_ORDERS)
    with _library_errors(str(file)):
        sheet = OPENERS.get(Path(file.path).suffix.lower(), _open_text)(file, fits)
    sheet.dates = file.dates
    sheet.clues = sheet.clues._replace(given=DECIMAL_MARKS.get(file.decimal or ""))
    return sheet


def _open_text(file: DataFile, fits: HeaderTest) -> Sheet:
    text = read_text(file)
    return DelimitedSheet(text, find_header(text, fits))


def _open_frame(frame: object) -> Sheet:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise NeymanError(f"The data must be a path or a pandas DataFrame, not {type(frame).__name__}.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return TypedSheet("DataFrame", [str(name) for name in frame.columns], _fetch_from(frame))


def _open_parquet(file: DataFile, fits: HeaderTest) -> Sheet:
    from pyarrow import parquet

    table = parquet.ParquetFile(file.path)
    names = table.schema_arrow.names
    return TypedSheet(str(file), names, lambda index: table.read([names[index]]).column(0))


def _open_stata(file: DataFile, fits: HeaderTest) -> Sheet:
    import pandas as pd

    frame = pd.read_stata(file.path, convert_categoricals=False)

    def fetch_label(index: int) -> pa.ChunkedArray:
        return _fetch_from(pd.read_stata(file.path, columns=[frame.columns[index]]))(0)

    return TypedSheet(str(file), list(frame.columns), _fetch_from(frame), fetch_label)


def _open_workbook(file: DataFile, fits: HeaderTest) -> Sheet:
    """A worksheet has titles, empty rows and typed text as a CSV file does, so it is read as one."""
    import openpyxl

    with (
        warnings.catch_warnings(action="ignore"),  # about styles and extensions, which hold no data
        closing(openpyxl.load_workbook(file.path, read_only=True, data_only=True)) as book,
    ):
        if file.sheet:
            check_choice("--sheet", file.sheet, book.sheetnames)
        contents = {page.title: _as_csv(page) for page in ([book[file.sheet]] if file.sheet else book.worksheets)}
    texts = {title: Text(f"{file}, sheet '{title}'", content) for title, content in contents.items() if content}
    if not texts:
        raise NeymanError(f"{file}: the workbook is empty.")
    headers = {title: find_header(text, fits) for title, text in texts.items()}
    titles = [title for title, header in headers.items() if fits(header.names)] or list(texts)
    if len(titles) > 1:
        raise NeymanError(f"{file}: choose one of its sheets with --sheet: {listing(titles)}.")
    return DelimitedSheet(texts[titles[0]], headers[titles[0]])


def _as_csv(page: Any) -> bytes:
    page.reset_dimensions()  # some programs store a wrong size, which would cut rows off
    rows = list(page.values)
    if all(cell is None for row in rows for cell in row):
        return b""
    width, content = max(map(len, rows)), io.StringIO()
    csv.writer(content).writerows([*row, *[None] * (width - len(row))] for row in rows)
    return content.getvalue().encode()


OPENERS = {".parquet": _open_parquet, ".dta": _open_stata, ".xlsx": _open_workbook}


def _fetch_from(frame: "pd.DataFrame") -> Fetch:
    def fetch(index: int) -> pa.ChunkedArray:
        column = frame.iloc[:, index]
        if column.dtype == object or (column.dtype == "category" and column.cat.categories.dtype == object):
            column = column.astype("string")  # such a column may mix types, which Arrow refuses
        return pa.table({"cells": column}).column(0)

    return fetch


def _as_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.cast(pa.float64(), safe=False)
    return as_text(column)


def _as_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    names = as_text(encoded.dictionary)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(encoded.indices, names)])


@contextmanager
def _library_errors(name: str) -> Iterator[None]:
    """On a damaged file the format libraries raise errors of nearly every type."""
    try:
        yield
    except (NeymanError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or not what its suffix says ({error})"
        raise NeymanError(f"Cannot read {name}: {cause}.") from None
