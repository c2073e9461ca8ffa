"""An experiment folder, opened under its lock. A call reads as little of it as it can."""

import os
import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.files import ASSIGNMENTS_FILE, OUTCOMES_FILE
from neyman_cli.live.cells import Cells, Texts
from neyman_cli.live.disk import locked
from neyman_cli.live.drawing import lot_columns
from neyman_cli.live.files import Files
from neyman_cli.live.index import KeyIndex, PeekedEnrolment
from neyman_cli.live.ledger import Enrolment, Ledger, NotLoadedError
from neyman_cli.live.logfile import LogFile, Tip
from neyman_cli.live.plan import seed_check

if TYPE_CHECKING:
    from neyman_cli.live.timeline import Timeline

LOCK_FILE = ".lock"

FolderName = str | os.PathLike[str]
Done = TypeVar("Done")


def clock() -> int:
    return int(time.time())


@contextmanager
def open_folder(name: FolderName, to_write: bool = False) -> Iterator["Folder"]:
    """Wait for other callers, then yield the folder. A read-only one, such as an archive, is read without the lock."""
    try:
        files = Files(Path(name))
        with locked(files.path / LOCK_FILE) as writable:
            if to_write and not writable:
                raise NeymanError(f"Cannot write to {name}: the folder is read-only.")
            yield Folder(files, writable)
    except OSError as error:
        raise NeymanError(f"Cannot use {error.filename or name}: {error.strerror}.") from None


class Folder:
    def __init__(self, files: Files, writable: bool) -> None:
        self.files, self.plan, self._writable = files, files.plan, writable
        self.seed = seed_check(files.path)
        self.notes = [self.seed.detail] if self.seed.status == "warn" else []
        self._index = KeyIndex(files.path, files.secret)
        self._indexed = False  # whether the index agrees with the files
        self._inexact: dict[str, int] = {}

    def run(self, call: Callable[[Ledger], Done]) -> Done:
        """Give the call the units that it asks for, else all units, else the whole timeline. It must write last."""
        for load in (self._peek, self._load):
            with suppress(NotLoadedError):
                return call(self._at_present(load()))
        return call(self._at_present(self._rebuild()))

    def whole(self) -> Ledger:
        """With all units."""
        with suppress(NotLoadedError):
            return self._at_present(self._load())
        return self._at_present(self._rebuild())

    def timeline(self) -> "Timeline":
        from neyman_cli.live.timeline import Timeline

        return Timeline(self.files)

    def add_assignments(self, ledger: Ledger, cells: Cells) -> None:
        """Store the rows of units that have been dealt their arms."""
        keyed = {"units": cells["unit"], **({"clusters": cells[self.plan.cluster]} if self.plan.cluster else {})}
        self._add(
            self.files.assignments, ledger, cells | {"entries_seen": ledger.entries, "assigned_at": ledger.now}, keyed
        )

    def add_entries(self, ledger: Ledger, positions: Sequence[int], cells: Cells) -> None:
        ledger.add_entries(positions, cells)
        cells["position"] = array("q", map((1).__add__, positions))
        self._add(self.files.outcomes, ledger, cells | {"units_assigned": ledger.assigned}, {"entries": cells["unit"]})

    def _add(self, file: LogFile, ledger: Ledger, cells: Cells, keyed: dict[str, Texts]) -> None:
        file.append(cells, len(cells["unit"]))
        self.files.acknowledge()
        if self._indexed:
            self._update_index(ledger, keyed)

    def _at_present(self, ledger: Ledger) -> Ledger:
        ledger.now = max(ledger.now, clock())
        return ledger

    def _checkpoint(self) -> dict[str, Any]:
        stored = self._index.resume()
        self._indexed = stored is not None
        if stored is None:
            raise NotLoadedError
        for file, tip in zip(self.files.logs, stored["tips"], strict=True):
            file.tip = Tip(*tip)
        self._inexact = stored["inexact"]
        return stored["ledger"]

    def _peek(self) -> Ledger:
        checkpoint, files = self._checkpoint(), self.files
        ledger = files.new_ledger(
            PeekedEnrolment(self.plan, self._index, files.assignments, files.outcomes, self._inexact)
        )
        ledger.resume(checkpoint)
        return ledger

    def _load(self) -> Ledger:
        """The files have not changed since they were last checked, so their columns are taken as they stand."""
        checkpoint, plan = self._checkpoint(), self.plan
        if any(self._inexact.values()) or self.files.losses.tip.rows:
            raise NotLoadedError
        names = ["unit", *lot_columns(plan), *plan.traits, *(["assigned_at"] if plan.window else [])]
        units = Enrolment(self.files.assignments.columns(names), plan.measures)
        entries = self.files.outcomes.columns(["position" if plan.format > 1 else "unit", *plan.measures])
        units.enter(units.positions_of(entries), entries)
        ledger = self.files.new_ledger(units)
        ledger.resume(checkpoint)
        return ledger

    def _rebuild(self) -> Ledger:
        from neyman_cli.live.replay import Replay

        timeline = self.timeline()
        timeline.refuse_losses()
        replay = Replay(timeline, thorough=False)
        ledger = replay.run()
        self.notes += timeline.notes() + replay.notes
        self._inexact = {ASSIGNMENTS_FILE: replay.last_rounded, OUTCOMES_FILE: timeline.orphans_before}
        if self._writable and not self._indexed:
            self.files.assignments.make_durable()
            self.files.outcomes.make_durable()
            self.files.acknowledge()
            cells = ledger.units.cells
            clusters = cells[self.plan.cluster] if self.plan.cluster else []
            self._update_index(
                ledger, {"units": cells["unit"], "clusters": clusters, "entries": timeline.entered_ids}, anew=True
            )
        return ledger

    def _update_index(self, ledger: Ledger, keyed: dict[str, Texts], anew: bool = False) -> None:
        """The rows are safe by now, so a failure here, as on a full disk, only leaves the index stale."""
        self._indexed = False
        with suppress(OSError, NotLoadedError):
            for name, texts in keyed.items():
                self._index.add_keys(name, texts, anew)
            tips = [file.tip for file in self.files.logs]
            self._index.save({"tips": tips, "inexact": self._inexact, "ledger": ledger.checkpoint()})
            self._indexed = True
