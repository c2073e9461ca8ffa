"""How units got their arms. Every command asks this one description, and none guesses for itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.model.data import Labels, Replay, crossed
from neyman_cli.model.groups import (
    BLOCK,
    GroupCounts,
    Periods,
    blocks,
    cross,
    least_by,
    mixed_groups,
    one_for_each,
    own_shares,
    sum_by,
)

SAME_PROBABILITY = 1e-9
MISSED_DRAWS = 2  # an arm that is absent where more draws were due counts as dropped
MISSED_IN_A_ROW = 20  # the same without batches, where any stretch of rows could be the one
STRAY_CLUSTERS = 0.2  # up to this share of clusters may hold two arms by mistake
MAX_POINTS = 100  # of a series over time
MAX_POINT_CELLS = 50_000  # points x arms


@dataclass(frozen=True, kw_only=True, eq=False)
class Randomization:
    """Declared before any draw, or inferred from a table by `model.inferring.infer`. It holds no outcomes."""

    arms: tuple[str, ...]  # the control first
    rows: int
    shares: Floats | None = None  # as planned; they sum to 1
    probabilities: Floats | None = None  # rows x arms
    block: Labels | None = None
    cluster: Labels | None = None
    batch: Labels | None = None  # two or more, in time order
    balance: Mapping[str, Floats | Labels] = field(default_factory=dict)
    replay: Replay | None = None

    # The draw that was made
    arm: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    p_drawn: Floats | None = None
    n: Ints | None = None  # the units that each row of a summary stands for
    sorted_outcome: str | None = None  # one by which the rows were sorted
    notes: tuple[str, ...] = ()

    @property
    def batches(self) -> int:
        return len(self.batch.names) if self.batch else 1

    @cached_property
    def units(self) -> int:
        return self.rows if self.n is None else int(self.n.sum())

    @cached_property
    def strata(self) -> Labels | None:
        """The groups within which arms were drawn. A cluster got its arm in the batch where it first appears."""
        batch = self.batch
        if batch and self.cluster and self.whole_clusters:
            first = least_by(self.cluster.codes, len(self.cluster.names), batch.codes)
            batch = batch._replace(codes=first[self.cluster.codes])
        return crossed([self.block, batch], " in batch ") if self.block and batch else self.block or batch

    @cached_property
    def draws(self) -> Ints | slice:
        """One row for each draw of an arm."""
        if self.cluster is None or not self.whole_clusters:
            return slice(None)
        row = one_for_each(self.cluster.codes, len(self.cluster.names), np.arange(1, self.rows + 1))
        return row[row > 0] - 1

    def straddler(self, codes: Ints) -> str | None:
        """A cluster whose rows differ in `codes`."""
        if self.cluster and len(mixed := mixed_groups(self.cluster.codes, len(self.cluster.names), codes)):
            return self.cluster.names[mixed[0]]
        return None

    @cached_property
    def mixed_clusters(self) -> int:
        """How many clusters hold more than one arm."""
        drawn = self.cluster if len(self.arm) else None
        return len(mixed_groups(drawn.codes, len(drawn.names), self.arm)) if drawn else 0

    @property
    def whole_clusters(self) -> bool:
        """Whether arms were drawn by cluster. If they were drawn by row, clusters matter only to the errors."""
        return self.cluster is not None and self.mixed_clusters <= STRAY_CLUSTERS * len(self.cluster.names)

    @cached_property
    def p_own(self) -> Floats | None:
        """Each row's probability of its arm: as logged, else its arm's share of its stratum if the shares differ."""
        if self.p_drawn is not None or self.strata is None:
            return self.p_drawn
        stratum, arms = self.strata.codes, len(self.arms)
        if not GroupCounts.of(stratum[self.draws], self.arm[self.draws], arms, self.n).shift:
            return None
        if self.cluster and self.whole_clusters:
            shares = np.zeros(len(self.cluster.names))
            shares[self.cluster.codes[self.draws]] = own_shares(stratum[self.draws], self.arm[self.draws], arms)
            return shares[self.cluster.codes]
        return own_shares(stratum, self.arm, arms, self.n)

    def take(self, rows: Ints) -> "Randomization":
        """The same design on some of the rows. Labels keep all their names."""

        def pick(column: Any) -> Any:
            if isinstance(column, Labels):
                return column._replace(codes=column.codes[rows])
            return column if column is None or not len(column) else column[rows]

        parts = ("probabilities", "block", "cluster", "batch", "arm", "p_drawn", "n")
        balance = {name: pick(column) for name, column in self.balance.items()}
        picked = {part: pick(getattr(self, part)) for part in parts}
        return replace(self, rows=len(rows), balance=balance, replay=None, **picked)

    @cached_property
    def counts(self) -> Floats:
        return sum_by(self.arm, len(self.arms), self.n)

    @cached_property
    def by_batch(self) -> GroupCounts:
        if self.batch:
            return GroupCounts.of(self.batch.codes, self.arm, len(self.arms), self.n)
        drawn = np.flatnonzero(self.counts)
        return GroupCounts(0 * drawn, drawn, self.counts[drawn])

    @cached_property
    def batch_sizes(self) -> Floats:
        return sum_by(self.by_batch.group, self.batches, self.by_batch.n)

    @cached_property
    def shares_shift(self) -> bool:
        """Whether the arms' shares differ between batches by more than chance."""
        if self.batch is None or self.cluster is None or not self.whole_clusters:
            return self.batches > 1 and self.by_batch.shift
        first = least_by(self.cluster.codes, len(self.cluster.names), self.batch.codes)[self.cluster.codes[self.draws]]
        return GroupCounts.of(first, self.arm[self.draws], len(self.arms)).shift

    @property
    def offered(self) -> Floats:
        """For each arm, the units in the batches that hold it."""
        return sum_by(self.by_batch.arm, len(self.arms), self.batch_sizes[self.by_batch.group])

    @cached_property
    def least(self) -> Floats:
        """Each arm's smallest probability. Where only the drawn arm's is known, a long absence means 0."""
        if self.probabilities is not None:
            return self.probabilities.min(axis=0)
        least = np.ones(len(self.arms))
        if self.p_drawn is None:
            return least
        np.minimum.at(least, self.arm, self.p_drawn)
        if self.batches == 1 and self.periods:
            now = np.arange(1, self.periods.size + 1)[:, None]
            absent = (now - np.maximum.accumulate(now * (self.by_period > 0))).max(axis=0) * self.units / len(now)
            return np.where(absent * least > MISSED_IN_A_ROW, 0.0, least)
        return np.where((self.units - self.offered) * least > MISSED_DRAWS, 0.0, least)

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
        if self.probabilities is not None:
            return bool((self.probabilities.max(axis=0) - self.least > SAME_PROBABILITY).any())
        return self.p_drawn is not None and self.varies_within(np.zeros_like(self.arm))

    def varies_within(self, group: Ints) -> bool:
        """Whether two units of one group got the same arm with different probabilities."""
        if self.p_drawn is None:
            return False
        cell, keys = cross(group, self.arm, len(self.arms))
        usual = one_for_each(cell, len(keys), self.p_drawn)
        return any((abs(usual[cell[part]] - self.p_drawn[part]) > SAME_PROBABILITY).any() for part in blocks(len(cell)))

    @cached_property
    def sorted_by(self) -> str | None:
        """The word arm or an outcome's name, where sorting has undone the order of arrival, if only within batches."""
        if self.n is not None:
            return None
        batch, _, n = self.by_batch
        repeats = (n**2 / self.batch_sizes[batch]).sum() if self.p_drawn is None else self.p_drawn.sum()
        changes, due = np.count_nonzero(self.arm[1:] != self.arm[:-1]), max(self.units - repeats, 0.0)
        few = changes <= max(self.batches * len(self.arms) - 1, due / 10)
        return "arm" if few and due - changes > 3 * np.sqrt(due / 2) else self.sorted_outcome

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
        if self.n is not None or self.block or self.cluster or self.sorted_by:
            return None
        points = min(self.points, self.units)
        sizes = np.diff(np.arange(points + 1) * self.units // points)
        return Periods(np.repeat(np.arange(points, dtype=np.uint8), sizes), points)

    @cached_property
    def by_period(self) -> Floats:
        """The units of each arm in each of the `periods`."""
        assert self.periods is not None
        (codes, points), arms = self.periods, len(self.arms)
        cells = (codes[part] * np.intp(arms) + self.arm[part] for part in blocks(len(codes), max(points * arms, BLOCK)))
        return sum((sum_by(each, points * arms) for each in cells), np.zeros(1)).reshape(points, arms)


def shares_of(split: Sequence[float] | Mapping[str, float], arms: Sequence[str]) -> Floats:
    """`--split` as each arm's share. Without names, its order is that of `arms`."""
    if isinstance(split, Mapping):
        named = {name.casefold(): share for name, share in split.items()}
        if named.keys() != {arm.casefold() for arm in arms}:
            raise NeymanError(f"--split names {listing(split)}, but the arms are: {listing(arms)}. Give each a share.")
        split = [split.get(arm, named[arm.casefold()]) for arm in arms]
    if len(split) != len(arms):
        raise NeymanError(f"--split gives {len(split)} shares for {len(arms)} arms. Their order is: {listing(arms)}.")
    return np.array(split) / sum(split)
