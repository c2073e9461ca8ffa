"""Unit ids, which stay text: `007` is not 7, and `NA` can be a unit."""

import numpy as np
import pyarrow as pa

from neyman_cli.model.data import Repeats
from neyman_cli.tables.buffers import arrow_numbers

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def find_repeats(ids: pa.ChunkedArray) -> Repeats | None:
    """Sorting fingerprints is many times faster than a hash table of the ids, so only suspects go into one."""
    prints = _fingerprints(ids)
    prints.sort()
    shared = prints[1:][prints[1:] == prints[:-1]]
    if not len(shared):
        return None
    import pyarrow.compute as pc

    suspects = ids.take(arrow_numbers(np.flatnonzero(np.isin(_fingerprints(ids), shared))))
    counts = pc.value_counts(suspects.filter(pc.binary_length(suspects).cast(pa.bool_())))
    extra = np.array(counts.field("counts").to_pylist(), dtype=np.int64) - 1
    if not extra.any():
        return None
    return Repeats(int(extra.sum()), counts.field("values")[int(np.argmax(extra > 0))].as_py())


def _fingerprints(ids: pa.ChunkedArray) -> np.ndarray:
    """Mix each id's first and last eight bytes into one number."""
    prints, start = np.empty(len(ids), np.uint64), 0
    for chunk in filter(len, ids.chunks):
        _, offset_buffer, content = chunk.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32, len(chunk) + 1, 4 * chunk.offset)
        padded = content.to_pybytes() + bytes(8)
        words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
        lengths = np.diff(offsets)
        part = prints[start : start + len(chunk)]
        np.left_shift(words[offsets[:-1]], (8 * (8 - np.minimum(lengths, 8))).astype(np.uint8), out=part)
        if lengths.max() > 8:
            part += _ODD_MULTIPLIER * words[np.maximum(offsets[1:] - 8, 0)] * (lengths > 8)
        start += len(chunk)
    return prints
