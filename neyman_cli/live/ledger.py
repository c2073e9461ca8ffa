"""The experiment in memory. Commands and the replay change it through the same two methods."""

from typing import Any, NamedTuple

from neyman_cli.live.learner import Learner
from neyman_cli.live.plan import Plan
from neyman_cli.live.rows import Assignment, Entry, Shares
from neyman_cli.live.secret import Secret


class Unit(NamedTuple):
    position: int
    arm: int
    batch: int
    p_second: float  # the probability of arm 1: with a two-arm design, of treatment
    outcome: float | None = None
    settled: bool = False  # it has its outcome, or is known never to get one


class Ledger:
    def __init__(self, plan: Plan, secret: Secret) -> None:
        self.plan, self.secret = plan, secret
        self.units: dict[str, Unit] = {}  # all of them, or only those that a call has asked the index for
        self.assigned = 0
        self.entries = 0
        self.splits: list[Shares] = []  # of each batch that has been opened
        self.batch_end = 0  # the position that fills the open batch
        self.batch_outcomes = 0  # recorded for the open batch
        self._learner = Learner(plan.design, plan.units) if plan.design else None

    @property
    def opens_batch(self) -> bool:
        """Whether the next unit is the first of a batch."""
        return self.assigned == self.batch_end and bool(self.plan.batch_sizes)

    @property
    def next_batch(self) -> int:
        return len(self.splits) + self.opens_batch if self.plan.batch_sizes else 0

    def next_probabilities(self) -> Shares:
        """At the start of a batch, a policy needs all units loaded."""
        if self.assigned < self.batch_end:
            return self.splits[-1]
        if self._learner:
            return self._learner.probabilities(self.assigned + 1)
        if self.plan.split:
            return self.plan.split
        from neyman_cli.live.batches import solve_split

        return solve_split(self.plan, self.units.values(), self.next_batch, self.secret)

    def p_drawn(self, unit: Unit) -> float:
        if shares := self.splits[unit.batch - 1] if unit.batch else self.plan.split:
            return shares[unit.arm]
        return unit.p_second if unit.arm else 1.0 - unit.p_second

    def add_assignment(self, row: Assignment) -> None:
        position, unit, arm, _, batch, probabilities = row
        if batch > len(self.splits):
            self.splits.append(probabilities)
            self.batch_end += self.plan.batch_size(batch)
            self.batch_outcomes = 0
        self.units[unit] = Unit(position, arm, batch, probabilities[1])
        self.assigned = position

    def add_entry(self, row: Entry) -> None:
        position, arm, batch, p_second, earlier, _ = self.units[row.unit]
        self.units[row.unit] = Unit(position, arm, batch, p_second, row.outcome, True)
        self.entries += 1
        if batch == len(self.splits):
            self.batch_outcomes += (row.outcome is not None) - (earlier is not None)
        if self._learner and earlier is not None:
            self._learner.revise(row.unit, row.outcome)
        elif self._learner and row.outcome is not None:
            self._learner.learn(row.unit, (self.assigned, arm == 1, row.outcome, p_second))

    def checkpoint(self) -> list[Any]:
        """All but the units, as JSON can hold it."""
        state = self._learner.state() if self._learner else ()
        return [self.assigned, self.entries, self.batch_end, self.batch_outcomes, self.splits, state]

    def resume(self, checkpoint: list[Any]) -> None:
        self.assigned, self.entries, self.batch_end, self.batch_outcomes, splits, state = checkpoint
        self.splits = [tuple(split) for split in splits]
        if self._learner:
            self._learner.resume(state)
