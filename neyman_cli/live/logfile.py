"""An append-only CSV file with one row on each line. An append reaches the disk, and counts whole or not at all.

An append's last row holds a signature of all its lines, and of the append before it. Rows after the last signature are
from a call that was cut off. The other rows hold a short checksum, whose only use is to point at an edited line.
"""

import csv
import io
import os
from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import suppress
from hashlib import blake2b
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import IO, NamedTuple

from neyman_cli.core.errors import NeymanError
from neyman_cli.live.cells import CHECKSUM_LENGTH, TEXT, Cells, Layout, header_line, line_endings, spell_rows
from neyman_cli.live.disk import sync, write_all
from neyman_cli.live.plan import DamageError
from neyman_cli.live.secret import CHECK_LENGTH, Secret, spell_check

MAX_LINE_BYTES = 2**20
LARGE_BYTES = 2**21  # from here on, Arrow is worth its import
CHUNK_BYTES = 2**22
CHUNK_CELLS = 100_000
SAVE_AGAIN = "Save it as UTF-8 CSV with commas between the cells"


class Tip(NamedTuple):
    """Where the rows that count end."""

    rows: int = 0
    end: int = 0  # in bytes
    check: str = ""


class ReadRows(NamedTuple):
    cells: Cells
    ends: array  # of each row, in bytes
    stops: array  # the row count after each append
    checks: list[str]  # of each append


class LogFile:
    def __init__(self, path: Path, layout: Layout, secret: Secret) -> None:
        self.path, self.layout, self.secret, self.tip = path, layout, secret, Tip()

    @property
    def leftover(self) -> int:
        """Bytes after the tip."""
        return self.path.stat().st_size - self.tip.end

    def read(self, acknowledged: int = 0) -> ReadRows:
        """Every row that counts, unverified. This finds the tip."""
        cells, ends, stops, checks = self._read([*self.layout, "check"])
        count = self._counted(stops, acknowledged)
        appends = bisect_left(stops, count + 1)
        if count < len(ends):
            cells = {name: column[:count] for name, column in cells.items()}
        self.tip = Tip(count, ends[count - 1], checks[appends - 1]) if count else Tip(end=self.tip.end)
        return ReadRows(cells, ends, stops[:appends], checks[:appends])

    def columns(self, names: Collection[str]) -> Cells:
        """Of a file that is known to be sound up to its tip."""
        return self._read(names, self.tip.end).cells

    def rows(self, start: int, count: int) -> list[list[str]]:
        """The cells of some rows of such a file. The first is found by bisection."""
        with self.path.open("rb") as file:

            def rows_after(offset: int) -> Iterator[list[str]]:
                file.seek(offset)
                offset += len(file.readline())
                while offset < self.tip.end and (line := file.readline()):
                    if any(cells := self._split(line, offset := offset + len(line))):
                        yield cells

            def number_after(offset: int) -> int:
                return int(next(rows_after(offset), [self.tip.rows + 1])[0])

            return list(islice(rows_after(bisect_left(range(self.tip.end), start + 1, key=number_after)), count))

    def unsigned(self, rows: ReadRows) -> list[int]:
        """The appends whose signature fails, however a spreadsheet has quoted the cells and spelled the numbers."""
        failed = []
        with self.path.open("rb") as file:
            at = len(file.readline())
            for append, (stop, check) in enumerate(zip(rows.stops, rows.checks, strict=True)):
                signer, left = self._signer(rows.checks[append - 1] if append else ""), rows.ends[stop - 1] - at
                at += left
                while left > 2 * CHUNK_BYTES:
                    signer.update(file.read(CHUNK_BYTES))
                    left -= CHUNK_BYTES
                signer.update(file.read(left).rpartition(b",")[0])
                if spell_check(signer) != check and not self.signs(rows, append, rows.cells):
                    failed.append(append)
        return failed

    def signs(self, rows: ReadRows, append: int, cells: Cells) -> bool:
        """Whether the append's signature is that of these cells."""
        start, previous = (rows.stops[append - 1], rows.checks[append - 1]) if append else (0, "")
        *_, last = (part[-1 - CHECK_LENGTH : -1] for part in self._lines(cells, start, rows.stops[append], previous))
        return last == rows.checks[append].encode()

    def edited_row(self, rows: ReadRows, append: int) -> int:
        """The first row of an append that fails its checksum, or else the last, which holds the signature."""
        start, last = rows.stops[append - 1] if append else 0, rows.stops[append] - 1
        bodies = (body for part in self._chunks(start, last) for body in spell_rows(self.layout, rows.cells, *part))
        with self.path.open("rb") as file:
            for row, body in enumerate(bodies, start):
                file.readline() if not row else file.seek(rows.ends[row - 1])
                if line_endings([body])[0][1:-1] not in file.read(rows.ends[row] - file.tell())[-9:]:
                    return row
        return last

    def damage(self, end: int, cause: str, way_out: str = "Undo the edit") -> DamageError:
        """For the line that ends at this byte."""
        with self.path.open("rb") as file:
            parts = (file.read(min(CHUNK_BYTES, end - 1 - at)) for at in range(0, end - 1, CHUNK_BYTES))
            return DamageError(self.path, 1 + sum(part.count(b"\n") for part in parts), cause, way_out)

    def append(self, cells: Cells, count: int) -> None:
        """Number these rows, and put them on disk. A failure leaves the file as it was."""
        rows, end, previous = self.tip
        numbered = {next(iter(self.layout)): range(rows + 1, rows + count + 1), **cells}
        try:
            with self.path.open("r+b", buffering=0) as file:
                self._begin(file, count)
                file.seek(end - 1)
                try:
                    write_all(file, b"" if file.read(1) == b"\n" else b"\n")
                    for part in self._lines(numbered, 0, count, previous):
                        write_all(file, part)
                    sync(file)
                except OSError:
                    file.truncate(end)
                    raise
                self.tip = Tip(rows + count, file.tell(), part[-1 - CHECK_LENGTH : -1].decode())
        except OSError as error:
            raise NeymanError(f"Cannot write {self.path}: {error.strerror}. Nothing was added; try again.") from None

    def make_durable(self) -> None:
        """A caller that was killed may have left whole rows that are not on disk yet."""
        with suppress(PermissionError), self.path.open("r+b") as file:
            sync(file)

    def _counted(self, stops: array, acknowledged: int) -> int:
        return stops[-1] if stops else 0

    def _signer(self, previous: str) -> blake2b:
        return self.secret.signer(previous)

    def _chunks(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        return pairwise([*range(start, stop, CHUNK_CELLS // len(self.layout) + 1), stop])

    def _lines(self, cells: Cells, start: int, stop: int, previous: str) -> Iterator[bytes]:
        signer = self._signer(previous)
        for first, last in self._chunks(start, stop):
            bodies = spell_rows(self.layout, cells, first, last)
            closing = bodies.pop() if last == stop else b""
            pieces = bodies * 2
            pieces[::2], pieces[1::2] = bodies, line_endings(bodies)
            lines = b"".join(pieces)
            signer.update(lines + closing)
            yield lines + closing + b",%b\n" % spell_check(signer).encode() if closing else lines

    def _begin(self, file: IO[bytes], count: int) -> None:
        """Make room after the tip. Whole lines are kept aside, since they may be more than they seem."""
        if self.leftover:
            file.seek(self.tip.end)
            if b"\n" in (rest := file.read()).strip(b"\r\n,"):
                with self.path.with_suffix(".unfinished.txt").open("ab") as aside:
                    aside.write(rest + b"\n")
                    sync(aside)
            file.truncate(self.tip.end)
            sync(file)

    def _read(self, names: Collection[str], size: int | None = None) -> ReadRows:
        """The rows' ends and signatures come only with the check column."""
        if not self.path.is_file():
            raise DamageError(self.path, None, "the file is missing", "Put it back")
        kinds = {name: self.layout[name] for name in names if name != "check"}
        whole = ReadRows(
            {name: array(k.typecode) if k.typecode else [] for name, k in kinds.items()}, array("q"), array("q"), []
        )
        with self.path.open("rb") as file:
            self._check_header(file.readline(MAX_LINE_BYTES))
            if size is None:
                size, self.tip = os.fstat(file.fileno()).st_size, Tip(end=file.tell())
            while lines := file.read(min(CHUNK_BYTES, size - (offset := file.tell()))):
                lines += file.readline(min(MAX_LINE_BYTES, size - file.tell()))
                parse = self._parse_quickly if size > LARGE_BYTES else self._parse
                part = parse(lines, offset, names)
                whole.stops.extend(len(whole.ends) + stop for stop in part.stops)
                whole.ends.extend(part.ends)
                whole.checks.extend(part.checks)
                for name, kind in kinds.items():
                    whole.cells[name].extend(part.cells[name] if kind.typecode else [part.cells[name]])
        for name in (name for name, kind in kinds.items() if kind is TEXT):
            if size > LARGE_BYTES:
                from neyman_cli.live import large

                whole.cells[name] = large.as_arrow(*whole.cells[name])
            else:
                whole.cells[name] = [*chain.from_iterable(whole.cells[name])]
        return whole

    def _parse_quickly(self, lines: bytes, offset: int, names: Collection[str]) -> ReadRows:
        """Arrow takes only plain rows. `_parse` reads the others, or names their fault."""
        from neyman_cli.live import large

        with suppress(ValueError, KeyError, OverflowError):
            cells = large.parse(lines, self.layout, names)
            if "check" not in cells:
                return ReadRows(cells, array("q"), array("q"), [])
            ends = large.line_ends(lines, offset)
            if len(ends) == len(cells["check"]):
                rows, checks = large.signatures(cells["check"])
                return ReadRows(cells, ends, array("q", [row + 1 for row in rows]), checks)
        return self._parse(lines, offset, names)

    def _parse(self, lines: bytes, offset: int, names: Collection[str]) -> ReadRows:
        rows, ends, width = [], array("q"), len(self.layout) + 1
        for line in io.BytesIO(lines):
            offset += len(line)
            if not line.endswith(b"\n") and self._is_torn(line, offset):
                break
            if any(row := self._split(line, offset)):
                if len(row) != width:
                    raise self.damage(offset, f"it has {len(row)} cells, not {width}")
                rows.append(row)
                ends.append(offset)
        cells: Cells = {}
        for index, (name, kind) in enumerate(self.layout.items()):
            if name in names:
                cells[name] = column = array(kind.typecode) if kind.typecode else []
                try:
                    for row in rows:
                        column.append(kind.read(row[index]))
                except (ValueError, KeyError, OverflowError):
                    raise self.damage(ends[len(column)], f"'{row[index][:80]}' is not {kind.meaning}") from None
        stops = array("q", [stop for stop, row in enumerate(rows, 1) if len(row[-1]) != CHECKSUM_LENGTH])
        return ReadRows(cells, ends, stops, [rows[stop - 1][-1] for stop in stops])

    def _is_torn(self, line: bytes, end: int) -> bool:
        """Editors drop the last line end too, so a row that still has its whole signature is not torn."""
        if len(line) >= MAX_LINE_BYTES and line.strip(b"\0"):
            raise self.damage(end, "the line is far too long")
        cells = self._split(line.decode(errors="replace").encode().partition(b"\0")[0], end, strict=False)
        missing = len(self.layout) + 1 - len(cells)
        return missing > 0 or (missing == 0 and len(cells[-1]) < CHECK_LENGTH) or line.endswith(b"\0")

    def _split(self, line: bytes, end: int, strict: bool = True) -> list[str]:
        try:
            text = line.decode().rstrip("\r\n")
            return next(csv.reader([text], strict=strict)) if '"' in text else text.split(",")
        except UnicodeDecodeError:
            raise self.damage(end, "it is not UTF-8 text", SAVE_AGAIN) from None
        except csv.Error as error:
            raise self.damage(end, f"it is not a CSV row ({error})") from None

    def _check_header(self, line: bytes) -> None:
        if list(map(TEXT.read, self._split(line.removeprefix(b"\xef\xbb\xbf"), 1, False))) == [*self.layout, "check"]:
            return
        for mark, name in {";": "semicolons", "\t": "tabs"}.items():
            if mark.join([*self.layout][:2]).encode() in line.replace(b'"', b""):
                raise self.damage(1, f"it has been saved with {name}, as spreadsheets do", SAVE_AGAIN)
        if b"\r" in line.rstrip():
            raise self.damage(1, "it has been saved with old Mac line ends", SAVE_AGAIN)
        raise self.damage(1, f"the header should be {header_line(self.layout).strip()[:200]}")
