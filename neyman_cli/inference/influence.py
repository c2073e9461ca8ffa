"""One contrast row by row: what the covariates predict, and each row's influence on the estimate.

The cells' variances take rows as they come. Two things need more. Slopes are estimated, which adds noise and hides
residuals; and a cluster that spans cells ties them together. Both come out of here as one factor on the variance.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.inference.estimate import undefined_is_nan
from neyman_cli.inference.layout import Layout
from neyman_cli.inference.regression import FULL_LEVERAGE, Line, Rows, Sandwich, Within, sandwich
from neyman_cli.inference.regressors import Regressors
from neyman_cli.inference.strata import Weighing
from neyman_cli.model.groups import cross, one_for_each, sum_by

UNITS_PER_SLOPE = 10  # that every arm needs for slopes of its own
MANY_SLOPES = 0.03  # of the degrees of freedom; more than that are shrunk
MAX_OWN_LEVERAGE = 0.8  # of one draw; beyond it, an arm's line would hang on a few draws
MAX_OWN_COST = 0.2  # the share of the degrees of freedom that the arms' own slopes may take


class Lines(NamedTuple):
    """A line for each side of the contrast, shaped (runs, sides, ...). Where slopes are shared they are all alike."""

    line: Line
    own: Mask
    towards: Floats  # what takes the arms' imbalance in the covariates out of the estimate
    trust: Floats  # the share of the fitted slopes that is kept

    def of_side(self, side: int) -> Line:
        return Line._make(each[:, side] for each in self.line)


class Influence(NamedTuple):
    """Rows are shaped (runs, rows), and the rest has an entry for each run."""

    lines: Lines
    residual: Floats
    score: Floats  # each row's influence value, corrected for its draw's leverage
    inflation: Floats  # of the variance, by the slopes
    cost: Floats  # the share of the degrees of freedom that they take
    uneven: Floats  # the variance that unlike slopes add, as these units' covariates are not the population's
    strained: Mask


class Comparison:
    """The rows of one contrast in each run."""

    @undefined_is_nan
    def __init__(self, layout: Layout, values: Floats, weighing: Weighing) -> None:
        self.layout, self.weighing, self.pull = layout, weighing, layout.pull(weighing)
        sides = [layout.rows_of(arms, self.pull) for arms in weighing.contrasts.arms.T]
        self.rows = Rows._make(np.hstack(each) for each in zip(*sides, strict=True))
        edges = np.cumsum([0, *(side.row.shape[1] for side in sides)])
        self.spans = [slice(*pair) for pair in pairwise(edges)]
        self.cell, self.means = layout.cell[self.rows.row], layout.covariate_means.copy()
        totals = np.bincount(
            self.cell.ravel(), ((values[self.rows.row] - values[0]) * self.rows.weight).ravel(), len(self.pull)
        )
        self.means[0] = np.where(self.pull != 0, totals / layout.grid.weight, 0.0)
        self.within = Within(values, layout.regressors or Regressors([], []), layout.cell, self._centres(), layout.runs)

    def _side(self, side: int) -> Rows:
        return Rows._make(each[:, self.spans[side]] for each in self.rows)

    def _centres(self) -> Floats:
        """A cell's mean; but a thin stratum keeps as residuals how far its contrast strays from the others'."""
        weighing = self.weighing
        if not weighing.thin.any():
            return self.means
        weights, centres = weighing.contrasts.weights[weighing.contrast], self.means.copy()
        step = weights / self.layout.grid.weight[weighing.cell]
        precision = weighing.thin / (weights * step).sum(axis=1)
        found = (self.means[:, weighing.cell] * weights).sum(axis=2).T
        usual = np.nan_to_num(weighing.total(found * precision[:, None]) / weighing.total(precision)[:, None])
        centres[:, weighing.cell] -= (found - usual[weighing.contrast]).T[..., None] * step * precision[:, None]
        return centres

    def plain_scores(self) -> Floats:
        """Influence values without covariates."""
        values, (row, weight) = self.within.values, self.rows
        return (values[row] - values[0] - self.within.centres[0][self.cell]) * self.pull[self.cell] * weight

    @cached_property
    def _targets(self) -> Floats:
        """The covariates' means over all arms in each term's stratum, shaped (slopes, terms)."""
        layout, grid = self.layout, self.layout.grid
        group, keys = cross(grid.stratum, grid.arm // (layout.arms // layout.runs), layout.runs)
        totals = [sum_by(group, len(keys), means * grid.weight) for means in layout.covariate_means[1:]]
        return (np.reshape(totals, (-1, len(keys))) / sum_by(group, len(keys), grid.weight))[
            :, group[self.weighing.cell[:, 0]]
        ]

    @undefined_is_nan
    def adjust(self) -> tuple[Influence, Mask]:
        """The influence values, and whether the covariates give away the arm."""
        weighing, size = self.weighing, self.rows.weight.sum(axis=1)[:, None]
        imbalance = np.zeros((*weighing.contrasts.arms.shape, len(self._targets)))
        for term, (means, target) in enumerate(zip(self.means[1:], self._targets, strict=True)):
            imbalance[..., term] = weighing.total(weighing.share[:, None] * (means[weighing.cell] - target[:, None]))
        products = np.stack([self.within.products(self._side(side)) for side in range(len(self.spans))], axis=1)
        pooled, aim = products.sum(axis=1, keepdims=True), imbalance * weighing.contrasts.weights[..., None]
        apart, shared, common_aim = (
            Line.through(products, size),
            Line.through(pooled, size),
            aim.sum(axis=1, keepdims=True),
        )
        freedom = weighing.total(self.layout.grid.units[weighing.cell] - 1)
        trust = self._trust(shared, pooled[:, 0, 0, 0], freedom.sum(axis=1))

        def lines(own: Mask) -> Lines:
            chosen = (
                np.where(own.reshape(-1, *[1] * (one.ndim - 1)), one, all)
                for one, all in zip(apart, shared, strict=True)
            )
            line, kept = Line._make(chosen), np.where(own, 1.0, trust)[:, None, None]
            towards = -kept * line.towards(np.where(own[:, None, None], aim, common_aim))
            return Lines(line._replace(coefficients=kept * line.coefficients), own, towards, kept[:, 0, 0])

        roomy = (freedom >= UNITS_PER_SLOPE * shared.rank) & ~apart.misses(imbalance)
        found = self._influence(
            lines(roomy.all(axis=1) & (weighing.total(1.0 * weighing.thin) == 0) & self.layout.own_slopes)
        )
        if (found.lines.own & found.strained).any():
            found = self._influence(lines(found.lines.own & ~found.strained))
        return found, shared.misses(common_aim)[:, 0]

    def _trust(self, shared: Line, squares: Floats, freedom: Floats) -> Floats:
        """James and Stein's factor for many slopes on few units: 1 - 1/F, so that useless covariates cost little."""
        slopes, explained = shared.rank[:, 0], (shared.coefficients[:, 0] ** 2).sum(axis=1)
        left = freedom + np.maximum(self.weighing.total(1.0 * self.weighing.thin) - 1, 0) - slopes
        trust = np.clip(np.nan_to_num(1 - (squares - explained) / left / (explained / slopes)), 0.0, 1.0)
        return np.where(self.layout.shrinks & (slopes > np.maximum(2, MANY_SLOPES * left)) & (left > 0), trust, 1.0)

    def adjusted_values(self, found: Influence) -> tuple[Ints, Floats]:
        """The rows in use, and what their outcomes would be at their stratum's mean covariates."""
        cell, centres, offset = self.weighing.cell, self.within.centres, np.zeros(len(self.pull))
        slopes, moved = found.lines.line.slopes[self.weighing.contrast], centres[1:, cell] - self._targets[..., None]
        offset[cell] = centres[0, cell] - np.einsum("tsp,pts->ts", slopes, moved)
        real = self.rows.weight > 0
        return self.rows.row[real], (found.residual + offset[self.cell])[real]

    def _influence(self, lines: Lines) -> Influence:
        weight, draws = self.rows.weight, _Draws(self)
        direct = self.pull[self.cell] * weight
        residual, full, uneven = np.empty_like(weight), direct.copy(), np.empty_like(weight)
        unlike = (self.weighing.contrasts.weights[..., None] * lines.line.slopes).sum(axis=1, keepdims=True)
        for side, span in enumerate(self.spans):
            line = lines.of_side(side)
            for part, columns in self.within.in_blocks(self._side(side)):
                at = np.s_[:, span.start + part.start : span.start + part.stop]
                normal, residual[at] = line.apply(columns)
                full[at] += weight[at] * (lines.towards[:, side, None] @ normal)[:, 0]
                uneven[at] = weight[at] * (unlike @ columns[:, 1:])[:, 0]
                draws.load(at, normal, direct[at])
        free, leverage = draws.free(), draws.leverage(direct) * draws.of_runs(lines.trust * (2 - lines.trust))
        left = free - leverage
        scale = np.where(left > FULL_LEVERAGE, left, np.inf) ** -0.5
        score = full * residual * draws.to_rows(scale)
        plain = draws.by_run(draws.total(direct * residual) ** 2 / np.where(free > FULL_LEVERAGE, free, np.inf))
        cost = draws.by_run(leverage) / draws.by_run(free)
        return Influence(
            lines,
            residual,
            score,
            np.where(plain > 0, draws.by_run(draws.total(score) ** 2) / plain, 1.0),
            cost,
            draws.by_run(draws.total(uneven) ** 2) / weight.sum(axis=1) / (self.layout.grid.weight.sum() / len(weight)),
            (draws.by_run(1.0 * (leverage > MAX_OWN_LEVERAGE * free + FULL_LEVERAGE)) > 0) | (cost > MAX_OWN_COST),
        )

    @undefined_is_nan
    def ties(self, found: Influence) -> tuple[Floats, Floats, Floats]:
        """For clusters that span cells: the factor on the variance, the most degrees of freedom, and their number."""
        assert self.layout.cluster is not None
        draws, clusters = _Draws(self), _Draws(self, self.layout.cluster)
        apart, due = (
            draws.by_run(draws.total(found.score) ** 2),
            clusters.total((self.pull[self.cell] * self.rows.weight) ** 2),
        )
        factor = np.where(apart > 0, clusters.by_run(clusters.total(found.score) ** 2) / apart, 1.0)
        return factor, clusters.by_run(due) ** 2 / clusters.by_run(due**2) - 1, clusters.by_run(1.0 * (due > 0))

    def cr2(self, lines: Lines) -> Sandwich:
        """The textbook variance of one run, where each arm has slopes of its own and whole clusters."""
        assert self.layout.cluster is not None
        cluster, parts = self.layout.cluster, []
        for side in range(len(self.spans)):
            line = Line._make(each[0, side] for each in lines.line)
            parts.append(
                sandwich(self.within, line, self._side(side), self.pull, lines.towards[:, side], cluster, cluster)
            )
        return Sandwich._make(np.sum(parts, axis=0))


class _Draws:
    """The independent parts of a comparison: rows, or pieces of clusters, or thin strata as wholes."""

    def __init__(self, comparison: Comparison, given: Ints | None = None) -> None:
        self._comparison, self._real = comparison, comparison.rows.weight > 0
        layout, weighing, row = comparison.layout, comparison.weighing, comparison.rows.row
        self._codes = given[row] if given is not None else layout.pieces.codes[row] if layout.pieces else None
        if given is None and weighing.thin.any():
            term = np.full(len(comparison.pull), -1)
            term[weighing.cell[weighing.thin]] = np.arange(np.count_nonzero(weighing.thin))[:, None]
            others = np.arange(row.size).reshape(row.shape) if self._codes is None else self._codes
            self._codes = np.where(term[comparison.cell] >= 0, term[comparison.cell], others + term.max() + 1)
        if self._codes is None:
            self._loads = np.zeros(row.shape)
        else:
            self._count = int(self._codes.max(initial=0)) + 1
            self._run = one_for_each(self._codes[self._real], self._count, np.nonzero(self._real)[0])
            self._loads = np.zeros((len(comparison.means) - 1, self._count))

    def total(self, values: Floats) -> Floats:
        return values if self._codes is None else np.bincount(self._codes.ravel(), values.ravel(), self._count)

    def to_rows(self, values: Floats) -> Floats:
        return values if self._codes is None else values[self._codes]

    def by_run(self, values: Floats) -> Floats:
        return values.sum(axis=1) if self._codes is None else np.bincount(self._run, values, len(self._real))

    def of_runs(self, values: Floats) -> Floats:
        return values[:, None] if self._codes is None else values[self._run]

    def load(self, at: tuple[slice, slice], normal: Floats, direct: Floats) -> None:
        """Note the orthonormal regressors of some rows."""
        if self._codes is None:
            self._loads[at] = np.einsum("rpn,rpn->rn", normal, normal)
            return
        codes = self._codes[at].ravel()
        for total, line in zip(self._loads, normal.swapaxes(0, 1), strict=True):
            np.add.at(total, codes, (line * direct).ravel())

    def leverage(self, direct: Floats) -> Floats:
        """How much of a draw's part in the estimate the slopes absorb; little, if covariates vary inside it."""
        if self._codes is None:
            return self._loads * self._comparison.rows.weight
        size = self.total(direct * self._comparison.pull[self._comparison.cell])
        return np.where(size > 0, (self._loads**2).sum(axis=0) / size, 0.0)

    def free(self) -> Floats:
        """How much of it is left once the cell's mean, or the thin strata's contrast, is taken out."""
        comparison, weighing = self._comparison, self._comparison.weighing
        part, share = (
            1 / np.maximum(comparison.layout.grid.weight, np.finfo(float).tiny),
            weighing.share * weighing.thin,
        )
        pooled = (share / weighing.total(share)[weighing.contrast])[:, None] / weighing.cell.shape[1]
        part[weighing.cell] *= np.where(weighing.thin[:, None], pooled, 1.0)
        taken = self.total(part[comparison.cell] * comparison.rows.weight)
        return (1 - taken) * (taken > 0)
