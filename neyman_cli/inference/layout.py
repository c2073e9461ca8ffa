"""Where each row stands in a comparison, whatever its outcome: its cell, its cluster, its weight, its covariates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.inference.cells import CellMeans, CellSums, HajekSums, cluster_cells, tally, unit_cells
from neyman_cli.inference.regression import WeightedRows, cell_means
from neyman_cli.inference.regressors import Regressors
from neyman_cli.inference.strata import Grid, Pooling, Weighing
from neyman_cli.model.groups import cross, one_for_each, rows_by, sum_by

MAX_BUCKETS = 2**14


class Buckets(NamedTuple):
    """Draws are independent, so with random signs their influence values can share buckets and keep covariances."""

    codes: Ints  # of each row; those from `size` on stand for the same buckets with the other sign
    size: int

    @classmethod
    def of(cls, draw: Ints | None, draws: int) -> "Buckets":
        if draws <= MAX_BUCKETS:
            return cls(np.arange(draws) if draw is None else draw, draws)
        codes = np.random.default_rng(0).integers(0, 2 * MAX_BUCKETS, draws, np.uint16)
        return cls(codes if draw is None else codes[draw], MAX_BUCKETS)

    def take(self, rows: Ints | Mask | slice) -> "Buckets":
        return Buckets(self.codes[rows], self.size)

    def total(self, rows: Ints | slice, values: Floats) -> Floats:
        totals = sum_by(self.codes[rows], 2 * self.size, values)
        return totals[: self.size] - totals[self.size :]


class Pieces(NamedTuple):
    """A piece is the part of a cluster that lies in one cell."""

    codes: Ints
    cell: Ints
    crossed: bool  # whether any cluster has several


@dataclass(frozen=True, kw_only=True, eq=False)
class RowLayout:
    """Many runs of a simulation stand one after another, each with arms and clusters of its own."""

    arm: Ints
    arms: int
    stratum: Ints | None = None
    pooling: Pooling = Pooling()  # noqa: RUF009
    cluster: Ints | None = None
    weight: Floats | None = None
    units: Ints | None = None  # that each row of a summary stands for
    counts: Floats | None = None  # of each cell's units, where they are known already
    regressors: Regressors | None = None
    matched: Ints | None = None  # groups of like draws, which a balanced design spread over the arms
    own_slopes: bool = True  # whether an arm that is large enough gets them
    shrinks: bool = False  # many shared slopes; the estimate is then not linear in the outcomes
    for_trial: bool = False  # whether intervals are for the effect on these units, not on their population
    response: float = 1.0  # the share of those units that have an outcome
    runs: int = 1
    buckets: Callable[[], Buckets] | None = None

    @cached_property
    def _crossing(self) -> tuple[Ints, Ints]:
        return (self.arm, np.arange(self.arms)) if self.stratum is None else cross(self.stratum, self.arm, self.arms)

    @property
    def cell(self) -> Ints:
        return self._crossing[0]

    @cached_property
    def grid(self) -> Grid:
        cell, keys = self._crossing
        units = draws = sum_by(cell, len(keys), self.units) if self.counts is None else self.counts
        if self.pieces:
            draws = sum_by(self.pieces.cell, len(keys), 1.0 * (sum_by(self.pieces.codes, len(self.pieces.cell)) > 0))
        weight = units if self.weight is None else sum_by(cell, len(keys), self.weight)
        return Grid(*np.divmod(keys, self.arms), units, draws, weight)

    @cached_property
    def pieces(self) -> Pieces | None:
        if self.cluster is None:
            return None
        home = one_for_each(self.cluster, int(self.cluster.max(initial=0)) + 1, self.cell)
        if (home[self.cluster] == self.cell).all():
            return Pieces(self.cluster, home.astype(np.intp), False)
        codes, keys = cross(self.cluster, self.cell, len(self._crossing[1]))
        return Pieces(codes, keys % len(self._crossing[1]), True)

    @property
    def ties(self) -> Ints | None:
        """Groups that span cells, and so tie the cells' errors together."""
        if self.matched is not None:
            return self.matched
        return self.cluster if self.pieces and self.pieces.crossed else None

    def tally(self, values: Floats, rows: Ints | slice = slice(None)) -> CellSums:
        """The sums of each piece, or else of each cell, for values on these rows."""
        codes, count = (self.pieces.codes, len(self.pieces.cell)) if self.pieces else (self.cell, len(self.grid.arm))
        return tally(values, codes[rows], count, None if self.weight is None else self.weight[rows])

    def cells(self, found: CellSums, origin: float) -> CellMeans:
        if not self.pieces:
            return unit_cells(found.sums, found.centres - origin)
        filled = np.flatnonzero(found.sums.n)
        sums = HajekSums._make(each[filled] for each in found.sums)
        return cluster_cells(sums, found.centres[filled] - origin, self.pieces.cell[filled], self.grid.arm)

    def pull(self, weighing: Weighing) -> Floats:
        """What a row of weight 1 in each cell counts for in its contrast. No two contrasts may share a cell."""
        pull = np.zeros(len(self.grid.arm))
        weights = weighing.share[:, None] * weighing.contrasts.weights[weighing.contrast]
        pull[weighing.cell] = weights / self.grid.weight[weighing.cell]
        return pull

    @cached_property
    def _rows_of_arms(self) -> list[Ints]:
        return rows_by(self.arm, self.arms)

    def rows_of(self, arms: Ints, pull: Floats) -> WeightedRows:
        """The rows of one arm in each run, with weight 0 where their cell has no pull."""
        each = [self._rows_of_arms[arm] for arm in arms]
        if len(each) == 1 and self.stratum is None and self.weight is None:
            return WeightedRows(each[0][None], np.broadcast_to(1.0 * (pull[arms] != 0), (1, len(each[0]))))
        counts = np.array([len(rows) for rows in each])
        real = np.arange(counts.max()) < counts[:, None]
        row = np.zeros(real.shape, np.intp)
        row[real] = np.concatenate(each)
        real &= (pull != 0)[self.cell[row]]
        return WeightedRows(row, 1.0 * real if self.weight is None else self.weight[row] * real)

    @cached_property
    def covariate_means(self) -> Floats:
        return cell_means(self.regressors or Regressors([], []), self.cell, self.weight, self.grid.weight, self.runs)
