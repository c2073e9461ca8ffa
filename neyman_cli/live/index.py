"""What saves reading the files on each call: a checkpoint, and four bytes of each id. It is safe to delete."""

import json
import mmap
import os
import sys
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any
from zlib import crc32

from neyman_cli.core.files import EXPERIMENT_FILES
from neyman_cli.core.version import __version__
from neyman_cli.live.cells import PENDING, Texts, as_list
from neyman_cli.live.disk import overwrite, sync
from neyman_cli.live.ledger import Enrolment, NotLoadedError
from neyman_cli.live.logfile import LogFile
from neyman_cli.live.plan import LivePlan
from neyman_cli.live.secret import Secret

INDEX_FOLDER = ".index"
KEY_BYTES = 4
MAX_RECENT = 50_000
MAX_SCANS = 100
IDS_AT_ONCE = 50_000
ROWS_PER_READ = 16
# Past so many rows, and past a fifth of a smaller folder, the whole files are read sooner.
MAX_PEEKS, LEAST_PEEKS = 20_000, 200


def write_signed(path: Path, content: Any, secret: Secret) -> None:
    text = json.dumps(content)
    overwrite(path, f"{text}\n{secret.check(text)}\n")


def read_signed(path: Path, secret: Secret) -> Any:
    """None unless the file is as `write_signed` left it."""
    text, _, check = (path.read_text("utf-8", "replace") if path.is_file() else "").partition("\n")
    return json.loads(text) if check.strip() == secret.check(text) else None


class Keys:
    """Of one column. An older row is a word that holds its key and its number, and the words are sorted."""

    def __init__(self, older: Sequence[int], recent: bytes) -> None:
        self._older, self._recent, self._searches = older, recent, 0

    def rows_with(self, text: str) -> list[int]:
        """In order, the rows whose text has the same key."""
        key, self._searches = crc32(text.encode()), self._searches + 1
        start, stop = (bisect_left(self._older, each << 32) for each in (key, key + 1))
        places = self._scan(key) if self._searches < MAX_SCANS else self._table.get(key, [])
        return [*(word & 0xFFFFFFFF for word in self._older[start:stop]), *(len(self._older) + at for at in places)]

    def _scan(self, key: int) -> Iterator[int]:
        at = -1
        while (at := self._recent.find(key.to_bytes(KEY_BYTES, sys.byteorder), at + 1)) >= 0:
            if at % KEY_BYTES == 0:
                yield at // KEY_BYTES

    @cached_property
    def _table(self) -> dict[int, list[int]]:
        table: dict[int, list[int]] = {}
        for place, key in enumerate(array("I", self._recent)):
            table.setdefault(key, []).append(place)
        return table


class KeyIndex:
    """Its methods may raise OSError. The stamp and the checksums show what a crash has lost, so little is synced."""

    def __init__(self, folder: Path, secret: Secret) -> None:
        self._folder, self._secret, self._checkpoint = folder, secret, folder / INDEX_FOLDER / "checkpoint"
        self._sums: dict[str, int] = {}  # of each file of keys

    def resume(self) -> dict[str, Any] | None:
        """The last checkpoint, if the files have not changed since."""
        stored = read_signed(self._checkpoint, self._secret)
        self._sums = stored["sums"] if stored else {}
        return stored["content"] if stored and stored["stamp"] == self._stamp() else None

    def save(self, content: dict[str, Any]) -> None:
        write_signed(self._checkpoint, {"content": content, "sums": self._sums, "stamp": self._stamp()}, self._secret)

    def add_keys(self, name: str, texts: Texts, anew: bool = False) -> None:
        """New keys go to the end of a short file. When that grows long, they are sorted in among the older ones."""
        recent, older = self._paths(name)
        recent.parent.mkdir(exist_ok=True)
        if anew:
            older.unlink(missing_ok=True)
            older.touch()
        total = 0 if anew else self._sums[name]
        with recent.open("wb" if anew else "ab") as file:
            for start in range(0, len(texts), IDS_AT_ONCE):
                keys = array("I", map(crc32, map(str.encode, as_list(texts[start : start + IDS_AT_ONCE]))))
                total = crc32(keys, total)
                file.write(keys)
        self._sums[name] = total
        if recent.stat().st_size > KEY_BYTES * MAX_RECENT:
            from neyman_cli.live import large

            words = large.sorted_in(older.read_bytes(), self._recent(name))
            older.unlink()  # and not cut short, since it may be mapped
            with older.open("wb") as file:
                file.write(words)
                sync(file)
            recent.write_bytes(b"")
            self._sums[name] = 0

    def keys(self, name: str) -> Keys:
        with self._paths(name)[1].open("rb") as file:
            words = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.read(1) else b""
        return Keys(memoryview(words).cast("Q"), self._recent(name))

    def _paths(self, name: str) -> tuple[Path, Path]:
        return self._checkpoint.with_name(name), self._checkpoint.with_name(f"{name}.sorted")

    def _recent(self, name: str) -> bytes:
        keys = self._paths(name)[0].read_bytes()
        if crc32(keys) != self._sums[name]:
            self._checkpoint.unlink(missing_ok=True)
            raise NotLoadedError
        return keys

    def _stamp(self) -> str:
        paths = [*(self._folder / name for name in EXPERIMENT_FILES), *chain(*map(self._paths, self._sums))]
        stats = map(os.stat, filter(os.path.exists, paths))
        return f"{__version__} {[(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for stat in stats]}"


class Fetched(dict[int, Any]):
    def __init__(self, fetch: Callable[[int], Any]) -> None:
        self._fetch = fetch

    def __missing__(self, position: int) -> Any:
        return self.setdefault(position, self._fetch(position))


class PeekedEnrolment(Enrolment):
    """Reads a row when it is asked for. `inexact` counts each file's first rows that only a replay reads rightly."""

    def __init__(
        self, plan: LivePlan, index: KeyIndex, assignments: LogFile, outcomes: LogFile, inexact: Mapping[str, int]
    ) -> None:
        self._assignments, self._outcomes, self._inexact = assignments, outcomes, inexact
        self._peeks_left = min(MAX_PEEKS, LEAST_PEEKS + assignments.tip.rows // 5)
        self._keys, self._block, self._row = cache(index.keys), cache(self._read_block), cache(self._read_row)
        self.cells = {name: Fetched(partial(self._cell, name)) for name in assignments.layout}
        self.values = {name: Fetched(partial(self._latest, name)) for name in plan.measures}

    def whole(self) -> Enrolment:
        raise NotLoadedError

    def first_rows(self, column: str, wanted: Texts) -> Sequence[int]:
        if not self._assignments.tip.rows:
            return [-1] * len(wanted)
        self._spend(len(wanted))
        name = "units" if column == "unit" else "clusters"
        return [next(self._rows_with(self._assignments, name, column, text), -1) for text in as_list(wanted)]

    def _cell(self, column: str, position: int) -> Any:
        return self._row(self._assignments, position)[column]

    def _latest(self, measure: str, position: int) -> float:
        rows = [*self._rows_with(self._outcomes, "entries", "unit", self.cells["unit"][position])]
        values = (self._row(self._outcomes, row)[measure] for row in reversed(rows))
        return next((value for value in values if value == value), PENDING)

    def _rows_with(self, file: LogFile, name: str, column: str, text: str) -> Iterator[int]:
        return (row for row in self._keys(name).rows_with(text) if self._row(file, row)[column] == text)

    def _read_row(self, file: LogFile, row: int) -> dict[str, Any]:
        if row < self._inexact.get(file.path.name, 0):
            raise NotLoadedError
        cells = self._block(file, row // ROWS_PER_READ)[row % ROWS_PER_READ]
        return {name: kind.read(cell) for (name, kind), cell in zip(file.layout.items(), cells, strict=False)}

    def _read_block(self, file: LogFile, block: int) -> list[list[str]]:
        self._spend(ROWS_PER_READ)
        return file.rows(block * ROWS_PER_READ, ROWS_PER_READ)

    def _spend(self, peeks: int) -> None:
        self._peeks_left -= peeks
        if self._peeks_left < 0:
            raise NotLoadedError
