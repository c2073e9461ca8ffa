"""Write Stata files and Excel workbooks, which have fewer types than a table, and limits of their own."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from neyman_cli.core.errors import NeymanError
from neyman_cli.tables.buffers import TIME, as_text, decoded
from neyman_cli.tables.sheet import STATA_FORMAT, TITLE, VALUE_LABELS

MAX_SHEET_ROWS = 2**20 - 1
MAX_SHEET_COLUMNS = 2**14
MAX_CELL_CHARACTERS = 2**15 - 1
MAX_EXACT = 10**15 - 1  # the largest whole number that both formats show with all its digits
STATA_LONG = 2_147_483_620
STATA_NAME_LENGTH, STATA_TITLE_LENGTH = 32, 80
STATA_RESERVED = re.compile(
    r"_all|_b|byte|_coef|_cons|double|float|if|in|int|long|_[nN]|_pi|_pred|_rc|_skip|str(\d+|L)|using|with"
)


def write_stata(path: Path, table: pa.Table) -> None:
    import pandas as pd
    import pyreadstat

    names = _stata_names(table.column_names)
    columns, titles, formats, value_labels = {}, {}, {}, {}
    for name, field, cells in zip(names, table.schema, table.columns, strict=True):
        metadata, cells = field.metadata or {}, _simplified(cells)
        title = metadata.get(TITLE, b"").decode() or (field.name if name != field.name else "")
        titles[name] = title[:STATA_TITLE_LENGTH] or None
        labels = dict(json.loads(metadata.get(VALUE_LABELS, "[]")))
        if labels := {int(code): text for code, text in labels.items() if _is_stata_code(code)}:
            value_labels[name] = labels
        if pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type):
            cells = cells.cast(pa.float64() if _largest(cells) > STATA_LONG else pa.int32())
        if metadata.get(STATA_FORMAT) and not pa.types.is_temporal(cells.type) and cells.type != pa.string():
            formats[name] = metadata[STATA_FORMAT].decode()
        if cells.type == pa.string():  # the library is three times as slow on pandas' own text type
            columns[name] = pd.Series(cells.to_numpy(), dtype=object)
        else:
            columns[name] = cells.to_pandas(types_mapper={pa.int32(): pd.Int32Dtype()}.get)
    try:
        pyreadstat.write_dta(
            pd.DataFrame(columns),
            path,
            column_labels=titles,
            variable_value_labels=value_labels,
            variable_format=formats,
        )
    except (pyreadstat.PyreadstatError, pyreadstat.ReadstatError) as error:
        raise NeymanError(f"Stata's format cannot hold it ({error}).") from None


def write_workbook(path: Path, table: pa.Table) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError, FileSizeError

    if table.num_rows > MAX_SHEET_ROWS or table.num_columns > MAX_SHEET_COLUMNS:
        raise NeymanError(
            f"it has {table.num_rows:,} rows and {table.num_columns:,} columns, and a sheet holds "
            f"{MAX_SHEET_ROWS:,} and {MAX_SHEET_COLUMNS:,}."
        )
    table = pa.Table.from_arrays([_for_sheet(name, table[name]) for name in table.column_names], table.column_names)
    try:
        with Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
            page = book.add_worksheet()
            page.freeze_panes(1, 0)
            for index, name in enumerate(table.column_names):
                page.set_column(index, index, min(40, max(len(name) + 2, 12)))
                _write_text(page, 0, index, name)
            writers = [_cell_writer(book, page, cells) for cells in table.columns]
            blocks = (zip(*block.to_pydict().values(), strict=True) for block in table.to_batches(10_000))
            for number, row in enumerate((row for block in blocks for row in block), 1):
                for index, cell in enumerate(row):
                    if cell is not None and cell != "":
                        writers[index](number, index, cell)
    except FileCreateError as error:
        raise error.args[0] from None  # the system's own error
    except FileSizeError:
        raise NeymanError("it is too large for a workbook.") from None


def _simplified(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers, truth values, dates and times in UTC stay. All else is text, as are ids too long for a number."""
    cells = decoded(cells)
    kind = cells.type
    if pa.types.is_timestamp(kind):
        return cells.cast(TIME, safe=False)
    if pa.types.is_decimal(kind) and _largest(cells) <= MAX_EXACT:
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(kind) and not pc.any(pc.is_inf(cells)).as_py():
        return pc.if_else(pc.is_nan(cells), None, cells)
    exact = pa.types.is_integer(kind) and _largest(cells) <= MAX_EXACT
    return cells if exact or pa.types.is_boolean(kind) or pa.types.is_date(kind) else as_text(cells)


def _largest(cells: pa.ChunkedArray) -> float:
    return max(abs(end or 0) for end in pc.min_max(cells).as_py().values())


def _is_stata_code(code: Any) -> bool:
    return not isinstance(code, str) and code == int(code)


def _stata_names(names: list[str]) -> list[str]:
    """Stata's names are short, and hold only letters, digits and underscores."""
    made: dict[str, str] = {}
    for name in names:
        word = re.sub(r"\W+", "_", name)
        word = (f"_{word}" if word[0].isdigit() or STATA_RESERVED.fullmatch(word) else word)[:STATA_NAME_LENGTH]
        if made.setdefault(word, name) != name:
            raise NeymanError(f"in Stata the columns '{made[word]}' and '{name}' would both be named {word}.")
    return list(made)


def _for_sheet(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = _simplified(cells)
    if cells.type == pa.float32():
        return cells.cast(pa.string()).cast(pa.float64())  # so that 0.1 stays 0.1
    if pa.types.is_temporal(cells.type) and (pc.min(pc.year(cells)).as_py() or 1901) <= 1900:
        return as_text(cells)  # a spreadsheet's dates are right only from March 1900 on
    if cells.type == pa.string() and (pc.max(pc.utf8_length(cells)).as_py() or 0) > MAX_CELL_CHARACTERS:
        raise NeymanError(f"'{name}' has a cell of over {MAX_CELL_CHARACTERS:,} characters, which a sheet would cut.")
    return cells


def _cell_writer(book: Any, page: Any, cells: pa.ChunkedArray) -> Callable[[int, int, Any], object]:
    """By the column's type. The library's general `write` would turn some text into formulas and links."""
    kind = cells.type
    if kind == pa.string():
        return lambda row, column, cell: _write_text(page, row, column, cell)
    if pa.types.is_temporal(kind):
        style = book.add_format({"num_format": "yyyy-mm-dd" if pa.types.is_date(kind) else "yyyy-mm-dd hh:mm:ss"})
        return lambda row, column, cell: page.write_datetime(row, column, cell, style)
    if pa.types.is_boolean(kind):
        return page.write_boolean
    # In the general format, a long id would show, and be saved to CSV, as 2.54712E+11.
    style = book.add_format({"num_format": "0"}) if pa.types.is_integer(kind) else None
    return lambda row, column, cell: page.write_number(row, column, cell, style)


def _write_text(page: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # which the library would take for its own markup
        page.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        page.write_string(row, column, text)
