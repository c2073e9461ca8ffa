"""Rebuild the experiment from its files, call by call. Any row that is not as it was written raises DamageError."""

from array import array
from collections.abc import Sequence
from operator import attrgetter, eq

from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.live.drawing import Dealer, Lot, Traits, lot_columns
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.plan import DamageError, Shares, this_release
from neyman_cli.live.timeline import Timeline

# The last bits of a power differ between platforms, and a solver stops where its steps have become small.
DESIGN_TOLERANCE = 1e-9
POLICY_TOLERANCE = 1e-4
# Spreadsheets keep between 9 decimals and 15 digits.
SPREADSHEET_ROUNDINGS = (*(f".{decimals}f" for decimals in range(9, 17)), ".15g")


class Replay(Dealer):
    """Deals again beside the stored rows. Only a `thorough` one solves each split and draws each roster again."""

    def __init__(self, timeline: Timeline, thorough: bool) -> None:
        self._timeline, self._thorough, self._cells = timeline, thorough, timeline.assigned.cells
        super().__init__(timeline.files.new_ledger(timeline.units))
        self._lots = [self._cells[name] for name in lot_columns(self.plan)]
        self._shares_stored = self._lots[-len(self.plan.arms) :]
        self._signed = True  # the rows being dealt
        self.checked = self.rounded = self.last_rounded = 0
        self.notes: list[str] = []

    def run(self) -> Ledger:
        timeline, unsigned = self._timeline, set(self._timeline.unsigned)
        if self._thorough or self.plan.format == 1:
            timeline.check_each_unit_once()
        for append, start, stop in timeline.calls():
            self._signed = append not in unsigned
            try:
                hand = timeline.deal_again(self, start, stop)
            except NeymanError:
                if self._signed:
                    raise
                raise timeline.edited(timeline.files.assignments, append) from None
            if not self._signed:
                self._restore(append, start, hand)
            if self._thorough or self.plan.format == 1:
                self._compare(start, hand)
            self.checked = stop
        timeline.enter(self.ledger, len(timeline.positions))
        if self.rounded:
            self.notes.append(
                f"The probabilities in {self.rounded:,} rows of {timeline.files.assignments.path} have been rounded, "
                "as spreadsheets do. Their exact values were replayed, and match the rows' checks."
            )
        return self.ledger

    def rule_shares(self, position: int) -> Shares:
        """The stored ones, once they have been checked, since the arms were drawn under those."""
        plan, stored = self.plan, tuple([column[position] for column in self._shares_stored])
        if self._signed and not (self._thorough or self.ledger.learner):
            return stored
        replayed = super().rule_shares(position)
        if not self._signed:
            return replayed
        if replayed != stored and not self._timeline.drawn_from_lost_outcomes(position):
            gap = max(abs(ours - theirs) for ours, theirs in zip(replayed, stored, strict=True))
            if plan.policy and gap > POLICY_TOLERANCE and plan.made_with != this_release():
                self.notes.append(
                    f"The split of batch {self.ledger.batch} differs by up to {gap:.2g} from what {this_release()} "
                    f"solves. The experiment was made with {plan.made_with}, and the split's check shows that it has "
                    "not been edited."
                )
            elif not gap <= (POLICY_TOLERANCE if plan.policy else DESIGN_TOLERANCE):
                raise self._other_shares(position, replayed)
        return stored

    def draw_roster(self, rows: Sequence[int], traits: Traits, shares: Shares) -> Sequence[int]:
        if self._thorough or not self._signed:
            return super().draw_roster(rows, traits, shares)
        return list(
            map(self._cells["arm"][self.ledger.assigned : self.ledger.assigned + rows[-1] + 1].__getitem__, rows)
        )

    def _compare(self, start: int, hand: list[Lot]) -> None:
        stored = zip(*[column[start : start + len(hand)] for column in self._lots], strict=True)
        same = list(map(eq, stored, map(attrgetter("cells"), hand)))
        if not all(same):
            row, lot = start + same.index(False), hand[same.index(False)]
            if lot.arm != self._cells["arm"][row]:
                arms = self.plan.arms
                raise self._differing(
                    row, f"the arm '{arms[self._cells['arm'][row]]}', but its draw gives '{arms[lot.arm]}'"
                )
            if lot.batch and lot.batch != self._cells["batch"][row]:
                raise self._differing(row, f"batch {self._cells['batch'][row]}, but replay gives {lot.batch}")
            raise self._other_shares(row, lot.shares)

    def _restore(self, append: int, start: int, hand: list[Lot]) -> None:
        """Undo a spreadsheet's rounding. If the rows as dealt are those that were signed, say what has changed."""
        timeline, stop = self._timeline, start + len(hand)
        stored = [column[start:stop] for column in self._lots]
        overwrite_lots(self._lots, start, hand)
        if not timeline.files.assignments.signs(timeline.assigned, append, self._cells):
            for column, cells in zip(self._lots, stored, strict=True):
                column[start:stop] = cells
            raise timeline.edited(timeline.files.assignments, append)
        for column, cells in zip(self._lots, stored, strict=True):
            for row, cell in enumerate(cells, start):
                if not _is_rounding(cell, column[row]):
                    column[row] = cell
        self._compare(start, hand)
        self.rounded, self.last_rounded = self.rounded + len(hand), stop

    def _other_shares(self, row: int, replayed: Shares) -> DamageError:
        stored = listing(column[row] for column in self._shares_stored)
        return self._differing(row, f"the probabilities {stored}, but replay gives {listing(replayed)}")

    def _differing(self, row: int, what: str) -> DamageError:
        rows = self._timeline.assigned
        return self._timeline.files.assignments.damage(rows.ends[row], f"unit '{rows.cells['unit'][row]}' has {what}")


def overwrite_lots(columns: Sequence[array], start: int, hand: list[Lot]) -> None:
    for at, column in enumerate(columns):
        column[start : start + len(hand)] = array(column.typecode, [lot.cells[at] for lot in hand])


def _is_rounding(stored: float, exact: float) -> bool:
    return stored == exact or any(stored == float(format(exact, style)) for style in SPREADSHEET_ROUNDINGS)
