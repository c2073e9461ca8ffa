"""The experiment in memory. Commands and the replay change it through the same two methods."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from neyman_cli.designs.problem import Problem
from neyman_cli.designs.registry import configure_design, parse_design
from neyman_cli.live.plan import Plan, Secret
from neyman_cli.live.rows import Assignment, Entry, Shares

# A correction replays the outcomes since the last snapshot before it.
SNAPSHOT_EVERY = 256

Lesson = tuple[int, bool, float | None, float]  # units assigned by then, treated, outcome, probability of treatment


class Learner:
    """A two-arm design, fed the outcomes in the order in which they were recorded."""

    def __init__(self, design: str, units: int) -> None:
        configured = configure_design(parse_design(design), Problem(units))
        self._rule, self._settings = configured.rule, configured.settings
        self._state = self._rule.init()
        self._lessons: list[Lesson] = []
        self._slots: dict[str, int] = {}
        self._snapshots: list[Any] = []
        self._done = 0

    def resume(self, state: Sequence[float]) -> None:
        """Start from a stored state. The outcomes behind it cannot be revised."""
        self._state = self._state._make(state)

    def learn(self, unit: str, lesson: Lesson) -> None:
        self._slots[unit] = len(self._lessons)
        self._lessons.append(lesson)

    def revise(self, unit: str, outcome: float | None) -> None:
        """From now on, act as if this had been the unit's outcome all along."""
        slot = self._slots[unit]
        t, treated, _, p = self._lessons[slot]
        self._lessons[slot] = t, treated, outcome, p
        if slot < self._done:
            snapshot = slot // SNAPSHOT_EVERY
            self._state, self._done = self._snapshots[snapshot], snapshot * SNAPSHOT_EVERY
            del self._snapshots[snapshot:]

    def state(self) -> tuple[float, ...]:
        while self._done < len(self._lessons):
            if self._done % SNAPSHOT_EVERY == 0:
                self._snapshots.append(self._state)
            t, treated, outcome, p = self._lessons[self._done]
            if outcome is not None:
                self._state = self._rule.update(self._state, self._settings, t, treated, outcome, p)
            self._done += 1
        return self._state

    def probabilities(self, position: int) -> tuple[float, float]:
        state = self._state if self._done == len(self._lessons) else self.state()
        p = self._rule.probability(state, self._settings, position)
        return 1.0 - p, p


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

        units = [(unit.arm, unit.batch, unit.outcome) for unit in self.units.values()]
        return solve_split(self.plan, units, self.next_batch, self.secret)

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
