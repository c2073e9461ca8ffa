"""An append-only CSV file with one row on each line. An append reaches the disk, and counts whole or not at all."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from neyman_cli.core.errors import NeymanError
from neyman_cli.live.plan import CHECK_LENGTH, DamageError

MAX_LINE_BYTES = 2**20
SAVE_AGAIN = "Save it as UTF-8 CSV with commas between the cells"

Cells = list[str]


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if "," in cell or '"' in cell else cell


def as_line(cells: Sequence[str]) -> str:
    return ",".join(map(quoted, cells)) + "\n"


class LogFile:
    def __init__(self, path: Path, header: Cells) -> None:
        self.path, self.header = path, header
        self.end = 0  # bytes that hold acknowledged rows; anything after them is from a call that was cut off
        # While several rows are being appended, this file holds the row counts before and after.
        self._intent = path.with_name(f".{path.name}.appending")

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """The line number and cells of each row, without those that an interrupted call left behind."""
        if not self.path.is_file():
            raise DamageError(self.path, None, "the file is missing", "Put it back")
        before, after = self._read_intent()
        last = before if after and sum(1 for _ in self._whole_rows()) < after else None
        for count, row in enumerate(self._whole_rows()):
            if count == last:
                return
            yield row

    @property
    def leftover(self) -> int:
        """Bytes after the last acknowledged row, once `rows` has run to its end."""
        return self.path.stat().st_size - self.end

    def append(self, rows: Sequence[str], before: int) -> None:
        """Put these lines on disk after the `before` rows that are there. A failure leaves the file as it was."""
        try:
            with self.path.open("r+b", buffering=0) as file:
                self._drop_leftover(file)
                if len(rows) > 1:
                    create_file(self._intent, f"{before} {before + len(rows)}\n")
                self._write(file, "".join(rows).encode())
        except OSError as error:
            raise NeymanError(f"Cannot write {self.path}: {error.strerror}. Nothing was added; try again.") from None
        self._intent.unlink(missing_ok=True)

    def make_durable(self) -> None:
        """A caller that was killed may have left whole rows that are not on disk yet."""
        with suppress(PermissionError), self.path.open("r+b") as file:
            sync(file)

    def _drop_leftover(self, file: IO[bytes]) -> None:
        if self.leftover or self._intent.exists():
            file.truncate(self.end)
            sync(file)
            self._intent.unlink(missing_ok=True)
            sync_folder(self.path.parent)

    def _write(self, file: IO[bytes], content: bytes) -> None:
        file.seek(self.end - 1)
        rest = memoryview(content if file.read(1) == b"\n" else b"\n" + content)
        try:
            while rest:
                rest = rest[os.write(file.fileno(), rest) :]
            sync(file)
        except OSError:
            file.truncate(self.end)
            raise
        self.end = self.path.stat().st_size

    def _read_intent(self) -> tuple[int, int]:
        text = self._intent.read_bytes() if self._intent.exists() else b""
        counts = re.fullmatch(rb"(\d{1,18}) (\d{1,18})\n", text)
        return (int(counts[1]), int(counts[2])) if counts else (0, 0)  # if it is torn, no row was written yet

    def _whole_rows(self) -> Iterator[tuple[int, Cells]]:
        """`end` moves past a row when the next one is asked for."""
        with self.path.open("rb") as file:
            self._check_header(file.readline(MAX_LINE_BYTES))
            self.end = file.tell()
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), start=2):
                if not line.endswith(b"\n") and self._is_torn(number, line):
                    return
                cells = self._split(number, line)
                if any(cells):
                    if len(cells) != len(self.header):
                        raise DamageError(self.path, number, f"it has {len(cells)} cells, not {len(self.header)}")
                    yield number, cells
                self.end += len(line)

    def _is_torn(self, number: int, line: bytes) -> bool:
        """Editors drop the last line end too, so a row that still has its whole check is not torn."""
        if len(line) == MAX_LINE_BYTES:
            raise DamageError(self.path, number, "the line is far too long")
        cells = self._split(number, line.decode(errors="replace").encode().partition(b"\0")[0], strict=False)
        missing = len(self.header) - len(cells)
        return missing > 0 or (missing == 0 and len(cells[-1]) < CHECK_LENGTH) or line.endswith(b"\0")

    def _split(self, number: int, line: bytes, strict: bool = True) -> Cells:
        try:
            text = line.decode().rstrip("\r\n")
            return next(csv.reader([text], strict=strict)) if '"' in text else text.split(",")
        except UnicodeDecodeError:
            raise DamageError(self.path, number, "it is not UTF-8 text", SAVE_AGAIN) from None
        except csv.Error as error:
            raise DamageError(self.path, number, f"it is not a CSV row ({error})") from None

    def _check_header(self, line: bytes) -> None:
        cells = self._split(1, line.removeprefix(b"\xef\xbb\xbf"), strict=False)
        if cells == self.header:
            return
        for mark, name in {";": "semicolons", "\t": "tabs"}.items():
            if mark.join(self.header[:2]).encode() in line.replace(b'"', b""):
                raise DamageError(self.path, 1, f"it has been saved with {name}, as spreadsheets do", SAVE_AGAIN)
        if b"\r" in line.rstrip():
            raise DamageError(self.path, 1, "it has been saved with old Mac line ends", SAVE_AGAIN)
        raise DamageError(self.path, 1, f"the header should be {as_line(self.header).strip()[:200]}")


def sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Make the creation or removal of a file last. Windows cannot open a folder, and needs no such step."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def create_file(path: Path, text: str, mode: int = 0o666) -> None:
    """Write a file that must not exist yet. It has its permissions from the first byte on."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        try:
            file.write(text.encode())
            sync(file)
        except OSError:
            path.unlink()
            raise
    sync_folder(path.parent)
