"""Lin's (2013) adjustment: one regression for each arm, read at the covariates' overall mean, with HC2 or CR2."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.estimators.regressors import Regressors, whitening
from neyman_cli.inference.estimate import Contrasts, Estimate, contrasts_of, undefined_is_nan
from neyman_cli.model.groups import rows_by, sum_by

FULL_LEVERAGE = 1e-9  # 1 - leverage is rounding error below this


class Regression(NamedTuple):
    values: Floats
    origin: float
    regressors: Regressors
    cluster: Ints | None = None
    p_drawn: Floats | None = None

    def in_blocks(self, rows: Ints, multiple: int = 1) -> Iterator[tuple[Floats, Floats]]:
        """The regressors and outcomes of the rows, times the roots of their weights."""
        for some, matrix in self.regressors.in_blocks(rows, multiple):
            values = self.values[some] - self.origin
            if self.p_drawn is not None:
                root = self.p_drawn[some] ** -0.5
                matrix, values = matrix * root, values * root
            yield matrix, values


class Adjusted(NamedTuple):
    contrasts: Contrasts
    rank: Floats  # of each arm's regressors
    exact: Floats  # each arm's units that the regression fits exactly, whatever their outcomes


class _Line(NamedTuple):
    """One arm's fit. `basis` makes its regressors orthonormal, and its first row is the overall mean."""

    basis: Floats
    coefficients: Floats

    def apply(self, matrix: Floats, values: Floats) -> tuple[Floats, Floats]:
        """The orthonormal regressors and the residuals."""
        normal = self.basis.T @ matrix
        return normal, values - self.coefficients @ normal


@undefined_is_nan
def lin(regression: Regression, arm: Ints, arms: int) -> Adjusted:
    mean, variance, trace, squares = np.full((4, arms), np.nan)
    rank, exact = np.zeros((2, arms))
    for index, rows in enumerate(rows_by(arm, arms)):
        if not len(rows):
            continue
        line = _fit(regression, rows)
        mean[index], rank[index] = line.basis[0] @ line.coefficients, len(line.coefficients)
        if regression.cluster is None:
            variance[index], exact[index] = _hc2(regression, rows, line)
        else:
            variance[index], trace[index], squares[index] = _cr2(regression, rows, regression.cluster[rows], line)
    df = np.full(arms - 1, len(arm) - rank.sum()) if regression.cluster is None else bell_mccaffrey(trace, squares)
    found = contrasts_of(Estimate(mean, np.sqrt(variance), rank))
    return Adjusted(found._replace(effect=found.effect._replace(df=df)), rank, exact)


def bell_mccaffrey(trace: Floats, squares: Floats) -> Floats:
    """From the sum and the sum of squares of the eigenvalues of each arm's variance estimator."""
    return (trace[1:] + trace[0]) ** 2 / (squares[1:] + squares[0])


def rank_of(regression: Regression) -> int:
    """The number of independent terms, over all arms."""
    return len(_fit(regression, np.arange(len(regression.values))).coefficients)


def predictions(regression: Regression, rows: Ints) -> tuple[Floats, int]:
    """What a line through `rows` predicts for every row, minus the origin, and the line's rank."""
    line, every = _fit(regression, rows), np.arange(len(regression.values))
    slopes = line.basis @ line.coefficients
    return np.concatenate([slopes @ matrix for _, matrix in regression.regressors.in_blocks(every)]), len(
        line.coefficients
    )


def _fit(regression: Regression, rows: Ints) -> _Line:
    terms = regression.regressors.terms
    gram, moments = np.zeros((terms, terms)), np.zeros(terms)
    for matrix, values in regression.in_blocks(rows):
        gram += matrix @ matrix.T
        moments += matrix @ values
    size = gram[0, 0]
    centre = gram[0, 1:] / size
    slopes = whitening(gram[1:, 1:] / size - np.outer(centre, centre))
    basis = np.zeros((terms, 1 + slopes.shape[1]))
    basis[0, 0], basis[0, 1:], basis[1:, 1:] = 1.0, -centre @ slopes, slopes
    basis /= np.sqrt(size)
    return _Line(basis, moments @ basis)


def _hc2(regression: Regression, rows: Ints, line: _Line) -> tuple[float, int]:
    """The variance of the arm's mean. A unit of leverage 1 has no residual, and gets the arm's residual variance."""
    freedom = len(rows) - len(line.coefficients)
    variance, residual_squares, unseen, exact = 0.0, 0.0, 0.0, 0
    for block in regression.in_blocks(rows):
        normal, residuals = line.apply(*block)
        influence, free = line.basis[0] @ normal, 1 - np.einsum("ij,ij->j", normal, normal)
        fitted = np.flatnonzero(free < FULL_LEVERAGE)
        free[fitted] = np.inf
        variance += ((influence * residuals) ** 2 / free).sum()
        residual_squares += float(residuals @ residuals)
        unseen += (influence[fitted] ** 2).sum()
        exact += len(fitted)
    return variance + unseen * residual_squares / freedom if freedom > 0 else np.nan, exact


def _cr2(regression: Regression, rows: Ints, cluster: Ints, line: _Line) -> tuple[float, float, float]:
    """The variance of the arm's mean, and the two sums for its degrees of freedom.

    A cluster's hat matrix has no more eigenvalues above 0 than there are terms, so a thin SVD stands in for it.
    """
    rank = len(line.coefficients)
    variance, trace, squares, overlap = 0.0, 0.0, 0.0, np.zeros((rank, rank))
    for size, alike in _by_cluster_size(rows, cluster):
        for block in regression.in_blocks(alike, size):
            normal, residuals = line.apply(*block)
            stacked = normal.T.reshape(-1, size, rank)
            left, singular, right = np.linalg.svd(stacked, full_matrices=False)
            free = 1 - singular**2
            adjusted = singular * (right @ line.basis[0]) / np.sqrt(np.where(free > FULL_LEVERAGE, free, np.inf))
            scores = np.einsum("gik,gi->gk", left, residuals.reshape(-1, size))
            variance += ((scores * adjusted).sum(axis=1) ** 2).sum()
            projected = np.einsum("gk,gkj->gj", adjusted * singular, right)
            whole, shared = (adjusted**2).sum(axis=1), (projected**2).sum(axis=1)
            trace += (whole - shared).sum()
            squares += (whole * (whole - 2 * shared)).sum()
            overlap += projected.T @ projected
    return variance if trace > 0 else np.nan, trace, squares + (overlap**2).sum()


def _by_cluster_size(rows: Ints, cluster: Ints) -> Iterator[tuple[int, Ints]]:
    """The rows of all clusters of one size, cluster by cluster, so that they can be stacked."""
    order = np.argsort(cluster.astype(np.min_scalar_type(cluster.max())), kind="stable")
    starts = np.flatnonzero(np.diff(cluster[order], prepend=-1))
    sizes = np.diff(starts, append=len(rows))
    for size in np.unique(sizes):
        yield int(size), rows[order[(starts[sizes == size, None] + np.arange(size)).ravel()]]


def within_block_adjustment(regression: Regression, with_arms: Regressors, block: Ints) -> tuple[Floats, int, int]:
    """The outcomes less what the covariates predict within blocks, the number of slopes that this took, and the
    number of contrasts between arms that neither blocks nor covariates give away.

    For data too thin for a line in each arm. `with_arms` holds the covariates and then the arm.
    """
    rows, values = np.arange(len(block)), regression.values - regression.origin
    sizes = np.maximum(sum_by(block, int(block.max()) + 1), 1.0)
    centred = values - (sum_by(block, len(sizes), values) / sizes)[block]
    gram, moments = np.zeros((with_arms.terms,) * 2), np.zeros(with_arms.terms)
    totals = np.zeros((with_arms.terms, len(sizes)))
    for some, matrix in with_arms.in_blocks(rows):
        gram += matrix @ matrix.T
        moments += matrix @ centred[some]
        for total, regressor in zip(totals, matrix, strict=True):
            np.add.at(total, block[some], regressor)
    within = (gram - (totals / sizes) @ totals.T) / len(rows)
    basis, terms = whitening(within), regression.regressors.terms
    slopes = (basis @ (moments @ basis) / len(rows))[:terms]
    for some, matrix in regression.regressors.in_blocks(rows):
        values[some] -= slopes @ matrix
    taken = whitening(within[:terms, :terms]).shape[1]
    return values, taken, basis.shape[1] - taken
