"""Where a folder of format 1 differs. It stays in that format, and goes on with the draws that it would have had."""

import json
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from hashlib import blake2b
from pathlib import Path
from typing import IO, Any

from neyman_cli.core.files import ASSIGNMENTS_FILE, OUTCOMES_FILE, sync_folder
from neyman_cli.live.cells import NEVER, Cells, spell_rows
from neyman_cli.live.disk import create_file
from neyman_cli.live.ledger import Learner, Ledger, NotLoadedError
from neyman_cli.live.logfile import LogFile
from neyman_cli.live.plan import LivePlan
from neyman_cli.live.secret import Secret

OLD_INDEX = ".index.sqlite"
SNAPSHOT_EVERY = 256  # a correction replays the outcomes since the last snapshot before it


class RowSignedFile(LogFile):
    """Each row is signed on its own. While several are being appended, a marker holds the counts before and after."""

    @property
    def _marker(self) -> Path:
        return self.path.with_name(f".{self.path.name}.appending")

    def append(self, cells: Cells, count: int) -> None:
        try:
            super().append(cells, count)
        finally:
            if not self.leftover:
                self._marker.unlink(missing_ok=True)

    def _begin(self, file: IO[bytes], count: int) -> None:
        super()._begin(file, count)
        if self._marker.exists():
            self._marker.unlink()
            sync_folder(self.path.parent)
        if count > 1:
            create_file(self._marker, f"{self.tip.rows} {self.tip.rows + count}\n")

    def _counted(self, stops: array, acknowledged: int) -> int:
        """A marker is stale, as in a backup made over a backup, if rows after its start have been acknowledged."""
        rows, text = super()._counted(stops, acknowledged), self._marker.read_bytes() if self._marker.exists() else b""
        counts = re.fullmatch(rb"(\d{1,18}) (\d{1,18})\n", text)  # if it is torn, no row was written yet
        return int(counts[1]) if counts and acknowledged <= int(counts[1]) < rows < int(counts[2]) else rows

    def _signer(self, previous: str) -> blake2b:
        return self.secret.signer("")

    def _lines(self, cells: Cells, start: int, stop: int, previous: str) -> Iterator[bytes]:
        for part in self._chunks(start, stop):
            texts = map(bytes.decode, spell_rows(self.layout, cells, *part))
            yield "".join([f"{text},{self.secret.check(text)}\n" for text in texts]).encode()


class RecordingOrderLearner(Learner):
    """Learns each outcome as it is recorded. A correction takes the place of the value that it replaces."""

    def __init__(self, plan: LivePlan) -> None:
        super().__init__(plan)
        self._lessons: list[tuple[int, bool, float, float]] = []  # units assigned by then, treated, outcome, p
        self._slots: dict[int, int] = {}
        self._snapshots: list[Any] = []
        self._resumed = False

    def hear(self, ledger: Ledger, positions: Sequence[int], values: Sequence[float]) -> None:
        cells, known = ledger.units.cells, ledger.units.values["outcome"]
        arm, p = cells["arm"], cells[f"p_{ledger.plan.arms[1]}"]
        for position, value in zip(positions, values, strict=True):
            if known[position] < NEVER:
                self._revise(position, value)
            elif value < NEVER:
                self._slots[position] = len(self._lessons)
                self._lessons.append((ledger.assigned, arm[position] == 1, value, p[position]))
            known[position] = value

    def checkpoint(self) -> list[Any]:
        self._learn()
        return list(self._state)

    def resume(self, checkpoint: list[Any]) -> None:
        self._state, self._resumed = self._state._make(checkpoint), True

    def _revise(self, position: int, value: float) -> None:
        if self._resumed:
            raise NotLoadedError
        slot = self._slots[position]
        t, treated, _, p = self._lessons[slot]
        self._lessons[slot] = t, treated, value, p
        if slot < self.learned:
            snapshot = slot // SNAPSHOT_EVERY
            self._state, self.learned = self._snapshots[snapshot], snapshot * SNAPSHOT_EVERY
            del self._snapshots[snapshot:]

    def _catch_up(self, ledger: Ledger) -> None:
        self._learn()

    def _learn(self) -> None:
        for slot in range(self.learned, len(self._lessons)):
            if slot % SNAPSHOT_EVERY == 0:
                self._snapshots.append(self._state)
            if (lesson := self._lessons[slot])[2] < NEVER:
                self._state = self._rule.update(self._state, self._settings, *lesson)
        self.learned = len(self._lessons)


def counts_in_old_index(folder: Path, secret: Secret) -> dict[str, list[Any]]:
    """The rows that the release which made the folder has acknowledged, in the form of `.acknowledged`."""
    if (path := folder / OLD_INDEX).exists():
        import sqlite3

        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
            for content, stamp in database.execute("SELECT content, stamp FROM checkpoint"):
                if str(stamp).partition(" ")[0] == secret.check(str(content)):
                    assigned, entries = json.loads(content)["rows"]
                    return {ASSIGNMENTS_FILE: [assigned, ""], OUTCOMES_FILE: [entries, ""]}
    return {}
