"""A file's bytes, wherever they are, and those of a text file as UTF-8 that can be read more than once."""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePath
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from neyman_cli.core.errors import NeymanError
from neyman_cli.tables.buffers import arrow_copy

MAX_BYTES = 8 * 2**30
MAX_LINE_BYTES = 2**20

GZIP_MAGIC = b"\x1f\x8b"
CONTROL_BYTES = re.compile(rb"[\x00-\x08]")
WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Source(NamedTuple):
    name: str  # for messages
    suffix: str
    content: str | bytes  # an absolute path, or the bytes of a pipe or of an archive's member

    @classmethod
    def at(cls, path: str) -> "Source":
        suffix = PurePath(path).suffix.lower()
        if path != "-" and (os.path.isfile(path) or os.path.isdir(path)):
            return cls(path, suffix, os.path.abspath(path))
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as stream:
            return cls.drained("standard input" if path == "-" else path, suffix, stream)

    @classmethod
    def drained(cls, name: str, suffix: str, stream: IO[bytes]) -> "Source":
        content = io.BytesIO()
        for block in iter(lambda: stream.read(MAX_LINE_BYTES), b""):
            check_size(name, content.tell() + content.write(block))
        return cls(name, suffix, content.getvalue())

    def open(self) -> IO[bytes]:
        return open(self.content, "rb") if isinstance(self.content, str) else io.BytesIO(self.content)

    def start(self) -> bytes:
        with self.open() as stream:
            return stream.read(8)


class Survey(NamedTuple):
    size: int
    utf8: bool
    quoted: bool
    lines: int
    tail: bytes  # the last few lines


class Text:
    def __init__(self, name: str, content: str | bytes, compression: str | None = None, note: str = "") -> None:
        """`content` is a path where the file needs no change: a large one then never sits in memory."""
        self.name, self.compression, self.note = name, compression, note
        self._source = content if isinstance(content, str) else arrow_copy(content)

    def open(self) -> pa.NativeFile:
        source = pa.OSFile(os.fsencode(self._source)) if isinstance(self._source, str) else self._source
        return pa.input_stream(source, compression=self.compression)

    def read(self, size: int | None = None) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def blocks(self, start: int, size: int) -> Iterator[bytes]:
        with self.open() as stream:
            stream.read(start)
            yield from iter(lambda: stream.read(size), b"")

    def pieces(self, start: int) -> Iterator[bytes]:
        """Blocks that end with a line, and not between two quotation marks."""
        held: list[bytes | memoryview] = []
        quotes = 0
        for block in self.blocks(start, 2 * MAX_LINE_BYTES):
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
            quotes += _count(block, b'"') if self.survey.quoted else 0
            if end and (quotes - block.count(b'"', end)) % 2 == 0:
                yield b"".join([*held, memoryview(block)[:end]])
                held = [block[end:]]
            else:
                held.append(block)
        yield b"".join(held)

    def lines(self, encoding: str = "utf-8-sig") -> Iterator[str]:
        with io.TextIOWrapper(self.open(), encoding=encoding, newline="") as stream:
            yield from stream

    @cached_property
    def survey(self) -> Survey:
        """One pass in constant memory, which also holds the limits."""
        size, utf8, quoted, ends, tail = 0, True, False, 0, b""
        decoder = codecs.getincrementaldecoder("utf-8")()
        for block in self.blocks(0, MAX_LINE_BYTES):
            size += len(block)
            check_size(self.name, size)
            found = _count_line_ends(block)
            if len(block) == MAX_LINE_BYTES and not found:
                raise NeymanError(f"{self.name}: a line is longer than the limit of {MAX_LINE_BYTES:,} bytes.")
            utf8 = utf8 and ((block.isascii() and tail.isascii()) or _decodes(decoder, block))
            ends += found - (tail[-1:] + block[:1] == b"\r\n")
            quoted, tail = quoted or b'"' in block, (tail + block[-8192:])[-8192:]
        ends += not tail.endswith((b"\n", b"\r"))
        return Survey(size, utf8 and _decodes(decoder, b"\n"), quoted, ends, tail)


def read_text(source: Source, encoding: str | None) -> Text:
    if isinstance(source.content, str):
        check_size(source.name, os.path.getsize(source.content))
    text = Text(source.name, source.content, "gzip" if source.start().startswith(GZIP_MAGIC) else None)
    start = text.read(4)
    encoding = encoding or next((name for mark, name in WIDE_MARKS.items() if start.startswith(mark)), None)
    if not text.survey.utf8 or encoding:
        text = _decoded(text, encoding) if encoding else _mended(text)
    if CONTROL_BYTES.search(text.read(256)):
        raise NeymanError(
            f"{text.name}: this is not plain text. Give the file its format's suffix (.xlsx, .xls, .parquet, .dta, "
            ".sav, .zip), save it as CSV, or name its encoding with --encoding."
        )
    return text


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise NeymanError(f"{name}: it holds more than the limit of {MAX_BYTES >> 30} GiB. Keep only needed columns.")


def _decoded(text: Text, encoding: str) -> Text:
    try:
        return Text(text.name, text.read().decode(encoding).encode(errors="replace"))
    except (LookupError, UnicodeError) as error:
        raise NeymanError(f"{text.name}: {error}. Name the right encoding with --encoding.") from None


def _mended(text: Text) -> Text:
    """Read only the bytes that are not UTF-8 as Windows-1252, so that one of them cannot garble the others."""
    raw = text.read()
    content = raw.decode(errors="surrogateescape")
    strays = re.compile("[\udc80-\udcff]")
    first = next(strays.finditer(content)).start()
    line = 1 + max(content.count("\n", 0, first), content.count("\r", 0, first))
    if len(content) == len(raw):  # no letter is in UTF-8
        content = raw.decode("cp1252", "replace")
    else:
        content = strays.sub(lambda stray: bytes([ord(stray[0]) - 0xDC00]).decode("cp1252", "replace"), content)
    note = f"Read bytes that are not UTF-8 as Windows-1252, first on line {line:,}. Name another with --encoding."
    return Text(text.name, content.encode(), note=note)


def _decodes(decoder: codecs.IncrementalDecoder, block: bytes) -> bool:
    try:
        decoder.decode(block)
    except UnicodeDecodeError:
        return False
    return True


def _count(block: bytes, byte: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte[0]))


def _count_line_ends(block: bytes) -> int:
    if b"\r" not in block:
        return _count(block, b"\n")
    codes = np.frombuffer(block, np.uint8)
    feeds, returns = codes == ord("\n"), codes == ord("\r")
    return int(np.count_nonzero(feeds) + np.count_nonzero(returns[:-1] > feeds[1:]) + returns[-1])
