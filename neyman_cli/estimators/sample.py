"""One outcome of one table, on the units that have it, with the sums that several estimators share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, is_binary
from neyman_cli.estimators.cells import Cells, HajekSums, summarise, tally
from neyman_cli.inference.guard import Spread
from neyman_cli.model.assignment import Assignment
from neyman_cli.model.data import ArmSummary, Labels, Log
from neyman_cli.model.groups import Periods, sum_by


@dataclass(frozen=True, kw_only=True)
class Sample(ABC):
    """Means are kept relative to `origin`, so that their differences keep every digit."""

    name: str
    assignment: Assignment
    origin: float
    centres: Floats  # of each arm's sums, minus the origin
    history: HajekSums  # the sums so far, shaped (periods, arms)
    binary: bool

    @cached_property
    def sums(self) -> HajekSums:
        return HajekSums._make(each[-1] for each in self.history)

    @cached_property
    def spread(self) -> Spread:
        return self.sums.spread

    @property
    def means(self) -> Floats:
        """Unweighted, and minus the origin."""
        return self.centres + self.sums.d / np.where(self.sums.n > 0, self.sums.n, np.nan)

    @property
    def missing(self) -> Floats:
        return self.assignment.counts - self.sums.n

    @property
    @abstractmethod
    def batch_cells(self) -> Cells: ...


@dataclass(frozen=True, kw_only=True)
class UnitSample(Sample):
    log: Log
    observed: Any  # picks the rows that have the outcome
    values: Floats
    arm: Ints

    def column(self, column: Any) -> Any:
        """One of the log's columns, on the rows that have the outcome."""
        if isinstance(column, Labels):
            return column._replace(codes=column.codes[self.observed])
        return None if column is None else column[self.observed]

    @cached_property
    def batch_cells(self) -> Cells:
        batch = self.column(self.log.batch).codes if self.assignment.batches > 1 else np.zeros_like(self.arm)
        return summarise(self.values, batch, self.arm, self.origin)


@dataclass(frozen=True, kw_only=True)
class SummarySample(Sample):
    cells: Cells

    @property
    def batch_cells(self) -> Cells:
        return self.cells


def samples_of(assignment: Assignment) -> Iterator[Sample]:
    """One for each outcome."""
    table = assignment.table
    if isinstance(table, ArmSummary):
        yield _from_summary(table, assignment)
    else:
        yield from (_from_log(table, name, assignment) for name in table.outcomes)


def _from_log(log: Log, name: str, assignment: Assignment) -> UnitSample:
    column = log.outcomes[name]
    observed = ~np.isnan(column) if np.isnan(column.sum()) else slice(None)
    values, arm, periods = column[observed], log.arm[observed], assignment.periods
    p_drawn = log.p_drawn[observed] if log.p_drawn is not None and assignment.adaptive else None
    centres, sums = tally(
        values, arm, len(log.arms), p_drawn, periods and Periods(periods.codes[observed], periods.size)
    )
    origin = _first_number(centres)
    return UnitSample(
        name=name,
        assignment=assignment,
        origin=origin,
        centres=centres - origin,
        history=HajekSums._make(np.cumsum(sums, axis=1)),
        binary=is_binary(values),
        log=log,
        observed=observed,
        values=values,
        arm=arm,
    )


def _from_summary(summary: ArmSummary, assignment: Assignment) -> SummarySample:
    """The higher moments are exact for 0/1 outcomes, and otherwise taken to be those of a normal distribution."""
    filled, arms = summary.n > 0, len(summary.arms)
    arm, n, mean = summary.arm[filled], summary.n[filled].astype(float), summary.mean[filled]
    squares = (n - 1) * summary.sd[filled] ** 2
    cubes = squares * (1 - 2 * mean) if summary.binary else 0 * n
    fourths = squares * (1 - 3 * mean * (1 - mean)) if summary.binary else 3 * squares**2 / n
    centres = np.full(arms, np.nan)
    centres[arm] = mean
    gap, origin = mean - centres[arm], _first_number(centres)
    powers = (
        n,
        n * gap,
        squares + n * gap**2,
        cubes + 3 * gap * squares + n * gap**3,
        fourths + 4 * gap * cubes + 6 * gap**2 * squares + n * gap**4,
    )
    units, d, dd, ddd, dddd = (sum_by(arm, arms, power)[None] for power in powers)
    batch = summary.batch.codes[filled] if summary.batch and assignment.batches > 1 else 0 * arm
    return SummarySample(
        name="successes" if summary.binary else "outcome",
        assignment=assignment,
        origin=origin,
        centres=centres - origin,
        history=HajekSums(units, units, units, d, d, dd, d, dd, ddd, dddd),
        binary=summary.binary,
        cells=Cells(batch, arm, n, n, mean - origin, squares, fourths),
    )


def _first_number(centres: Floats) -> float:
    return float(next(iter(centres[~np.isnan(centres)]), 0.0))
