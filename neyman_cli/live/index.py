"""A SQLite index of the units, so that one call need not read the files. It is derived, and safe to delete."""

import math
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from neyman_cli.live.ledger import Unit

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
    """Every method may raise `sqlite3.Error`. Ids are sorted first, so that pages are visited one after another."""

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
