"""Open any input as a Sheet, each format through its own library."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from neyman_cli.core.errors import NeymanError, check_choice, listing
from neyman_cli.core.sources import Data, DataFile, as_file
from neyman_cli.tables.batches import DATE_ORDERS
from neyman_cli.tables.buffers import as_text
from neyman_cli.tables.delimited import DelimitedSheet, find_header
from neyman_cli.tables.sheet import Cells, HeaderTest, Names, Sheet
from neyman_cli.tables.spellings import DECIMAL_MARKS
from neyman_cli.tables.text import read_text

if TYPE_CHECKING:
    import pandas as pd

NO_ANSWER = re.compile(
    r"refus|(don.?t|not) know|missing|not applicable|no (answer|response)|^(dk|n/?a)$", re.IGNORECASE
)


def open_sheet(data: Data, fits: HeaderTest) -> Sheet:
    file = as_file(data)
    if file is None:
        return open_frame(data)
    check_choice("--decimal", file.decimal or "point", DECIMAL_MARKS)
    check_choice("--dates", file.dates or "day-first", DATE_ORDERS)
    with library_errors(str(file)):
        sheet = _open_file(file, fits)
    sheet.dates = file.dates
    sheet.clues = sheet.clues._replace(given=DECIMAL_MARKS.get(file.decimal or ""))
    return sheet


def _open_file(file: DataFile, fits: HeaderTest) -> Sheet:
    match Path(file.path).suffix.lower():
        case ".parquet":
            from pyarrow import parquet

            table = parquet.ParquetFile(file.path)
            names = table.schema_arrow.names
            return TypedSheet(str(file), names, lambda index: table.read([names[index]]).column(0))
        case ".dta":
            return StataSheet(file)
        case ".xlsx":
            from neyman_cli.tables.workbooks import open_workbook

            return open_workbook(file, fits)
    text = read_text(file)
    return DelimitedSheet(text, find_header(text, fits))


class TypedSheet(Sheet):
    """Columns that carry their own types."""

    def __init__(self, name: str, header: list[str], fetch: Callable[[int], pa.ChunkedArray]) -> None:
        super().__init__(name, header)
        self._fetch = fetch

    def holds_categories(self, column: str) -> bool:
        return pa.types.is_dictionary(self._values(column).type)

    def _read(self, numbers: Names, labels: Names, texts: Names) -> Cells:
        with library_errors(self.name):
            cells = {name: _encoded(self._labels(name)) for name in labels}
            cells |= {name: self._numbers(name) for name in numbers}
            return cells | {name: as_text(self._values(name)) for name in texts}

    def _values(self, column: str) -> pa.ChunkedArray:
        with library_errors(self.name):
            return self._fetch(self.header.index(column))

    def _labels(self, column: str) -> pa.ChunkedArray:
        return self._values(column)

    def _numbers(self, column: str) -> pa.ChunkedArray:
        values = self._values(column)
        if pa.types.is_temporal(values.type):
            raise self.error("it holds times, not numbers. Convert it to a number, such as seconds.", column=column)
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            return values.cast(pa.float64(), safe=False)
        return as_text(values)


class StataSheet(TypedSheet):
    """A column of numbers may have labels for some or all of its values."""

    def __init__(self, file: DataFile) -> None:
        import pyreadstat

        self._codes, self._facts = pyreadstat.read_dta(file.path)
        super().__init__(str(file), list(self._codes.columns), lambda index: _as_arrow(self._codes.iloc[:, index]))

    def holds_categories(self, column: str) -> bool:
        return 0 < len(self._value_labels(column)) == self._codes[column].nunique()

    def label_of_zero(self, column: str) -> str | None:
        return self._value_labels(column).get(0)

    def _labels(self, column: str) -> pa.ChunkedArray:
        labels = self._value_labels(column)
        if len(set(labels.values())) < len(labels):
            raise self.error("two of its values have the same label. Give each its own.", column=column)
        return _as_arrow(self._codes[column].replace(labels))

    def _numbers(self, column: str) -> pa.ChunkedArray:
        labels = self._value_labels(column)
        pairs = {code: f"{code:g} = '{label}'" for code, label in labels.items()}
        if unanswered := [pairs[code] for code, label in labels.items() if NO_ANSWER.search(label)]:
            cause = f"{listing(unanswered)} would count as a number. Recode it as missing."
            raise self.error(cause, column=column)
        if {"yes", "no"} & {label.strip().lower() for label in labels.values()}:
            return as_text(self._labels(column))
        if labels:
            self.notes.append(f"Read '{column}' by its numbers, not by their labels: {listing(pairs.values(), 5)}.")
        return super()._numbers(column)

    def _value_labels(self, column: str) -> dict[float, str]:
        labels = self._facts.variable_value_labels.get(column, {})
        return {code: labels[code] for code in sorted(set(self._codes[column]) & set(labels))}


def open_frame(frame: object) -> Sheet:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise NeymanError(f"The data must be a path or a pandas DataFrame, not {type(frame).__name__}.")
    named_index = any(name is not None and name not in frame.columns for name in frame.index.names)
    table = frame.reset_index() if named_index else frame
    return TypedSheet("DataFrame", list(map(str, table.columns)), lambda index: _as_arrow(table.iloc[:, index]))


@contextmanager
def library_errors(name: str) -> Iterator[None]:
    """On a damaged file the format libraries raise errors of nearly every type."""
    try:
        yield
    except (NeymanError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or not what its suffix says ({error})"
        raise NeymanError(f"Cannot read {name}: {cause}.") from None


def _as_arrow(column: "pd.Series") -> pa.ChunkedArray:
    import pandas as pd

    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = as_text(_as_arrow(pd.Series(column.cat.categories))).combine_chunks()
        codes = column.cat.codes.to_numpy()
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, names, mask=codes < 0)])
    if column.dtype == object or isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        column = column.astype("string")  # Arrow refuses mixed types, and has no text for the others
    return pa.table({"cells": column}).column(0)


def _encoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return pa.chunked_array([pa.DictionaryArray.from_arrays(encoded.indices, as_text(encoded.dictionary))])
