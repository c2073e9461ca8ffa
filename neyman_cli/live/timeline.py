"""A folder's rows, with their signatures checked, in the order in which the calls wrote them."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from neyman_cli.core.files import ASSIGNMENTS_FILE, OUTCOMES_FILE
from neyman_cli.live.cells import as_list, header_line
from neyman_cli.live.disk import create_file
from neyman_cli.live.drawing import Dealer, Lot
from neyman_cli.live.files import Files
from neyman_cli.live.ledger import Enrolment, Ledger
from neyman_cli.live.logfile import LogFile, ReadRows
from neyman_cli.live.plan import DamageError

NO_ROWS = ReadRows({}, array("q"), array("q"), [])


class Loss(NamedTuple):
    """A row of `losses.csv`."""

    file: str
    rows_left: int
    rows_before: int
    other_rows: int  # of the other file when the loss was accepted; they may count rows that are gone


class Timeline:
    def __init__(self, files: Files) -> None:
        self.files, self._acknowledged = files, files.acknowledged()
        self._rows = {file: self._read(file) for file in files.logs}
        self.assigned, self._entered, lost = self._rows.values()
        for file in (files.outcomes, files.losses):
            if self._rows[file].stops and (failed := file.unsigned(self._rows[file])):
                raise self.edited(file, failed[0])
        self.unsigned = files.assignments.unsigned(self.assigned)  # a replay may yet show that they are only rounded
        self.losses = [Loss(*row) for row in zip(*(lost.cells.get(name, ()) for name in Loss._fields), strict=True)]
        self.units = Enrolment(self.assigned.cells, files.plan.measures)
        # For each row of one file, the rows that the other had at the time, without those that are lost.
        self._entries_seen = self._without_losses(self.assigned.cells["entries_seen"], OUTCOMES_FILE)
        self._units_assigned = self._without_losses(self._entered.cells["units_assigned"], ASSIGNMENTS_FILE)
        self.orphans_before = self._shadows(ASSIGNMENTS_FILE)[0][0] if self._shadows(ASSIGNMENTS_FILE) else 0

    @cached_property
    def positions(self) -> array:
        """Of each entry's unit, or -1."""
        return array("i", self.units.positions_of(self._entered.cells))

    @property
    def entered_ids(self) -> object:
        return self._entered.cells["unit"]

    def new_losses(self) -> list[Loss]:
        """Where a file has fewer rows than it had, or other ones. Rows cut off its end leave no gap."""
        files, last = self.files, len(self.assigned.stops) - 1
        needed = {
            files.assignments: (self._units_assigned[-1] if self._units_assigned else 0, files.outcomes),
            files.outcomes: (
                self._entries_seen[-1] if last >= 0 and last not in self.unsigned else 0,
                files.assignments,
            ),
            files.losses: (0, files.losses),
        }
        losses = []
        for file, (counted, other) in needed.items():
            (had, check), rows = self._acknowledged.get(file.path.name, (0, "")), self._rows[file]
            edited = file is files.assignments and self.unsigned
            if file.tip.rows < max(had, counted) or (
                check and not edited and rows.checks[bisect_left(rows.stops, had)] != check
            ):
                losses.append(Loss(file.path.name, file.tip.rows, max(had, counted), other.tip.rows))
        return losses

    def refuse_losses(self) -> None:
        for name, left, before, _ in self.new_losses():
            change = (
                f"it has {left:,} rows, but had {before:,}" if left < before else "its rows are not those that it had"
            )
            risk = ", and the units that are missing could get a second arm" if name == ASSIGNMENTS_FILE else ""
            cause = f"{change} when the folder was last used. It may be an older copy{risk}"
            way_out = f"Run `neyman audit {self.files.path} --accept-loss` if the rows are gone for good"
            raise DamageError(self.files.path / name, None, cause, way_out)

    def accept(self, losses: list[Loss], now: int) -> None:
        file = self.files.losses
        if not file.path.exists():
            create_file(file.path, header_line(file.layout))
            file.read()
        columns = {name: list(column) for name, column in zip(Loss._fields, zip(*losses, strict=True), strict=True)}
        file.append(columns | {"accepted_at": now}, len(losses))
        self.files.acknowledge()

    def notes(self) -> list[str]:
        unfinished = [
            f"{file.path} ends in {file.leftover:,} bytes that an interrupted call left unfinished. "
            "They do not count, and the next row replaces them."
            for file in (self.files.assignments, self.files.outcomes)
            if file.leftover
        ]
        return unfinished + [
            f"{loss.file} went back from {loss.rows_before:,} rows to {loss.rows_left:,}, and that loss was accepted. "
            f"See {self.files.losses.path}."
            for loss in self.losses
        ]

    def calls(self) -> Iterator[tuple[int, int, int]]:
        """Each call of `assign`: its append, and its rows. Format 1 does not show where a call ends, nor needs to."""
        stops, start = self.assigned.stops, 0
        if self.files.plan.format == 1 and not self.unsigned:
            while start < len(stops):
                yield start, start, (start := bisect_right(self._entries_seen, self._entries_seen[start], start + 1))
        else:
            for append, stop in enumerate(stops):
                yield append, start, (start := stop)

    def deal_again(self, dealer: Dealer, start: int, stop: int) -> list[Lot]:
        """Enter the outcomes that the call had seen, and deal to its units."""
        ledger, cells = dealer.ledger, self.assigned.cells
        if ledger.entries != self._entries_seen[start] == self._entries_seen[stop - 1]:
            self.enter(ledger, self._entries_seen[start])
        if not ledger.entries == self._entries_seen[start] == self._entries_seen[stop - 1]:
            raise self._from_a_copy(self.files.assignments, start)
        if "roster" in cells:
            ledger.now = cells["assigned_at"][start]
        traits = {name: as_list(cells[name][start:stop]) for name in self._traits}
        return dealer.deal(stop - start, traits, "roster" in cells and cells["roster"][start] > 0)

    def enter(self, ledger: Ledger, stop: int) -> None:
        """The entries up to this one, which were all recorded between the same two assignments."""
        start, assigned = ledger.entries, ledger.assigned
        positions, seen = self.positions[start:stop], self._units_assigned[start:stop]
        cells = {name: self._entered.cells[name][start:stop] for name in ledger.plan.measures}
        if positions and not (seen.count(assigned) == len(seen) and 0 <= min(positions) <= max(positions) < assigned):
            known = [0 <= position < assigned for position in positions]
            for row, is_known, then in zip(count(start), known, seen):
                if then != assigned or not (is_known or row < self.orphans_before):
                    raise self._from_a_copy(self.files.outcomes, row)
            cells = {name: list(compress(column, known)) for name, column in cells.items()}
            positions = array("i", compress(positions, known))
        ledger.add_entries(positions, cells)
        ledger.entries = start + len(seen)

    def drawn_from_lost_outcomes(self, position: int) -> bool:
        return self._entries_seen[position] != self.assigned.cells["entries_seen"][position]

    def check_each_unit_once(self) -> None:
        first = self.units.first_rows("unit", self.assigned.cells["unit"])
        if not self.unsigned and (row := _first_out_of_step(first, 0)) is not None:
            raise self._from_a_copy(self.files.assignments, row)

    def edited(self, file: LogFile, append: int) -> DamageError:
        rows = self._rows[file]
        row = file.edited_row(rows, append)
        what = f"the row of unit '{str(rows.cells['unit'][row])[:80]}'" if "unit" in rows.cells else "the row"
        cause = (
            f"{what} does not match its check. It has been edited, or a spreadsheet has changed its id, as in 007 to 7"
        )
        if file is self.files.outcomes:
            cause += ", or rounded its outcome. Outcomes are changed with `neyman record --correct`"
        return file.damage(rows.ends[row], cause)

    @cached_property
    def _traits(self) -> tuple[str, ...]:
        return self.files.plan.traits

    def _read(self, file: LogFile) -> ReadRows:
        if file is self.files.losses and not file.path.exists():
            return NO_ROWS
        rows = file.read(self._acknowledged.get(file.path.name, [0])[0])
        name, numbers = next(iter(rows.cells.items()))
        if (row := _first_out_of_step(numbers, 1)) is not None:
            cause = f"its {name} is {numbers[row]}, where {row + 1} should follow"
            cause += ". Rows have been sorted, deleted or repeated"
            raise file.damage(rows.ends[row], cause, f"Sort them by {name} again")
        rows.cells[name] = range(1, len(numbers) + 1)
        return rows

    def _shadows(self, name: str) -> list[tuple[int, int]]:
        """For each loss of this file, the newest first: the other file's rows from before it, and the rows left."""
        shadows, surviving = [], len(self.assigned.ends) + len(self._entered.ends)
        for loss in reversed(self.losses):
            if loss.file == name:
                shadows.append((min(loss.other_rows, surviving), loss.rows_left))
            elif loss.file != self.files.losses.path.name:
                surviving = min(surviving, loss.rows_left)
        return shadows

    def _without_losses(self, counts: array, name: str) -> array:
        for rows, left in self._shadows(name):
            counts = array("q", [min(seen, left) for seen in counts[:rows]]) + counts[rows:]
        return counts

    def _from_a_copy(self, file: LogFile, row: int) -> DamageError:
        rows = self._rows[file]
        cause = f"the row of unit '{rows.cells['unit'][row]}' does not fit the rows before it"
        return file.damage(rows.ends[row], f"{cause}. It may come from another copy of the folder")


def _first_out_of_step(numbers: Sequence[int], start: int) -> int | None:
    if numbers == range(start, start + len(numbers)):
        return None
    return next(compress(count(), map(ne, numbers, count(start))), None)
