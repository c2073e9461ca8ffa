"""Sheets whose columns carry their own types: frames of pandas, Polars and Arrow, and Parquet files."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from neyman_cli.core.errors import NeymanError
from neyman_cli.tables.buffers import (
    TIME,
    all_differ,
    arrow_copy,
    arrow_numbers,
    as_text,
    decoded,
    fingerprints,
    float_values,
    is_text,
    view,
)
from neyman_cli.tables.sheet import HEAD_LINES, TITLE, UNTYPED, Cells, Sheet, Wanted
from neyman_cli.tables.text import Source

if TYPE_CHECKING:
    import pandas as pd

VERSIONED_TABLES = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}

# The columns at these positions: their first rows, or all of them for None.
Fetch = Callable[[Sequence[int], int | None], list[pa.ChunkedArray]]


class TypedSheet(Sheet):
    def __init__(self, name: str, header: list[str], fetch: Fetch) -> None:
        super().__init__(name, header)
        self._fetch = fetch
        self._fetched: dict[int, pa.ChunkedArray] = {}
        self._untyped: set[str] = set()
        self._all_kept = False

    def whole(self) -> pa.Table:
        columns, self._all_kept = self._columns(range(len(self.header))), True
        fields = [
            pa.field(name, cells.type, metadata=self._metadata(name))
            for name, cells in zip(self.header, columns, strict=True)
        ]
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))

    def first_cells(self, column: str) -> list[str]:
        return as_text(self._head(column)).to_pylist()

    def holds_categories(self, column: str) -> bool:
        return pa.types.is_dictionary(self._head(column).type)

    def spells_decimals(self) -> bool:
        """Whether any text holds a number with a point or a comma."""
        import pyarrow.compute as pc

        texts = [index for name, index in self._positions.items() if is_text(decoded(self._head(name)).type)]
        marked = (pc.match_substring_regex(as_text(cells), "[0-9][.,][0-9]") for cells in self._columns(texts))
        return any(pc.any(mask).as_py() for mask in marked)

    def _read(self, wanted: Wanted) -> Cells:
        names = [name for group in wanted for name in group]
        values = dict(zip(names, self._columns([self._positions[name] for name in names]), strict=True))
        if not self._all_kept:  # so that each column's memory is free once it is converted
            self._fetched = {}
        with library_errors(self.name):
            cells = {name: values[name].cast(TIME, safe=False) for name in wanted.times if _holds_times(values[name])}
            labels = [name for name in (*wanted.labels, *wanted.times) if name not in cells]
            cells |= {name: _encoded(self._labels(name, values.pop(name))) for name in labels}
            cells |= {name: self._numbers(name, decoded(values.pop(name))) for name in wanted.numbers}
            repeating = [name for name in wanted.keys if not all_differ(_prints(values[name]))]
            return cells | {name: as_text(values[name]) for name in (*wanted.texts, *repeating)}

    def _columns(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        if new := [index for index in positions if index not in self._fetched]:
            with library_errors(self.name):
                self._fetched |= zip(new, self._fetch(new, None), strict=True)
            self._require_rows(len(self._fetched[new[0]]))
        return [self._fetched[index] for index in positions]

    def _head(self, column: str) -> pa.ChunkedArray:
        with library_errors(self.name):
            return self._fetch([self._positions[column]], HEAD_LINES)[0]

    def _metadata(self, column: str) -> dict[bytes, str]:
        return {TITLE: self.titles.get(column, "")} | ({UNTYPED: "."} if column in self._untyped else {})

    def _labels(self, column: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
        return values

    def _numbers(self, column: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_temporal(values.type):
            raise self.error("it holds times, not numbers. Convert it to a number, such as seconds.", column=column)
        if pa.types.is_decimal(values.type):
            values = values.cast(pa.string())  # the direct cast rounds twice
        elif not pa.types.is_primitive(values.type):
            return as_text(values)
        return pa.chunked_array([arrow_numbers(float_values(values.cast(pa.float64(), safe=False)))])


class ParquetSheet(TypedSheet):
    """One file, or a folder of them whose subfolders, such as `arm=control`, hold further columns."""

    def __init__(self, source: Source) -> None:
        from pyarrow import parquet

        content = source.content
        self._file: Any = None
        self._index: dict[str, range] = {}
        if isinstance(content, str) and os.path.isdir(content):
            self._folder, partitions = _open_folder(source.name, content)
            self._schema = self._folder.schema
        else:
            stream = (
                pa.OSFile(os.fsencode(content)) if isinstance(content, str) else pa.BufferReader(arrow_copy(content))
            )
            self._file, partitions = parquet.ParquetFile(stream, buffer_size=2**18, pre_buffer=False), []
            self._schema = self._file.schema_arrow
            self._index = _unstored_index(self._schema, self._file.metadata.num_rows)
        super().__init__(source.name, [*self._index, *self._schema.names], self._from_file)
        self._names, self._untyped = [*self._index, *self._schema.names], set(partitions)

    def _from_file(self, positions: Sequence[int], rows: int | None) -> list[pa.ChunkedArray]:
        names = [self._names[index] for index in positions]
        stored = [name for name in names if name not in self._index]
        if self._file is None:
            table = self._folder.head(rows, columns=stored) if rows else self._folder.to_table(stored)
        elif rows and stored and self._file.metadata.num_rows:
            table = pa.Table.from_batches([next(self._file.iter_batches(rows, columns=stored))])
        else:
            table = self._file.read(stored)
        return [_counted(self._index[name][:rows]) if name in self._index else _plain(table, name) for name in names]


def open_frame(frame: Any) -> Sheet:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        named_index = any(name is not None and name not in frame.columns for name in frame.index.names)
        data = frame.reset_index() if named_index else frame
        return TypedSheet(
            "DataFrame",
            list(map(str, data.columns)),
            lambda positions, rows: [_as_arrow(data.iloc[:rows, index]) for index in positions],
        )
    if not hasattr(frame, "__arrow_c_stream__"):
        way_out = " Call its collect() first." if hasattr(frame, "collect") else ""
        kind = type(frame).__name__
        raise NeymanError(f"The data must be a path, or a frame of pandas, Polars or Arrow, not {kind}.{way_out}")
    with library_errors("DataFrame"):
        table = pa.RecordBatchReader.from_stream(frame).read_all()
    return TypedSheet(
        "DataFrame",
        table.column_names,
        lambda positions, rows: [_plain(table.slice(0, rows), table.column_names[index]) for index in positions],
    )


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


def _open_folder(name: str, path: str) -> tuple[Any, list[str]]:
    """The values in the subfolders' names stay text, or `007` would be 7.

    Files may differ in their columns and types, and Arrow alone would go by the first.
    """
    from pyarrow import dataset

    for kind, log in VERSIONED_TABLES.items():
        if any(Path(path).glob(log)):
            cause = f"it is a table of {kind}, whose files keep deleted and replaced rows, which would count too"
            raise NeymanError(f"Cannot read {name}: {cause}. Export its current rows to Parquet.")
    found = dataset.dataset(path, format="parquet", partitioning="hive", exclude_invalid_files=True)
    if not found.files:
        raise NeymanError(f"Cannot read {name}: it is a folder, and holds no Parquet files. Name a file in it.")
    keys = [key for key in found.schema.names if f"{key}=" in found.files[0].removeprefix(path.replace(os.sep, "/"))]
    partitioning = dataset.partitioning(pa.schema([(key, pa.string()) for key in keys]), flavor="hive")
    folder = dataset.dataset(path, format="parquet", partitioning=partitioning)
    fields: dict[str, set[pa.Field]] = defaultdict(set)
    for schema in folder.schema, *(file.physical_schema for file in folder.get_fragments()):
        for field in schema:
            fields[field.name].add(field)
    fields |= {field.name: {field} for field in partitioning.schema}
    schema = pa.schema(map(_common_field, fields.values()), folder.schema.metadata)
    return dataset.dataset(path, schema, "parquet", partitioning=partitioning), keys


def _common_field(fields: set[pa.Field]) -> pa.Field:
    """Text, where no other type holds them all."""
    try:
        return pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive")[0]
    except pa.ArrowTypeError:
        return next(iter(fields)).with_type(pa.string())


def _unstored_index(schema: pa.Schema, rows: int) -> dict[str, range]:
    """pandas saves an index of evenly spaced numbers as its ends alone."""
    entries = [entry for entry in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(entry, dict)]
    ranges = {entry["name"]: range(entry["start"], entry["stop"], entry["step"]) for entry in entries}
    return {str(name): ids for name, ids in ranges.items() if name and name not in schema.names and len(ids) == rows}


def _counted(ids: range) -> pa.ChunkedArray:
    return pa.chunked_array([arrow_numbers(np.arange(ids.start, ids.stop, ids.step))])


def _plain(table: pa.Table, name: str) -> pa.ChunkedArray:
    """A column in a type that Arrow can compute on. Only pandas knows what its periods and intervals mean."""
    field, cells = table.field(name), table[name]
    extension = getattr(field.type, "extension_name", "") or (field.metadata or {}).get(b"ARROW:extension:name", b"")
    if "pandas." in str(extension):
        import pandas.core.arrays.arrow.extension_types  # noqa: F401  (registers them with Arrow)

        schema = pa.ipc.read_schema(pa.schema([field]).serialize())
        kind = schema.types[0]
        chunks = [kind.wrap_array(getattr(chunk, "storage", chunk)) for chunk in cells.chunks]
        return _as_arrow(pa.chunked_array(chunks, kind).to_pandas())
    if pa.types.is_dictionary(field.type) and field.type.value_type == pa.string_view():
        return _encoded(cells, keep_nulls=True)
    return cells.cast(pa.string()) if field.type == pa.string_view() else cells


def _as_arrow(column: "pd.Series") -> pa.ChunkedArray:
    import pandas as pd

    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = _as_arrow(pd.Series(column.cat.categories)).combine_chunks()
        codes = column.cat.codes.to_numpy()
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, names, mask=codes < 0)])
    if not isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):  # for which Arrow has no text
        try:
            return pa.table({"cells": column}).column(0)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            pass  # its cells have several types
    return pa.table({"cells": column.astype("string")}).column(0)


def _holds_times(values: pa.ChunkedArray) -> bool:
    return pa.types.is_timestamp(values.type) or pa.types.is_date(values.type)


def _prints(values: pa.ChunkedArray) -> np.ndarray:
    """Equal for equal cells. A number is its own print, which spares spelling it."""
    if pa.types.is_integer(values.type) and not values.null_count:
        return view(values.cast(pa.int64(), safe=False).combine_chunks(), np.uint64) ^ np.uint64(2**63)
    return fingerprints(as_text(values))


def _encoded(column: pa.ChunkedArray, keep_nulls: bool = False) -> pa.ChunkedArray:
    column = decoded(column)
    if not pa.types.is_primitive(column.type) and not pa.types.is_decimal(column.type) and not is_text(column.type):
        column = as_text(column)
    encoded = column.dictionary_encode(null_encoding="mask" if keep_nulls else "encode").combine_chunks()
    return pa.chunked_array([pa.DictionaryArray.from_arrays(encoded.indices, as_text(encoded.dictionary))])
