"""A SQLite index of the units, so that one call need not read the files. It is derived, and safe to delete."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from neyman_cli.live.ledger import Unit

INDEX_FILE = ".index.sqlite"
IDS_PER_QUERY = 900  # older builds of SQLite allow 999 parameters

SCHEMA = """
CREATE TABLE units (
    id TEXT PRIMARY KEY, position INTEGER, arm INTEGER, batch INTEGER, p_second REAL, outcome REAL, settled INTEGER
) WITHOUT ROWID;
CREATE TABLE checkpoint (content TEXT, stamp TEXT);
"""


class Index:
    """Every method may raise `sqlite3.Error`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder.absolute() / INDEX_FILE

    def checkpoint(self) -> tuple[str, str]:
        with self._connect() as database:
            content, stamp = database.execute("SELECT content, stamp FROM checkpoint").fetchone() or ("", "")
        return str(content), str(stamp)

    def units(self, ids: Sequence[str]) -> dict[str, Unit]:
        found: dict[str, Unit] = {}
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

    def save(self, units: Iterable[tuple[str, Unit]], content: str, stamp: str) -> None:
        """Add or replace units and the checkpoint, in one transaction."""
        with self._connect() as database, database:
            database.executemany("REPLACE INTO units VALUES (?,?,?,?,?,?,?)", ((name, *unit) for name, unit in units))
            database.execute("DELETE FROM checkpoint")
            database.execute("INSERT INTO checkpoint VALUES (?,?)", (content, stamp))

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
        self._path.with_name(f"{INDEX_FILE}-journal").unlink(missing_ok=True)
        with self._connect() as database:
            database.executescript(f"BEGIN; {SCHEMA} COMMIT;")

    def _connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self._path))
