"""Parse delimited text a piece at a time on every core, keeping of each piece only what is wanted."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from neyman_cli.tables.buffers import (
    TIME,
    all_differ,
    arrow_copy,
    arrow_numbers,
    arrow_texts,
    fingerprints,
    float_values,
    starts_with_any,
    view,
)

LABEL = pa.dictionary(pa.int32(), pa.string())
MAX_THREADS = 16  # one thread hands out the pieces, and cannot feed more

Piece = TypeVar("Piece")
Part = TypeVar("Part")


def in_order(work: Callable[[Piece], Part], pieces: Iterable[Piece]) -> Iterator[Part]:
    """Like `map`, on threads that stay only a few pieces ahead."""
    threads = min(pa.cpu_count(), MAX_THREADS)
    pending: deque[Future[Part]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for piece in pieces:
            pending.append(pool.submit(work, piece))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


@dataclass(frozen=True)
class Parser:
    width: int
    separator: str
    decimal: str
    types: dict[int, pa.DataType]  # by the column's position
    keys: Collection[int] = ()  # columns of which it only matters whether a cell repeats

    def parse(self, pieces: Iterable[bytes], most_rows: int) -> tuple[int, dict[int, pa.ChunkedArray], list[int]]:
        """The number of rows, the columns other than keys, and the keys that may repeat. Raises `ArrowInvalid`."""
        # Filled in place, so that a large column never exists twice.
        floats = {index: np.empty(most_rows) for index, kind in self.types.items() if kind == pa.float64()}
        prints = {index: np.empty(most_rows, np.uint64) for index in self.keys}
        codes = {index: np.empty(most_rows, np.int8) for index, kind in self.types.items() if kind == LABEL}
        chunks: dict[int, list[pa.Array]] = {index: [] for index in self.types.keys() - floats - prints.keys()}
        rows = 0
        for size, part in in_order(self._reduced, filter(None, pieces)):
            for index, cells in part.items():
                if index in floats:
                    float_values(cells, floats[index][rows : rows + size])
                elif index in prints:
                    prints[index][rows : rows + size] = cells
                elif index in codes and cells.num_chunks == 1 and len(cells.chunk(0).dictionary) < 128:
                    chunks[index].append(_with_small_codes(cells.chunk(0), codes[index][rows : rows + size]))
                else:
                    chunks[index] += cells.chunks
            rows += size
        chunks |= {index: [arrow_numbers(values[:rows])] for index, values in floats.items()}
        columns = {index: _joined(parts) for index, parts in chunks.items() if rows}
        return rows, columns, [index for index in self.keys if not all_differ(prints.pop(index)[:rows])]

    def _reduced(self, piece: bytes) -> tuple[int, dict[int, Any]]:
        table = self._table(piece)
        columns = zip(self.types, table.columns, strict=True)
        return table.num_rows, {index: fingerprints(cells) if index in self.keys else cells for index, cells in columns}

    def _table(self, piece: bytes) -> pa.Table:
        """Rows of nothing but separators are no rows. Looking for them is slow, so it waits for a sign of one."""
        with suppress(pa.ArrowInvalid):
            table = self._read(piece)
            if not all(map(_may_have_blank, sorted(table.columns, key=lambda cells: cells.type == pa.string()))):
                return table
        filler = rf'(?:[ \t\x1a{re.escape(self.separator)}]|" *")++'.encode()
        return self._read(re.sub(rb"([\r\n])" + filler + rb"(?![^\r\n])", rb"\1", b"\n" + piece))

    def _read(self, piece: bytes) -> pa.Table:
        types = {str(index): kind for index, kind in self.types.items()}
        # A byte-order mark at the top is Arrow's to skip, but in a joined file it is a sign of a second header.
        content = arrow_copy(b"\n" + piece if piece.startswith("\ufeff".encode()) else piece)
        return arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=list(map(str, range(self.width))), use_threads=False, block_size=2**23),
            arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=len(content) > 2**23),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[""],
                decimal_point=self.decimal,
                check_utf8=False,  # the survey did
            ),
        )


def _may_have_blank(cells: pa.ChunkedArray) -> bool:
    if cells.type not in (LABEL, pa.string()):
        return cells.null_count > 0
    texts = (chunk.dictionary if cells.type == LABEL else chunk for chunk in cells.chunks)
    return any(starts_with_any(chunk, b"\0 \t\x1a") for chunk in texts)


def _with_small_codes(labels: pa.DictionaryArray, codes: np.ndarray) -> pa.DictionaryArray:
    """The dictionary is copied too, or it would keep the parser's thread from using that memory again."""
    codes[:] = view(labels.indices, np.int32)
    return pa.DictionaryArray.from_arrays(arrow_numbers(codes), arrow_texts(labels.dictionary.to_pylist()), safe=False)


def _joined(chunks: list[pa.Array]) -> pa.ChunkedArray:
    if pa.types.is_timestamp(chunks[0].type):
        return pa.chunked_array([chunk.view(TIME) for chunk in chunks])  # in UTC, and so without a zone
    mixed = len({chunk.type for chunk in chunks}) > 1
    return pa.chunked_array([chunk.cast(LABEL) for chunk in chunks] if mixed else chunks)
