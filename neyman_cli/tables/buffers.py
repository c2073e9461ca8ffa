"""Arrow columns to NumPy and back, through their buffers: Arrow's own conversions import pandas, which is slow."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from neyman_cli.core.arrays import Floats


def view(chunk: pa.Array, dtype: type) -> np.ndarray:
    """The values of a fixed-width array, without a copy. Those under a null are arbitrary."""
    return np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * np.dtype(dtype).itemsize)


def float_values(column: pa.ChunkedArray) -> Floats:
    values = np.empty(len(column))
    start = 0
    for chunk in filter(len, column.chunks):
        part = values[start : start + len(chunk)]
        part[:] = view(chunk, np.float64)
        if chunk.null_count:
            valid = np.unpackbits(np.frombuffer(chunk.buffers()[0], np.uint8), bitorder="little")
            part[valid[chunk.offset : chunk.offset + len(chunk)] == 0] = np.nan
        start += len(chunk)
    return values


def arrow_numbers(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    bitmap = None if valid is None or valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))
    content = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [bitmap, content])


def arrow_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def as_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Cells of any type as text, empty where they are null."""
    text = cells.cast(pa.string())
    if pa.types.is_floating(cells.type):  # Arrow would spell an id of eleven digits with an exponent
        import pyarrow.compute as pc

        digits = cells.cast(pa.int64(), safe=False)
        text = pc.if_else(pc.equal(digits.cast(cells.type, safe=False), cells), digits.cast(pa.string()), text)
    return text.fill_null(arrow_texts([""])[0])
