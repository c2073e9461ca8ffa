"""The files of one folder, and the count of acknowledged rows that shows when one of them has gone back in time."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from neyman_cli.core.files import ASSIGNMENTS_FILE, LOSSES_FILE, OUTCOMES_FILE
from neyman_cli.live.cells import LOSSES, assignments_layout, outcomes_layout
from neyman_cli.live.index import read_signed, write_signed
from neyman_cli.live.ledger import Enrolment, Learner, Ledger
from neyman_cli.live.logfile import LogFile
from neyman_cli.live.plan import read_plan
from neyman_cli.live.secret import Secret

ACKNOWLEDGED_FILE = ".acknowledged"


class Files:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.plan, self.secret = read_plan(path)
        self._learner, kind = Learner, LogFile
        if self.plan.format == 1:
            from neyman_cli.live import format_1

            self._learner, kind = format_1.RecordingOrderLearner, format_1.RowSignedFile
        self.assignments = kind(path / ASSIGNMENTS_FILE, assignments_layout(self.plan), self.secret)
        self.outcomes = kind(path / OUTCOMES_FILE, outcomes_layout(self.plan), self.secret)
        self.losses = LogFile(path / LOSSES_FILE, LOSSES, self.secret)

    @property
    def logs(self) -> tuple[LogFile, ...]:
        return self.assignments, self.outcomes, self.losses

    def new_ledger(self, units: Enrolment, secret: Secret | None = None) -> Ledger:
        learner = self._learner(self.plan) if self.plan.learns_by_unit else None
        return Ledger(self.plan, secret or self.secret, units, learner)

    def acknowledged(self) -> dict[str, list[Any]]:
        """For each file, its rows and its last check when a call last answered."""
        counts = read_signed(self.path / ACKNOWLEDGED_FILE, self.secret)
        if counts is None and self.plan.format == 1:
            from neyman_cli.live import format_1

            return format_1.counts_in_old_index(self.path, self.secret)
        return counts or {}

    def acknowledge(self) -> None:
        """After the rows are on disk. So a crash can leave these counts behind, which is harmless, but never ahead."""
        counts = {file.path.name: [file.tip.rows, file.tip.check] for file in self.logs}
        with suppress(OSError):
            write_signed(self.path / ACKNOWLEDGED_FILE, counts, self.secret)
