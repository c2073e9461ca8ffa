"""An experiment folder, opened under its lock, and the index that saves reading its files on each call."""

import json
import math
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

import locket

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.files import ASSIGNMENTS_FILE, OUTCOMES_FILE, PLAN_FILE
from neyman_cli.core.version import __version__
from neyman_cli.live.ledger import Ledger, Unit
from neyman_cli.live.logfile import LogFile
from neyman_cli.live.plan import read_plan
from neyman_cli.live.replay import Replay
from neyman_cli.live.rows import OUTCOMES_HEADER, Assignment, Entry, RowFormat, assignments_header

INDEX_FILE = ".index.sqlite"
# Older builds of SQLite allow 999 parameters in a statement.
IDS_PER_QUERY = 900
ROWS_PER_INSERT = 128

SCHEMA = """
CREATE TABLE units (
    id TEXT PRIMARY KEY, position INTEGER, arm INTEGER, batch INTEGER, p_second REAL, outcome REAL, settled INTEGER
) WITHOUT ROWID;
CREATE TABLE checkpoint (content TEXT, stamp TEXT);
"""


class Index:
    """Derived, and safe to delete. Ids are sorted first, so that SQLite's pages are visited one after another."""

    def __init__(self, folder: Path) -> None:
        self._path = folder.absolute() / INDEX_FILE

    def checkpoint(self) -> tuple[str, str]:
        if not self._path.exists():  # connecting would create it
            return "", ""
        with self._connect() as database:
            content, stamp = database.execute("SELECT content, stamp FROM checkpoint").fetchone() or ("", "")
        return str(content), str(stamp)

    def units(self, ids: Sequence[str]) -> dict[str, Unit]:
        found: dict[str, Unit] = {}
        ids = sorted(ids)
        with self._connect() as database:
            database.execute("BEGIN")  # or each query would lock the file anew
            for start in range(0, len(ids), IDS_PER_QUERY):
                some = ids[start : start + IDS_PER_QUERY]
                rows = database.execute(f"SELECT * FROM units WHERE id IN ({','.join('?' * len(some))})", some)
                found.update((row[0], Unit._make(row[1:])) for row in rows)
        return found

    def all_units(self) -> dict[str, Unit]:
        """In the order of assignment."""
        with self._connect() as database:
            return {row[0]: Unit._make(row[1:]) for row in database.execute("SELECT * FROM units ORDER BY position")}

    def save(self, units: Mapping[str, Unit], changed: Iterable[str], content: str, stamp: str) -> None:
        """Add or replace the changed units and the checkpoint, in one transaction."""
        ids = sorted(changed)
        with self._connect() as database, database:
            for start in range(0, len(ids), ROWS_PER_INSERT):
                some, cells = ids[start : start + ROWS_PER_INSERT], list[object]()
                for name in some:
                    position, arm, batch, p_second, outcome, settled = units[name]
                    # SQLite stores NaN as NULL. None and bool take several times as long to pass.
                    cells += name, position, arm, batch, p_second, math.nan if outcome is None else outcome, +settled
                database.execute(f"REPLACE INTO units VALUES {','.join(['(?,?,?,?,?,?,?)'] * len(some))}", cells)
            database.execute("DELETE FROM checkpoint")
            database.execute("INSERT INTO checkpoint VALUES (?,?)", (content, stamp))

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
        self._path.with_name(f"{INDEX_FILE}-journal").unlink(missing_ok=True)
        with self._connect() as database:
            database.executescript(f"BEGIN; {SCHEMA} COMMIT;")

    def _connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self._path))


LOCK_FILE = ".lock"

FolderName = str | os.PathLike[str]


@contextmanager
def open_folder(name: FolderName, to_write: bool = False) -> Iterator["Folder"]:
    """Wait for other callers, then yield the folder. A read-only one, such as an archive, is read without the lock."""
    try:
        folder = Folder(Path(name))
        if to_write and not folder.writable:
            raise NeymanError(f"Cannot write to {name}: the folder is read-only.")
        with locket.lock_file(folder.path.resolve() / LOCK_FILE) if folder.writable else nullcontext():
            yield folder
    except OSError as error:
        raise NeymanError(f"Cannot use {error.filename or name}: {error.strerror}.") from None


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.writable = path, os.access(path, os.W_OK)
        self.plan, self._secret = read_plan(path)
        self.notes: list[str] = []
        self._format = RowFormat(self.plan, self._secret)
        self._assignments = LogFile(path / ASSIGNMENTS_FILE, assignments_header(self.plan))
        self._outcomes = LogFile(path / OUTCOMES_FILE, OUTCOMES_HEADER)
        self._index = Index(path)
        self._indexed = False  # whether the index agrees with the files
        self._replayed: Ledger | None = None

    def ledger(self, ids: Sequence[str] | None = None) -> Ledger:
        """The experiment with at least these units loaded, or all of them. The files are read only if need be."""
        if self._replayed is None:
            with suppress(sqlite3.Error, FileNotFoundError):
                if ledger := self._resume():
                    if ledger.assigned:
                        ledger.units = self._index.all_units() if ids is None else self._index.units(ids)
                    self._indexed = True
                    return ledger
            self._indexed = False
        return self.whole_history()

    def whole_history(self) -> Ledger:
        """The experiment as read from its files, which a correction needs."""
        if self._replayed is None:
            replay = self.replay()
            replay.run()
            self.notes += replay.notes()
            self._replayed = replay.ledger
            if self.writable and not self._indexed:
                self._rebuild_index(replay.ledger)
        return self._replayed

    def replay(self) -> Replay:
        return Replay(Ledger(self.plan, self._secret), self._format, self._assignments, self._outcomes)

    def save_assignments(self, ledger: Ledger, rows: Sequence[Assignment]) -> None:
        """Store rows that have been added to the ledger."""
        if rows:
            self._assignments.append(list(map(self._format.assignment_line, rows)), ledger.assigned - len(rows))
            self._update_index(ledger, (row.unit for row in rows))

    def save_entries(self, ledger: Ledger, rows: Sequence[Entry]) -> None:
        if rows:
            self._outcomes.append(list(map(self._format.entry_line, rows)), ledger.entries - len(rows))
            self._update_index(ledger, (row.unit for row in rows))

    def lost_rows(self, ledger: Ledger) -> list[str]:
        """Rows cut off a file's end leave no gap. Only the index remembers that there were more."""
        with suppress(sqlite3.Error):
            content, stamp = self._index.checkpoint()
            if stamp.partition(" ")[0] == self._secret.check(content):
                earlier = json.loads(content)["rows"]
                counts = zip(
                    (self._assignments, self._outcomes), (ledger.assigned, ledger.entries), earlier, strict=True
                )
                return [
                    f"{file.path} has {now:,} rows, but had {before:,} when it was last used. "
                    "Unless you meant to go back to an older copy, restore the newer one."
                    for file, now, before in counts
                    if now < before
                ]
        return []

    def _resume(self) -> Ledger | None:
        content, stamp = self._index.checkpoint()
        if stamp != self._stamp(content):
            return None
        stored, ledger = json.loads(content), Ledger(self.plan, self._secret)
        self._assignments.end, self._outcomes.end = stored["ends"]
        ledger.resume(stored["ledger"])
        return ledger

    def _stamp(self, content: str) -> str:
        """Signs the checkpoint, and ties it to this release and to the files as they are now."""
        stats = [os.stat(self.path / name) for name in (PLAN_FILE, ASSIGNMENTS_FILE, OUTCOMES_FILE)]
        files = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for stat in stats]
        return f"{self._secret.check(content)} {__version__} {files}"

    def _rebuild_index(self, ledger: Ledger) -> None:
        self.notes += self.lost_rows(ledger)
        self._assignments.make_durable()
        self._outcomes.make_durable()
        with suppress(sqlite3.Error, OSError):
            self._index.clear()
            self._indexed = True
            self._update_index(ledger, ledger.units)

    def _update_index(self, ledger: Ledger, changed: Iterable[str]) -> None:
        """The rows are safe by now, so a failure here, as on a full disk, only leaves the index stale."""
        if not self._indexed:
            return
        ends, rows = [self._assignments.end, self._outcomes.end], [ledger.assigned, ledger.entries]
        content = json.dumps({"rows": rows, "ends": ends, "ledger": ledger.checkpoint()})
        try:
            self._index.save(ledger.units, changed, content, self._stamp(content))
        except sqlite3.Error:
            self._indexed = False
