"""Weighted least squares within cells, a few rows at a time, and its textbook sandwich variance.

The leading axis of most arrays runs over the runs of a simulation. An analysis has one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.inference.regressors import BLOCK_VALUES, COLLINEAR, Regressors
from neyman_cli.model.groups import blocks, sum_by

FULL_LEVERAGE = 1e-9  # 1 - leverage is rounding error below this
FEW_CELLS = 8
OUT_OF_REACH = 1e-6  # a point lies further than rounding from all that the regressors span


class WeightedRows(NamedTuple):
    """Shaped (runs, rows). A weight of 0 pads a run that has fewer."""

    row: Ints
    weight: Floats


class Regression(NamedTuple):
    """`basis` makes the regressors orthonormal; it is 0 in the directions in which they are collinear."""

    basis: Floats  # (..., terms, terms)
    coefficients: Floats  # on those orthonormal regressors
    gram: Floats

    @classmethod
    def through(cls, products: Floats, size: Floats | float) -> "Regression":
        """From the sums of products of the outcome and the regressors, over rows of total weight `size`."""
        gram = products[..., 1:, 1:]
        variances, directions = np.linalg.eigh(gram)
        kept = variances > COLLINEAR * np.asarray(size)[..., None]
        basis = directions / np.sqrt(np.where(kept, variances, np.inf))[..., None, :]
        return cls(basis, (products[..., :1, 1:] @ basis)[..., 0, :], gram)

    @property
    def slopes(self) -> Floats:
        return (self.basis @ self.coefficients[..., None])[..., 0]

    @property
    def rank(self) -> Ints:
        return np.count_nonzero(self.basis.any(axis=-2), axis=-1)

    def towards(self, point: Floats) -> Floats:
        """The weights on the coefficients that give the line's rise to a point."""
        return (point[..., None, :] @ self.basis)[..., 0, :]

    def misses(self, point: Floats) -> Mask:
        """Whether the rows say nothing about that rise."""
        reached = (self.gram @ (self.basis @ self.towards(point)[..., None]))[..., 0]
        return np.abs(reached - point).max(axis=-1, initial=0.0) > OUT_OF_REACH

    def apply(self, columns: Floats) -> tuple[Floats, Floats]:
        """The orthonormal regressors and the residuals."""
        normal = self.basis.mT @ columns[:, 1:]
        return normal, columns[:, 0] - np.einsum("...p,...pn->...n", self.coefficients, normal)


def block_size(terms: int, runs: int) -> int:
    """How many rows of each run fit the cache."""
    return max(BLOCK_VALUES // max(terms, 8) // runs, 16)


def cell_means(regressors: Regressors, cell: Ints, weight: Floats | None, sizes: Floats, runs: int = 1) -> Floats:
    """Shaped (terms, cells); 0 for an empty cell."""
    totals, cells = np.zeros((regressors.terms, len(sizes))), cell.reshape(runs, -1)
    for part in blocks(cells.shape[1], block_size(regressors.terms, runs)):
        codes = cells[:, part].astype(np.intp).ravel()
        lines = np.tile(regressors.at(part, part.stop - part.start)[1:], runs)
        if weight is not None:
            lines *= weight.reshape(runs, -1)[:, part].ravel()
        if len(sizes) <= FEW_CELLS:  # a product with their indicators is several times quicker
            totals[1:] += lines @ (1.0 * (codes == np.arange(len(sizes))[:, None])).T
            continue
        for total, line in zip(totals[1:], lines, strict=True):
            np.add.at(total, codes, line)
    return totals / np.where(sizes > 0, sizes, 1.0)


class Within(NamedTuple):
    """The outcome and the regressors, each less the centre of its cell. Runs share their regressors."""

    values: Floats
    regressors: Regressors
    cell: Ints
    centres: Floats  # (terms, cells); the outcome takes the constant's place, less its first value
    runs: int = 1

    def at(self, row: Ints) -> Floats:
        """Shaped (runs, terms, rows)."""
        flat = row.ravel()
        columns = self.regressors.at(flat % (len(self.values) // self.runs) if self.runs > 1 else flat, len(flat))
        np.subtract(self.values[flat], self.values[0], out=columns[0])
        columns -= self.centres.take(self.cell[flat], axis=1)
        return columns.reshape(len(columns), *row.shape).swapaxes(0, 1)

    def in_blocks(self, rows: WeightedRows, multiple: int = 1) -> Iterator[tuple[slice, Floats]]:
        size = max(block_size(self.regressors.terms, self.runs) // multiple, 1) * multiple
        return ((part, self.at(rows.row[:, part])) for part in blocks(rows.row.shape[1], size))

    def products(self, rows: WeightedRows) -> Floats:
        total = np.zeros((self.runs, *(self.regressors.terms,) * 2))
        for part, columns in self.in_blocks(rows):
            total += (columns * rows.weight[:, None, part]) @ columns.mT
        return total


def within_cells(values: Floats, regressors: Regressors, cell: Ints, weight: Floats | None) -> Within:
    cells = int(cell.max()) + 1
    sizes, shifted = sum_by(cell, cells, weight), values - values[0]
    centres = cell_means(regressors, cell, weight, sizes)
    centres[0] = sum_by(cell, cells, shifted if weight is None else shifted * weight) / np.where(sizes > 0, sizes, 1.0)
    return Within(values, regressors, cell, centres)


def predictions(values: Floats, regressors: Regressors, rows: Ints, weight: Floats | None = None) -> tuple[Floats, int]:
    """What a line through `rows` predicts for every row, and the number of its terms."""
    used = np.zeros(len(values))
    used[rows] = 1.0 if weight is None else weight[rows]
    within = within_cells(np.where(used > 0, values, values[rows[0]]), regressors, np.zeros(len(values), np.int8), used)
    line = Regression.through(within.products(WeightedRows(rows[None], used[None, rows]))[0], used.sum())
    rise = np.concatenate([line.slopes @ matrix[1:] for _, matrix in regressors.in_blocks(np.arange(len(values)))])
    return within.values[0] + (within.centres[0, 0] - line.slopes @ within.centres[1:, 0] + rise), int(line.rank) + 1


class Sandwich(NamedTuple):
    """For each estimate, its variance, and the sum and the sum of squares of that estimator's eigenvalues."""

    variance: Floats
    trace: Floats
    squares: Floats

    @property
    def df(self) -> Floats:
        """Bell and McCaffrey's."""
        return self.trace**2 / self.squares


def sandwich(
    within: Within, line: Regression, rows: WeightedRows, pull: Floats, towards: Floats, piece: Ints, cluster: Ints
) -> Sandwich:
    """CR2, for estimates that weigh each cell's rows by `pull` and the line's coefficients by `towards`.

    A piece is the part of a cluster in one cell. Its hat matrix has no more eigenvalues above 0 than there are
    terms, so a thin SVD stands in for it. With a piece for each row, this is HC2.
    """
    terms, count, cells = len(line.coefficients), len(towards), len(pull)
    sizes = sum_by(within.cell[rows.row[0]], cells, rows.weight[0])
    scores, (trace, squares) = np.zeros((int(cluster.max()) + 1, count)), np.zeros((2, count))
    overlap, by_cell = np.zeros((count, terms + 1, terms + 1)), np.zeros((cells, count, terms + 1))
    for size, alike in _by_size(rows, piece):
        for part, columns in within.in_blocks(alike, size):
            (normal, residuals), row, root = line.apply(columns), alike.row[0, part], np.sqrt(alike.weight[0, part])
            cell = within.cell[row]
            stacked = (np.vstack([sizes[cell] ** -0.5, normal[0]]) * root).T.reshape(-1, size, terms + 1)
            left, singular, right = _thin_svd(stacked)
            cell, free = cell[::size], 1 - singular**2
            aim = right[..., :1] * (pull * np.sqrt(sizes))[cell, None, None] + right[..., 1:] @ towards.T
            adjusted = aim * (singular / np.sqrt(np.where(free > FULL_LEVERAGE, free, np.inf)))[..., None]
            seen = np.einsum("gik,gi->gk", left, (residuals[0] * root).reshape(-1, size))
            np.add.at(scores, cluster[row[::size]], np.einsum("gk,gkc->gc", seen, adjusted))
            projected = (adjusted * singular[..., None]).mT @ right
            whole, shared = (adjusted**2).sum(axis=1), (projected**2).sum(axis=2)
            trace += (whole - shared).sum(axis=0)
            squares += (whole * (whole - 2 * shared)).sum(axis=0)
            overlap += projected.transpose(1, 2, 0) @ projected.swapaxes(0, 1)
            np.add.at(by_cell, cell, projected[..., :1] * projected)
    squares += (overlap[:, 1:, 1:] ** 2).sum(axis=(1, 2)) + (by_cell**2).sum(axis=0) @ np.r_[1.0, np.full(terms, 2.0)]
    return Sandwich((scores**2).sum(axis=0), trace, squares)


def _thin_svd(stacked: Floats) -> tuple[Floats, Floats, Floats]:
    if stacked.shape[1] > 1:
        return np.linalg.svd(stacked, full_matrices=False)
    singular = np.linalg.norm(stacked, axis=2)
    return np.ones((len(stacked), 1, 1)), singular, stacked / singular[..., None]


def _by_size(rows: WeightedRows, piece: Ints) -> Iterator[tuple[int, WeightedRows]]:
    """The rows of all pieces of one size, piece by piece, so that they can be stacked."""
    row, weight = rows.row[rows.weight > 0], rows.weight[rows.weight > 0]
    codes = piece[row]
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    sizes = np.diff(starts, append=len(row))
    for size in np.unique(sizes):
        chosen = order[(starts[sizes == size, None] + np.arange(size)).reshape(1, -1)]
        yield int(size), WeightedRows(row[chosen], weight[chosen])
