"""Arrow's help with a large file: its columns in one pass, and its ids without a Python object for each."""

from array import array
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from neyman_cli.core.text import RISKY_START
from neyman_cli.live.cells import (
    CHECKSUM_LENGTH,
    NUMBER,
    OUTCOME,
    SOLE_OUTCOME,
    TEXT,
    WHOLE,
    Cells,
    Kind,
    Layout,
    Texts,
)
from neyman_cli.tables.buffers import (
    all_differ,
    arrow_copy,
    arrow_numbers,
    arrow_texts,
    fingerprints,
    float_values,
    view,
)

_TYPES = {WHOLE: pa.int64(), NUMBER: pa.float64(), **dict.fromkeys((TEXT, OUTCOME, SOLE_OUTCOME), pa.string())}
_FEW_VALUES = pa.dictionary(pa.int32(), pa.string())


def parse(lines: bytes, layout: Layout, names: Collection[str]) -> Cells:
    """Raises ValueError or KeyError unless each line is a plain row."""
    types = {name: _TYPES.get(layout.get(name, TEXT), _FEW_VALUES) for name in names}
    table = csv.read_csv(
        arrow_copy(lines),
        csv.ReadOptions(column_names=[*layout, "check"]),
        csv.ParseOptions(ignore_empty_lines=False),
        csv.ConvertOptions(column_types=types, include_columns=list(names), null_values=[]),
    )
    return {name: _convert(table[name], layout.get(name, TEXT), b"'" in lines) for name in names}


def line_ends(lines: bytes, offset: int) -> array:
    return _as_array("q", np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n")) + (offset + 1))


def signatures(checks: pa.ChunkedArray) -> tuple[list[int], list[str]]:
    """The rows that hold one, and their checks."""
    rows = np.flatnonzero(view(pc.binary_length(checks).combine_chunks(), np.int32) != CHECKSUM_LENGTH)
    return rows.tolist(), checks.take(arrow_numbers(rows)).to_pylist()


def as_arrow(*parts: Texts) -> pa.ChunkedArray:
    chunks = [[arrow_texts(part)] if isinstance(part, list) else getattr(part, "chunks", [part]) for part in parts]
    return pa.chunked_array([chunk for each in chunks for chunk in each], pa.string())


def first_rows(wanted: Texts, column: Texts) -> Sequence[int]:
    """Matches by sorted fingerprints, which is quicker than a hash table, unless two of the column's are alike."""
    if not len(column) or not len(wanted):
        return array("i", [-1]) * len(wanted)
    keys = fingerprints(as_arrow(column))
    order = np.argsort(keys)
    if not all_differ(keys):  # which sorts them
        found = pc.index_in(as_arrow(wanted), value_set=as_arrow(column))
        return _as_array("i", np.nan_to_num(float_values(found.cast(pa.float64())), nan=-1))
    if wanted is column:
        return range(len(column))
    wanted = as_arrow(wanted)
    asked, numbers = fingerprints(wanted), np.empty(len(wanted), np.int64)
    turn = np.argsort(asked)
    numbers[turn] = order.take(np.searchsorted(keys, asked[turn]), mode="clip") + 1
    return confirmed_rows(numbers, wanted, column)


def confirmed_rows(numbers: Any, claimed: Texts | None, column: Texts) -> Sequence[int]:
    """Numbers from 1 as rows from 0, or -1 where the column does not have the claimed text there."""
    rows = np.asarray(numbers) - 1
    if claimed is not None and len(rows):
        found = as_arrow(column).take(arrow_numbers(rows, (rows >= 0) & (rows < len(column))))
        rows[float_values(pc.equal(found, as_arrow(claimed)).cast(pa.float64())) != 1] = -1
    return _as_array("i", rows)


def scatter(values: array, positions: Sequence[int], cells: Sequence[float]) -> None:
    """Set the values at these positions to those cells that are not NaN. Of two for one position, the later counts."""
    given = ~np.isnan(np.asarray(cells))
    np.asarray(values)[np.asarray(positions)[given]] = np.asarray(cells)[given]


def gather(values: array, positions: Sequence[int]) -> dict[int, float]:
    """Those values at these positions that are not NaN, by their place among the positions."""
    found = np.asarray(values)[np.asarray(positions)]
    places = np.flatnonzero(~np.isnan(found))
    return dict(zip(places.tolist(), found[places].tolist(), strict=True))


def sorted_in(words: bytes, keys: bytes) -> bytes:
    """Words of a key and its row, in order. The keys are those of the rows that come next."""
    older, recent = np.frombuffer(words, np.uint64), np.frombuffer(keys, np.uint32).astype(np.uint64)
    rows = np.arange(len(older), len(older) + len(recent), dtype=np.uint64)
    return np.sort(np.concatenate([older, recent << np.uint64(32) | rows])).tobytes()


def _convert(column: pa.ChunkedArray, kind: Kind, escaped: bool) -> Texts | array:
    if kind is TEXT:
        return pc.replace_substring_regex(column, f"^'({RISKY_START[1:]})", r"\1") if escaped else column
    if kind in (OUTCOME, SOLE_OUTCOME):
        for cell in ("NA", ""):
            if pc.any(found := pc.equal(column, arrow_texts([cell])[0])).as_py():
                column = pc.if_else(found, arrow_texts([str(kind.read(cell))])[0], column)
        column = column.cast(pa.float64())
    values = column.combine_chunks()
    if pa.types.is_dictionary(values.type):
        meanings = np.array(list(map(kind.read, values.dictionary.to_pylist())))
        return _as_array(kind.typecode, meanings[view(values.indices, np.int32)])
    return _as_array(kind.typecode, view(values, np.dtype(kind.typecode).type))


def _as_array(typecode: str, values: np.ndarray) -> array:
    return array(typecode, values.astype(typecode, copy=False).tobytes())
