"""Arrow columns to NumPy and back, through their buffers: Arrow's own conversions import pandas, which is slow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.model.groups import blocks

TIME = pa.timestamp("us")

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def view(chunk: pa.Array, dtype: type | np.dtype) -> np.ndarray:
    """The values of a fixed-width array, without a copy. Those under a null are arbitrary."""
    return np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * np.dtype(dtype).itemsize)


def float_values(column: pa.ChunkedArray, out: Floats | None = None) -> Floats:
    """A copy, with NaN for a null."""
    values = np.empty(len(column)) if out is None else out
    start = 0
    for chunk in filter(len, column.chunks):
        part = values[start : start + len(chunk)]
        part[:] = view(chunk, np.float64)
        if chunk.null_count:
            valid = np.unpackbits(np.frombuffer(chunk.buffers()[0], np.uint8), bitorder="little")
            part[valid[chunk.offset : chunk.offset + len(chunk)] == 0] = np.nan
        start += len(chunk)
    return values


def text_bytes(chunk: pa.Array) -> tuple[Ints, bytes]:
    """All cells of a text array end to end, with where each starts and the last ends."""
    _, bounds, content = chunk.buffers()
    offsets = np.frombuffer(bounds, np.int32, len(chunk) + 1, 4 * chunk.offset)
    return offsets - offsets[0], content[offsets[0] : offsets[-1]].to_pybytes() if content else b""


def starts_with_any(chunk: pa.Array, marks: bytes) -> bool:
    """Whether a cell of a text array starts with one of these bytes, where 0 stands for an empty cell."""
    offsets, content = text_bytes(chunk)
    firsts = (np.frombuffer(content + b"\0", np.uint8)[offsets[:-1]] * (offsets[1:] > offsets[:-1])).tobytes()
    return any(mark in firsts for mark in marks)


def fingerprints(texts: pa.ChunkedArray) -> np.ndarray:
    """Mix each cell's first, middle and last eight bytes into one number. Short ids that count up give rising ones."""
    prints, start = np.empty(len(texts), np.uint64), 0
    for chunk in filter(len, texts.chunks):
        offsets, content = text_bytes(chunk)
        words = np.ndarray(len(content) + 1, "<u8", content + bytes(8), strides=(1,))
        lengths = np.diff(offsets)
        part = prints[start : start + len(chunk)]
        np.left_shift(words[offsets[:-1]], (8 * (8 - np.minimum(lengths, 8))).astype(np.uint8), out=part)
        for least, skipped in (8, lengths - 8), (16, (lengths - 8) >> 1):
            if lengths.max() > least:
                longer = lengths > least
                mixed = part * _ODD_MULTIPLIER
                np.copyto(
                    part, (mixed ^ (mixed >> np.uint64(29))) + words[offsets[:-1] + skipped * longer], where=longer
                )
        part.byteswap(inplace=True)
        start += len(chunk)
    return prints


def all_differ(prints: np.ndarray) -> bool:
    """Apart from blanks, whose print is 0. Sorts in place, which is many times faster than a hash table."""
    if _rises(prints):
        return True
    prints.sort()
    return _rises(prints[np.searchsorted(prints, np.uint64(0), side="right") :])


def _rises(values: np.ndarray) -> bool:
    return all((values[1:][part] > values[:-1][part]).all() for part in blocks(len(values) - 1, 2**16))


def arrow_numbers(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    bitmap = None if valid is None or valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))
    content = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [bitmap, content])


def arrow_texts(texts: Sequence[str]) -> pa.Array:
    content = "".join(texts).encode()
    sizes = map(len, texts if content.isascii() else map(str.encode, texts))
    offsets = np.zeros(len(texts) + 1, np.int32)
    np.cumsum(np.fromiter(sizes, np.int32, len(texts)), out=offsets[1:])
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(content))


def arrow_copy(content: bytes) -> pa.Buffer:
    """Arrow's threads may let go of a buffer late. If Python owns it and is exiting by then, the process aborts."""
    buffer = pa.allocate_buffer(len(content))
    pa.FixedSizeBufferWriter(buffer).write(content)
    return buffer


def decoded(cells: Any) -> Any:
    """A column's values, where it holds codes for them."""
    if not pa.types.is_dictionary(cells.type):
        return cells
    if isinstance(cells, pa.ChunkedArray):
        return pa.chunked_array([decoded(chunk) for chunk in cells.chunks] or [decoded(cells.combine_chunks())])
    values = cells.dictionary
    return (values.cast(pa.string()) if is_text(values.type) else values).take(cells.indices)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_text(cells: Any) -> Any:
    """An array or a chunked one, of any type, as a person would write its cells. A null is empty."""
    cells = decoded(cells)
    kind = cells.type
    if pa.types.is_floating(kind):
        text = _floats_as_text(cells)
    elif pa.types.is_timestamp(kind) and not kind.tz:
        text = _coarsest(cells).cast(pa.string())
    elif is_text(kind) or pa.types.is_null(kind) or (pa.types.is_primitive(kind) and not pa.types.is_duration(kind)):
        text = cells if kind == pa.string() else cells.cast(pa.string())
    else:
        text = arrow_texts([_spelled(cell) for cell in cells.to_pylist()])
        text = pa.chunked_array([text]) if isinstance(cells, pa.ChunkedArray) else text
    return text.fill_null(arrow_texts([""])[0]) if text.null_count else text


def with_labels(cells: pa.ChunkedArray, labels: Mapping[Any, str]) -> pa.ChunkedArray:
    """Codes as their labels. A code without one is spelled out."""
    if not labels:
        return cells
    encoded = cells.combine_chunks().dictionary_encode()
    codes = zip(encoded.dictionary.to_pylist(), as_text(encoded.dictionary).to_pylist(), strict=True)
    return pa.chunked_array([arrow_texts([labels.get(code, text) for code, text in codes]).take(encoded.indices)])


def _floats_as_text(cells: Any) -> Any:
    """Arrow would spell an id of eleven digits with an exponent. Past 2**53 its digits are lost, and it keeps one."""
    import pyarrow.compute as pc

    text, size = cells.cast(pa.string()), pc.abs(cells.cast(pa.float64()))
    low, high = arrow_numbers(np.array([1e9, 2.0**53]))
    long = pc.and_(pc.greater(size, low), pc.less_equal(size, high))
    if not pc.any(long).as_py():
        return text
    whole = pc.and_(long, pc.equal(pc.floor(size), size))
    return pc.if_else(whole, cells.cast(pa.int64(), safe=False).cast(pa.string()), text)


def _coarsest(times: Any) -> Any:
    """Timestamps as days or whole seconds, where that loses nothing."""
    for kind in pa.date32(), pa.timestamp("s"):
        if (coarse := times.cast(kind, safe=False)).cast(times.type).equals(times):
            return coarse
    return times


def _spelled(cell: Any) -> str:
    """For decimals, UUIDs, bytes and whatever else Arrow has no text for, or an odd one such as 0E-9 for zero."""
    from decimal import Decimal

    if isinstance(cell, Decimal):
        text = f"{cell:f}"
        return text.rstrip("0").removesuffix(".") if "." in text else text
    if isinstance(cell, bytes):
        text = cell.decode(errors="surrogateescape")
        return text if text.isprintable() else cell.hex()
    return "" if cell is None else str(cell)
