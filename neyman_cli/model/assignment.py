"""What a table shows of how its units were assigned, whatever their outcomes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.core.errors import NeymanError
from neyman_cli.model.data import ArmSummary, Log
from neyman_cli.model.groups import BLOCK, Periods, blocks, cross, one_for_each, sum_by
from neyman_cli.model.order import sorted_by
from neyman_cli.model.shares import GroupCounts

SAME_PROBABILITY = 1e-9
MISSED_DRAWS = 2  # an arm that is absent where more draws were due counts as dropped
MISSED_IN_A_ROW = 20  # the same without batches, where any stretch of rows could be the one
MAX_POINTS = 100  # of a series over time
MAX_POINT_CELLS = 50_000  # points x arms


@dataclass(frozen=True)
class Assignment:
    table: Log | ArmSummary

    @property
    def arms(self) -> tuple[str, ...]:
        return self.table.arms

    @property
    def log(self) -> Log | None:
        return self.table if isinstance(self.table, Log) else None

    @property
    def p_drawn(self) -> Floats | None:
        return self.log.p_drawn if self.log else None

    @cached_property
    def counts(self) -> Floats:
        return sum_by(self.table.arm, len(self.arms), self.table.n if isinstance(self.table, ArmSummary) else None)

    @cached_property
    def units(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def batches(self) -> int:
        """1 where there are none, or where they are so many that the column only numbers the units."""
        count = len(self.table.batch.names) if self.table.batch else 1
        return count if self.log is None or 2 * count <= self.units else 1

    @cached_property
    def by_batch(self) -> GroupCounts:
        table = self.table
        if table.batch is None or self.batches == 1:
            drawn = np.flatnonzero(self.counts)
            return GroupCounts(0 * drawn, drawn, self.counts[drawn])
        units = table.n if isinstance(table, ArmSummary) else None
        return GroupCounts.of(table.batch.codes, table.arm, len(self.arms), units)

    @cached_property
    def batch_sizes(self) -> Floats:
        return sum_by(self.by_batch.group, self.batches, self.by_batch.n)

    @cached_property
    def shares_shift(self) -> bool:
        """Whether the arms' shares differ between batches by more than chance."""
        return self.by_batch.shift

    @cached_property
    def least(self) -> Floats:
        """Each arm's smallest probability. Where only the drawn arm's is known, a long absence means 0."""
        if self.log is None or self.log.p_drawn is None:
            return np.ones(len(self.arms))
        if self.log.probabilities is not None:
            return self.log.probabilities.min(axis=0)
        least = np.ones(len(self.arms))
        np.minimum.at(least, self.log.arm, self.log.p_drawn)
        if self.batches == 1 and self.periods:
            now = np.arange(1, self.periods.size + 1)[:, None]
            absent = (now - np.maximum.accumulate(now * (self.by_period > 0))).max(axis=0) * self.units / len(now)
            return np.where(absent * least > MISSED_IN_A_ROW, 0.0, least)
        return np.where((self.units - self.offered) * least > MISSED_DRAWS, 0.0, least)

    @property
    def offered(self) -> Floats:
        """For each arm, the units in the batches that hold it."""
        return sum_by(self.by_batch.arm, len(self.arms), self.batch_sizes[self.by_batch.group])

    @property
    def smallest(self) -> float:
        """The smallest probability of any arm that was drawn."""
        return float(self.least[self.counts > 0].min())

    @property
    def unweighable(self) -> Mask:
        """The contrasts in which an arm has probability 0 on some row, so that no weight can stand in for it there."""
        return np.minimum(self.least[1:], self.least[0]) == 0

    @cached_property
    def adaptive(self) -> bool:
        """Whether the logged probabilities differ between units."""
        if self.log is None or self.log.p_drawn is None:
            return False
        if self.log.probabilities is not None:
            return bool((self.log.probabilities.max(axis=0) - self.least > SAME_PROBABILITY).any())
        return self.varies_within(np.zeros_like(self.log.arm))

    def varies_within(self, group: Ints) -> bool:
        """Whether two units of one group got the same arm with different probabilities."""
        if self.p_drawn is None:
            return False
        cell, keys = cross(group, self.table.arm, len(self.arms))
        usual = one_for_each(cell, len(keys), self.p_drawn)
        return any((abs(usual[cell[part]] - self.p_drawn[part]) > SAME_PROBABILITY).any() for part in blocks(len(cell)))

    @cached_property
    def sorted_by(self) -> str | None:
        if self.log is None:
            return None
        batch, _, n = self.by_batch
        repeats = self.log.p_drawn.sum() if self.log.p_drawn is not None else (n**2 / self.batch_sizes[batch]).sum()
        return sorted_by(self.log, max(self.units - repeats, 0.0), self.batches)

    @property
    def points(self) -> int:
        """How many points a series over time may have."""
        return max(min(MAX_POINTS, MAX_POINT_CELLS // len(self.arms)), 1)

    @cached_property
    def look_of_batch(self) -> Ints:
        """For each batch, its point in a series."""
        return np.arange(self.batches) * min(self.points, self.batches) // self.batches

    @cached_property
    def periods(self) -> Periods | None:
        """Equal stretches of rows, where the rows stand in arrival order."""
        if self.log is None or self.sorted_by or self.log.block or self.log.cluster:
            return None
        points = min(self.points, self.units)
        sizes = np.diff(np.arange(points + 1) * self.units // points)
        return Periods(np.repeat(np.arange(points, dtype=np.uint8), sizes), points)

    @cached_property
    def by_period(self) -> Floats:
        """The units of each arm in each of the `periods`."""
        assert self.periods is not None
        (codes, points), arms, arm = self.periods, len(self.arms), self.table.arm
        cells = (codes[part] * np.intp(arms) + arm[part] for part in blocks(len(codes), max(points * arms, BLOCK)))
        return sum((sum_by(each, points * arms) for each in cells), np.zeros(1)).reshape(points, arms)


def with_planned_probabilities(log: Log, split: tuple[float, ...]) -> Log:
    if len(split) != len(log.arms):
        raise NeymanError(f"--split gives {len(split)} shares, and {log.source} has {len(log.arms)} arms.")
    shares = np.array(split) / sum(split)
    return replace(log, p_drawn=shares[log.arm], probabilities=np.broadcast_to(shares, (len(log.arm), len(shares))))
