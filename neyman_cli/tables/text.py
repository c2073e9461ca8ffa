"""A file's bytes as UTF-8 text that can be read more than once."""

import io
import os
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.sources import DataFile

MAX_BYTES = 8 * 2**30
MAX_LINE_BYTES = 2**20

GZIP_MAGIC = b"\x1f\x8b"
CONTROL_BYTES = re.compile(rb"[\x00-\x08]")


class Survey(NamedTuple):
    ascii: bool
    quoted: bool
    lines: int
    tail: bytes  # the last few lines


class Text:
    def __init__(self, name: str, content: str | bytes, compression: str | None = None) -> None:
        """`content` is a path where the file needs no change: a large one then never sits in memory."""
        self.name, self.compression = name, compression
        self._source = content if isinstance(content, str) else _arrow_copy(content)

    def open(self) -> pa.NativeFile:
        return pa.input_stream(self._source, compression=self.compression)

    def read(self, size: int | None = None) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def blocks(self) -> Iterator[bytes]:
        with self.open() as stream:
            yield from iter(lambda: stream.read(MAX_LINE_BYTES), b"")

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self.open(), encoding="utf-8", newline="") as stream:
            yield from stream

    @cached_property
    def survey(self) -> Survey:
        """One pass in constant memory, which also holds the limits."""
        size, plain, quoted, ends, tail = 0, True, False, 0, b""
        for block in self.blocks():
            size += len(block)
            _check_size(self.name, size)
            if len(block) == MAX_LINE_BYTES and b"\n" not in block and b"\r" not in block:
                raise NeymanError(f"{self.name}: a line is longer than the limit of {MAX_LINE_BYTES:,} bytes.")
            plain, quoted = plain and block.isascii(), quoted or b'"' in block
            ends += np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")) or block.count(b"\r")
            tail = (tail + block[-8192:])[-8192:]
        return Survey(plain, quoted, ends + (not tail.endswith((b"\n", b"\r"))), tail)


def read_text(file: DataFile) -> Text:
    text = _open(file)
    if not text.survey.ascii or file.encoding:
        text = Text(text.name, _decode(text, file.encoding).removeprefix("\ufeff").encode(errors="replace"))
    if CONTROL_BYTES.search(text.read(256)):
        raise NeymanError(
            f"{text.name}: this is not plain text. Give a workbook, Parquet or Stata file its suffix "
            "(.xlsx, .parquet, .dta), save it as CSV, or name its encoding with --encoding."
        )
    return text


def _open(file: DataFile) -> Text:
    name = "standard input" if str(file) == "-" else str(file)
    with open(sys.stdin.fileno() if str(file) == "-" else file.path, "rb", closefd=str(file) != "-") as stream:
        compression = "gzip" if stream.peek(2).startswith(GZIP_MAGIC) else None
        if str(file) != "-" and os.path.isfile(file.path):
            _check_size(name, os.path.getsize(file.path))
            return Text(name, os.path.abspath(file.path), compression)
        content = io.BytesIO()  # a pipe can be read only once
        for block in iter(lambda: stream.read(MAX_LINE_BYTES), b""):
            _check_size(name, content.tell() + content.write(block))
        return Text(name, content.getvalue(), compression)


def _decode(text: Text, encoding: str | None) -> str:
    try:
        if encoding:
            return text.read().decode(encoding)
        import ftfy

        return ftfy.guess_bytes(text.read())[0]
    except (LookupError, UnicodeError) as error:
        raise NeymanError(f"{text.name}: {error}. Name the right encoding with --encoding.") from None


def _arrow_copy(content: bytes) -> pa.Buffer:
    """Arrow's threads may let go of a buffer late. If Python owns it and is exiting by then, the process aborts."""
    buffer = pa.allocate_buffer(len(content))
    pa.FixedSizeBufferWriter(buffer).write(content)
    return buffer


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise NeymanError(f"{name}: it holds more than the limit of {MAX_BYTES >> 30} GiB. Keep only needed columns.")
