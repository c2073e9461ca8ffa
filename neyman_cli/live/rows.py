"""The rows of `assignments.csv` and `outcomes.csv`. Each ends in a check that signs its other cells."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeVar

from neyman_cli.core.text import escape_formula, unescape_formula
from neyman_cli.live.logfile import Cells, quoted
from neyman_cli.live.plan import CHECK_LENGTH, Plan, Secret

OUTCOMES_HEADER = ["entry", "unit", "outcome", "units_assigned", "check"]

Shares = tuple[float, ...]
Number = TypeVar("Number", int, float)


class Assignment(NamedTuple):
    position: int  # from 1
    unit: str
    arm: int
    entries_seen: int  # rows of the outcomes file at the time
    batch: int  # from 1, or 0 without batches
    probabilities: Shares


class Entry(NamedTuple):
    number: int  # from 1
    unit: str
    outcome: float | None  # None is missing for good
    units_assigned: int  # at the time


def assignments_header(plan: Plan) -> Cells:
    batch = ["batch"] if plan.batch_sizes else []
    return ["position", "unit", "arm", "entries_seen", *batch, *(f"p_{arm}" for arm in plan.arms), "check"]


class RowFormat:
    """Rows to cells and back. Parsing raises ValueError with the cause."""

    def __init__(self, plan: Plan, secret: Secret) -> None:
        self._secret, self._batched = secret, bool(plan.batch_sizes)
        self._arms = {escape_formula(label): arm for arm, label in enumerate(plan.arms)}
        self._labels = [quoted(label) for label in self._arms]
        self._probabilities = slice(-1 - len(plan.arms), -1)

    def assignment_line(self, row: Assignment) -> str:
        position, unit, arm, seen, batch, probabilities = row
        start = f"{position},{quoted(escape_formula(unit))},{self._labels[arm]},{seen}"
        text = f"{start},{batch},{_spell_shares(probabilities)}" if batch else f"{start},{_spell_shares(probabilities)}"
        return f"{text},{self._secret.check(text)}\n"

    def entry_line(self, row: Entry) -> str:
        outcome = "NA" if row.outcome is None else repr(row.outcome)
        text = f"{row.number},{quoted(escape_formula(row.unit))},{outcome},{row.units_assigned}"
        return f"{text},{self._secret.check(text)}\n"

    def is_signed(self, row: Assignment | Entry, cells: Cells) -> bool:
        """Whether the check belongs to this row, however a spreadsheet has quoted the cells and spelled the numbers."""
        line = self.assignment_line(row) if isinstance(row, Assignment) else self.entry_line(row)
        return line[-1 - CHECK_LENGTH : -1] == cells[-1]

    def parse_assignment(self, cells: Cells) -> Assignment:
        if cells[2] not in self._arms:
            raise ValueError(f"'{cells[2][:80]}' is not one of the arms")
        batch = _parse(int, cells[4]) if self._batched else 0
        shares = _parse_shares(*cells[self._probabilities])
        position, seen = _parse(int, cells[0]), _parse(int, cells[3])
        return Assignment(position, unescape_formula(cells[1]), self._arms[cells[2]], seen, batch, shares)

    def parse_entry(self, cells: Cells) -> Entry:
        outcome = None if cells[2] in ("NA", "") else _parse(float, cells[2])
        return Entry(_parse(int, cells[0]), unescape_formula(cells[1]), outcome, _parse(int, cells[3]))


# Neighbouring rows mostly share their probabilities, and floats are slow to spell and to read.
@lru_cache(maxsize=1)
def _spell_shares(shares: Shares) -> str:
    return ",".join(map(repr, shares))


@lru_cache(maxsize=1)
def _parse_shares(*cells: str) -> Shares:
    return tuple([_parse(float, cell) for cell in cells])


def _parse(kind: Callable[[str], Number], cell: str) -> Number:
    try:
        return kind(cell)
    except ValueError:
        raise ValueError(f"'{cell[:80]}' is not a plain {'whole ' if kind is int else ''}number") from None
