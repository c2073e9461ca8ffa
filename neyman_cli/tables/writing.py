"""Write a table of units, at full precision, in a form that the reader takes back unchanged."""

import gzip
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.files import Destination, atomic_output
from neyman_cli.core.text import RISKY_START, escape_formula
from neyman_cli.model.data import Labels
from neyman_cli.tables.buffers import arrow_numbers, arrow_texts, as_text, starts_with_any, text_bytes, with_labels
from neyman_cli.tables.pieces import in_order
from neyman_cli.tables.sheet import HEAD_LINES, UNTYPED, VALUE_LABELS

if TYPE_CHECKING:
    import pandas as pd

TABLE_SUFFIXES = (".csv", ".csv.gz", ".parquet", ".dta", ".xlsx")
CELLS_PER_BLOCK = 400_000

ColumnData: TypeAlias = Mapping[str, Any] | pa.Table  # by name: NumPy arrays, Labels, Arrow arrays, or lists of text


def log_columns(
    arms: Sequence[str],
    arm: Ints,
    outcome: Floats,
    probabilities: Floats,
    batch: Ints | Labels | None = None,
    unit: Sequence[str] | None = None,
) -> dict[str, Any]:
    """The log shape, from a rows x arms array of probabilities. Units are numbered unless their ids are given."""
    return {
        "unit": np.arange(1, len(arm) + 1) if unit is None else unit,
        **({} if batch is None else {"batch": batch}),
        "arm": Labels(arm, tuple(arms)),
        "outcome": outcome,
        **{f"p_{name}": probabilities[:, index] for index, name in enumerate(arms)},
    }


def check_table_suffix(destination: Destination) -> None:
    if not str(destination).lower().endswith(TABLE_SUFFIXES):
        raise NeymanError(f"Cannot write {destination}: a table's name must end in {', '.join(TABLE_SUFFIXES)}.")


def write_table(destination: Destination, columns: ColumnData) -> None:
    with table_draft(destination, columns):
        pass


@contextmanager
def table_draft(destination: Destination, columns: ColumnData) -> Iterator[None]:
    """Write the table, but put it in place only if the block succeeds. A format's limits are met before it runs."""
    check_table_suffix(destination)
    with atomic_output(destination) as draft:
        try:
            _write(draft, arrow_table(columns))
        except NeymanError as error:
            raise NeymanError(f"Cannot write {destination}: {error} Write .csv or .parquet instead.") from None
        yield


def _write(path: Path, table: pa.Table) -> None:
    match path.suffix.lower():
        case ".parquet":
            from pyarrow import parquet

            table = _plain(_with_numbers(table))
            repetitive = [name for name in table.column_names if _has_few_values(table[name])]
            with path.open("wb") as stream:
                parquet.write_table(table, stream, use_dictionary=repetitive)
        case ".dta":
            from neyman_cli.tables.typed_writing import write_stata

            write_stata(path, _with_numbers(table))
        case ".xlsx":
            from neyman_cli.tables.typed_writing import write_workbook

            write_workbook(path, _plain(_with_numbers(table)))
        case suffix:
            with path.open("wb") as stream:
                write_csv(stream, table, compressed=suffix == ".gz")


def write_csv(stream: IO[bytes], columns: ColumnData, compressed: bool = False) -> None:
    table = _plain(arrow_table(columns))
    header = pa.Table.from_arrays([arrow_texts([name]) for name in table.column_names], names=table.column_names)
    blocks = [*header.to_batches(), *table.to_batches(max(1000, CELLS_PER_BLOCK // table.num_columns))]

    def encode(block: pa.RecordBatch) -> bytes:
        # Each block is a gzip member of its own, so that all cores compress. Harder compression gains little.
        return gzip.compress(_as_csv(block), 1, mtime=0) if compressed else _as_csv(block)

    stream.writelines(in_order(encode, filter(len, blocks)))


def as_frame(columns: ColumnData) -> "pd.DataFrame":
    return _plain(_with_numbers(arrow_table(columns))).to_pandas()


def arrow_table(columns: ColumnData) -> pa.Table:
    if isinstance(columns, pa.Table):
        return columns
    return pa.Table.from_arrays([_as_arrow(column) for column in columns.values()], names=list(columns))


def _as_arrow(column: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(column, Labels):
        codes = np.asarray(column.codes, dtype=np.int32)
        return arrow_texts(column.names).take(arrow_numbers(codes, codes >= 0))
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if not isinstance(column, np.ndarray) and all(isinstance(cell, str) for cell in column[:1]):
        return arrow_texts(column)
    values = np.asarray(column)
    return arrow_numbers(values, ~np.isnan(values))


def _plain(table: pa.Table) -> pa.Table:
    """For formats without value labels: a coded column shows its labels, if all its values have one."""
    columns = table.columns
    for index, field in enumerate(table.schema):
        labels = dict(json.loads((field.metadata or {}).get(VALUE_LABELS, "[]")))
        if labels and set(columns[index].unique().drop_null().to_pylist()) <= set(labels):
            columns[index] = with_labels(columns[index], labels)
    return pa.Table.from_arrays(columns, names=table.column_names)


def _with_numbers(table: pa.Table) -> pa.Table:
    """A text file has no types, so its columns of plain numbers become numbers for a format that has."""

    def convert(index: int) -> pa.ChunkedArray:
        mark = (table.field(index).metadata or {}).get(UNTYPED)
        return table[index] if mark is None else _numbers_if_plain(table[index], mark.decode())

    columns = list(in_order(convert, range(table.num_columns)))
    fields = [field.with_type(cells.type) for field, cells in zip(table.schema, columns, strict=True)]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _numbers_if_plain(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Not so `007`, `+254712`, ids of over 15 digits, or codes of which 1.1 and 1.10 are two."""
    import pyarrow.compute as pc

    fraction = f"([{mark}][0-9]+)?([eE][-+][0-9][0-9]?)?" if mark else ""
    pattern = f"^(-?(0|[1-9][0-9]{{0,14}}){fraction}|NA|)$"
    if not all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in (cells[:HEAD_LINES], cells)):
        return cells
    texts = pc.if_else(pc.is_in(cells, value_set=arrow_texts(["", "NA"])), pa.nulls(1, pa.string())[0], cells)
    if texts.null_count == len(texts):
        return cells
    content = b"".join(text_bytes(chunk)[1] for chunk in cells.chunks)
    if not any(sign in content for sign in (b".", b",", b"e", b"E")):
        return texts.cast(pa.int64())
    numbers = (pc.replace_substring(texts, ",", ".") if mark == "," else texts).cast(pa.float64())
    padded = pc.any(pc.and_(pc.ends_with(texts, "0"), pc.match_substring(texts, mark))).as_py()
    return cells if padded and len(numbers.unique()) < len(texts.unique()) else numbers


def _has_few_values(cells: pa.Array | pa.ChunkedArray) -> bool:
    top = cells[:1000]
    return (pa.types.is_primitive(top.type) or top.type == pa.string()) and 4 * len(top.unique()) < len(top)


def _as_csv(block: pa.RecordBatch) -> bytes:
    import pyarrow.compute as pc

    comma, line_end, nothing = arrow_texts([",", "\n", ""])
    *firsts, last = map(_as_cells, block.columns)
    return text_bytes(
        pc.binary_join_element_wise(*firsts, pc.binary_join_element_wise(last, nothing, line_end), comma)
    )[1]


def _as_cells(values: pa.Array) -> pa.Array:
    """A column as CSV spells it, with quotation marks only where a cell needs them."""
    import pyarrow.compute as pc

    if pa.types.is_floating(values.type) and _has_few_values(values):  # spelling a float is slow
        encoded = values.dictionary_encode(null_encoding="encode")
        return as_text(encoded.dictionary).take(encoded.indices)
    cells = as_text(values)
    if pa.types.is_primitive(values.type):
        return cells
    if starts_with_any(cells, b"'=+-@\t\r") and not _are_numbers(cells):
        risky = pc.match_substring_regex(cells, RISKY_START)
        escaped = arrow_texts([escape_formula(cell) for cell in cells.filter(risky).to_pylist()])
        cells = pc.replace_with_mask(cells, risky, escaped)
    content = text_bytes(cells)[1]
    if any(mark in content for mark in b',"\r\n'):
        quote, nothing = arrow_texts(['"', ""])
        quoted = pc.binary_join_element_wise(quote, pc.replace_substring(cells, '"', '""'), quote, nothing)
        cells = pc.if_else(pc.match_substring_regex(cells, '[,"\r\n]'), quoted, cells)
    return cells


def _are_numbers(cells: pa.Array) -> bool:
    """Whether all cells are blanks or numbers, which no spreadsheet runs, though they may start with a minus."""
    import pyarrow.compute as pc

    if text_bytes(cells)[1].translate(None, b"0123456789.-+eENA"):
        return False
    blank = pc.is_in(cells, value_set=arrow_texts(["", "NA"]))
    try:
        cells.filter(pc.invert(blank)).cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True
