"""Write a table of units, at full precision, in a form that the reader takes back unchanged."""

import csv
import io
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.files import Destination, atomic_output
from neyman_cli.core.text import RISKY_START, escape_formula
from neyman_cli.model.data import Labels
from neyman_cli.tables.buffers import arrow_numbers, arrow_texts

TABLE_SUFFIXES = (".csv", ".csv.gz", ".parquet")
ROWS_PER_BLOCK = 100_000

ColumnData = Mapping[str, Any]  # NumPy arrays, Labels, Arrow text, or lists of text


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
    check_table_suffix(destination)
    suffix = Path(destination).suffix.lower()
    with atomic_output(destination) as draft:
        if suffix == ".parquet":
            from pyarrow import parquet

            parquet.write_table(arrow_table(columns), draft)
        else:
            with pa.output_stream(draft, compression="gzip" if suffix == ".gz" else None) as stream:
                write_csv(stream, columns)


def write_csv(stream: IO[bytes], columns: ColumnData) -> None:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(escape_formula, columns))
    stream.write(header.getvalue().encode())
    table = arrow_table(columns)
    threads = pa.cpu_count()
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, table.num_rows, threads * ROWS_PER_BLOCK):
            blocks = [table.slice(start + index * ROWS_PER_BLOCK, ROWS_PER_BLOCK) for index in range(threads)]
            for text in pool.map(_as_csv, blocks):
                stream.write(text)


def arrow_table(columns: ColumnData) -> pa.Table:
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


def _as_csv(block: pa.Table) -> pa.Buffer:
    import pyarrow.compute as pc

    quoting = "none"  # Arrow quotes every text cell or none
    for index, column in enumerate(block.columns):
        if column.type == pa.string() and pc.any(pc.match_substring_regex(column, f'{RISKY_START}|[,"\r\n]')).as_py():
            safe = arrow_texts([escape_formula(cell or "") for cell in column.to_pylist()])
            block, quoting = block.set_column(index, block.field(index), safe), "needed"
    sink = pa.BufferOutputStream()
    arrow_csv.write_csv(block, sink, arrow_csv.WriteOptions(include_header=False, quoting_style=quoting))
    return sink.getvalue()
