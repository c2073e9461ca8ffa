"""Rebuild the experiment from its two files, in the order in which their rows were written."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from neyman_cli.core.errors import listing
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.logfile import Cells, LogFile
from neyman_cli.live.plan import DamageError
from neyman_cli.live.rows import Assignment, Entry, RowFormat, Shares

# Spreadsheets keep between 9 decimals and 15 digits.
SPREADSHEET_ROUNDINGS = (*(f".{decimals}f" for decimals in range(9, 17)), ".15g")

Parsed = TypeVar("Parsed")


class Replay:
    """Raises DamageError at the first row that is not as it was written, or not where it was written."""

    def __init__(self, ledger: Ledger, row_format: RowFormat, assignments: LogFile, outcomes: LogFile) -> None:
        self.ledger, self._format = ledger, row_format
        self._assignments, self._outcomes = assignments, outcomes
        self._rounded = 0

    def steps(self) -> Iterator[tuple[int, Assignment]]:
        """Yield each assignment and its line, with the ledger as it stood just before."""
        entries = self._outcomes.rows()
        for line, cells in self._assignments.rows():
            row = _parse(self._format.parse_assignment, self._assignments, line, cells)
            _check_order(self._assignments, line, "position", row.position, self.ledger.assigned + 1)
            # A damaged count must not send the replay ahead in the other file, and get the blame put there.
            signed = self._format.is_signed(row, cells)
            while self.ledger.entries < row.entries_seen and (entry := next(entries, None)):
                self._add_entry(*entry, blame=None if signed else line)
            if not signed:
                row = self._restore(line, row, cells)
            self._check_place(line, row)
            yield line, row
            self.ledger.add_assignment(row)
        for entry in entries:
            self._add_entry(*entry, blame=None)

    def run(self) -> None:
        for _ in self.steps():
            pass

    def notes(self) -> list[str]:
        notes = [
            f"{file.path} ends in {file.leftover:,} bytes that an interrupted call left unfinished. "
            "They do not count, and the next row replaces them."
            for file in (self._assignments, self._outcomes)
            if file.leftover
        ]
        if self._rounded:
            notes.append(
                f"The probabilities in {self._rounded:,} rows of {self._assignments.path} have been rounded, as "
                "spreadsheets do. Their exact values were replayed, and match the rows' checks."
            )
        return notes

    def _restore(self, line: int, row: Assignment, cells: Cells) -> Assignment:
        """Undo a spreadsheet's rounding, or say what else has changed."""
        exact = row._replace(probabilities=self.ledger.next_probabilities())
        if self._format.is_signed(exact, cells):
            if all(map(_is_rounding, row.probabilities, exact.probabilities)):
                self._rounded += 1
                return exact
            raise DamageError(self._assignments.path, line, differing_probabilities(row, exact.probabilities))
        drawn = self.ledger.secret.draw(row.position, exact.probabilities)
        if self._format.is_signed(exact._replace(arm=drawn), cells):
            raise DamageError(self._assignments.path, line, differing_arm(row, drawn, self.ledger.plan.arms))
        raise self._edited(line, f"the row of unit '{row.unit[:80]}'")

    def _edited(self, line: int, what: str) -> DamageError:
        cause = (
            f"{what} does not match its check. It has been edited, or a spreadsheet has changed its id, as in 007 to 7"
        )
        return DamageError(self._assignments.path, line, cause)

    def _check_place(self, line: int, row: Assignment) -> None:
        if row.entries_seen != self.ledger.entries:
            raise _cut_short(self._outcomes, self.ledger.entries, row.entries_seen, f"unit '{row.unit}' was assigned")
        if row.unit in self.ledger.units or row.batch != self.ledger.next_batch:
            raise _from_a_copy(self._assignments, line, row.unit)

    def _add_entry(self, line: int, cells: Cells, blame: int | None) -> None:
        row = _parse(self._format.parse_entry, self._outcomes, line, cells)
        _check_order(self._outcomes, line, "entry", row.number, self.ledger.entries + 1)
        if not self._format.is_signed(row, cells):
            cause = (
                f"the row of unit '{row.unit[:80]}' does not match its check. It has been edited, or a spreadsheet "
                "has rounded its outcome or changed its id. Outcomes are changed with `neyman record --correct`"
            )
            raise DamageError(self._outcomes.path, line, cause)
        if row.units_assigned != self.ledger.assigned or row.unit not in self.ledger.units:
            raise self._edited(blame, "the row") if blame else self._misplaced(line, row)
        self.ledger.add_entry(row)

    def _misplaced(self, line: int, row: Entry) -> DamageError:
        if row.units_assigned > self.ledger.assigned:
            event = f"the outcome of unit '{row.unit}' was recorded"
            return _cut_short(self._assignments, self.ledger.assigned, row.units_assigned, event)
        return _from_a_copy(self._outcomes, line, row.unit)


def differing_probabilities(row: Assignment, replayed: Shares) -> str:
    return f"unit '{row.unit}' has the probabilities {listing(row.probabilities)}, but replay gives {listing(replayed)}"


def differing_arm(row: Assignment, drawn: int, arms: tuple[str, ...]) -> str:
    return f"unit '{row.unit}' has the arm '{arms[row.arm]}', but its draw gives '{arms[drawn]}'"


def _parse(parse: Callable[[Cells], Parsed], file: LogFile, line: int, cells: Cells) -> Parsed:
    try:
        return parse(cells)
    except ValueError as error:
        raise DamageError(file.path, line, str(error)) from None


def _check_order(file: LogFile, line: int, column: str, found: int, expected: int) -> None:
    if found != expected:
        cause = f"its {column} is {found}, where {expected} should follow. Rows have been sorted, deleted or repeated"
        raise DamageError(file.path, line, cause, f"Sort them by {column} again")


def _cut_short(file: LogFile, rows: int, needed: int, event: str) -> DamageError:
    return DamageError(file.path, None, f"it has {rows:,} rows, but had {needed:,} when {event}", "Put them back")


def _from_a_copy(file: LogFile, line: int, unit: str) -> DamageError:
    cause = f"the row of unit '{unit}' does not fit the rows before it. It may come from another copy of the folder"
    return DamageError(file.path, line, cause)


def _is_rounding(stored: float, exact: float) -> bool:
    return stored == exact or any(stored == float(format(exact, style)) for style in SPREADSHEET_ROUNDINGS)
