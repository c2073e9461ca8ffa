"""One contrast row by row: what the covariates predict, and each row's influence on the estimate.

The cells' variances take rows as they come. Two things need more. Slopes are estimated, which adds noise and hides
residuals; and a cluster or matched group that spans cells ties them. Both become a factor on the variance.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.inference.cells import CellMeans
from neyman_cli.inference.estimate import undefined_is_nan
from neyman_cli.inference.layout import RowLayout
from neyman_cli.inference.regression import (
    FULL_LEVERAGE,
    Regression,
    Sandwich,
    WeightedRows,
    Within,
    block_size,
    sandwich,
)
from neyman_cli.inference.regressors import Regressors
from neyman_cli.inference.strata import Weighing
from neyman_cli.model.groups import blocks, cross, one_for_each, sum_by

UNITS_PER_SLOPE = 10  # that every arm needs for slopes of its own
MANY_SLOPES = 0.03  # of the degrees of freedom; more than that are shrunk
MAX_OWN_LEVERAGE = 0.8  # of one draw; beyond it, an arm's line would hang on a few draws
MAX_OWN_COST = 0.2  # the share of the degrees of freedom that the arms' own slopes may take


class Lines(NamedTuple):
    """A line for each side of the contrast, shaped (runs, sides, ...). Where slopes are shared they are all alike."""

    line: Regression
    own: Mask
    towards: Floats  # what takes the arms' imbalance in the covariates out of the estimate
    trust: Floats  # the share of the fitted slopes that is kept

    def of_side(self, side: int) -> Regression:
        return Regression._make(each[:, side] for each in self.line)


class Influence(NamedTuple):
    """Rows are shaped (runs, rows), and the rest has an entry for each run."""

    lines: Lines
    adjusted: Floats  # each row's outcome, had its covariates been its stratum's mean ones
    score: Floats  # each row's influence value, corrected for its draw's leverage
    inflation: Floats  # of the variance, by the slopes
    cost: Floats  # the share of the degrees of freedom that they take
    uneven: Floats  # the variance that unlike slopes add, as these units' covariates are not the population's
    strained: Mask


class Comparison:
    """The rows of one contrast in each run, side after side."""

    @undefined_is_nan
    def __init__(self, layout: RowLayout, values: Floats, weighing: Weighing) -> None:
        self.layout, self.weighing, self.pull = layout, weighing, layout.pull(weighing)
        self.sides = [layout.rows_of(arms, self.pull) for arms in weighing.contrasts.arms.T]
        self.row = np.hstack([side.row for side in self.sides])
        self.cell, self.means = layout.cell[self.row], layout.covariate_means.copy()
        for _, at, (row, weight) in self._blocks():
            np.add.at(self.means[0], self.cell[at].ravel(), ((values[row] - values[0]) * weight).ravel())
        self.means[0] = np.where(self.pull != 0, self.means[0] / layout.grid.weight, 0.0)
        self.within = Within(values, layout.regressors or Regressors([], []), layout.cell, self._centres(), layout.runs)

    def _blocks(self) -> Iterator[tuple[int, tuple[slice, slice], WeightedRows]]:
        """A few rows of one side at a time, with their place among all."""
        start = 0
        for side, (row, weight) in enumerate(self.sides):
            for part in blocks(row.shape[1], block_size(len(self.means), len(row))):
                yield (
                    side,
                    np.s_[:, start + part.start : start + part.stop],
                    WeightedRows(row[:, part], weight[:, part]),
                )
            start += row.shape[1]

    @property
    def weight(self) -> Floats:
        return np.hstack([side.weight for side in self.sides])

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
        values, scores = self.within.values, np.empty(self.row.shape)
        for _, at, (row, weight) in self._blocks():
            cell = self.cell[at].astype(np.intp)
            scores[at] = (values[row] - values[0] - self.within.centres[0].take(cell)) * self.pull.take(cell) * weight
        return scores

    @cached_property
    def _targets(self) -> Floats:
        """The covariates' means over all arms in each term's stratum, shaped (slopes, terms)."""
        layout, grid = self.layout, self.layout.grid
        group, keys = cross(grid.stratum, grid.arm // (layout.arms // layout.runs), layout.runs)
        totals = [sum_by(group, len(keys), means * grid.weight) for means in layout.covariate_means[1:]]
        means = np.reshape(totals, (-1, len(keys))) / sum_by(group, len(keys), grid.weight)
        return means[:, group[self.weighing.cell[:, 0]]]

    @cached_property
    def _size(self) -> Floats:
        return self.weighing.total(self.layout.grid.weight[self.weighing.cell].sum(axis=1))

    @undefined_is_nan
    def adjust(self) -> tuple[Influence, Mask]:
        """The influence values, and whether the covariates give away the arm."""
        weighing = self.weighing
        imbalance = np.zeros((*weighing.contrasts.arms.shape, len(self._targets)))
        for term, (means, target) in enumerate(zip(self.means[1:], self._targets, strict=True)):
            imbalance[..., term] = weighing.total(weighing.share[:, None] * (means[weighing.cell] - target[:, None]))
        products = np.stack([self.within.products(side) for side in self.sides], axis=1)
        pooled, aim = products.sum(axis=1, keepdims=True), imbalance * weighing.contrasts.weights[..., None]
        apart, shared = (Regression.through(each, self._size[:, None]) for each in (products, pooled))
        freedom, common_aim = weighing.total(self.layout.grid.units[weighing.cell] - 1), aim.sum(axis=1, keepdims=True)
        trust = self._trust(shared, pooled[:, 0, 0, 0], freedom.sum(axis=1))

        def lines(own: Mask) -> Lines:
            both = zip(apart, shared, strict=True)
            line = Regression._make(np.where(own.reshape(-1, *[1] * (one.ndim - 1)), one, all) for one, all in both)
            kept = np.where(own, 1.0, trust)[:, None, None]
            towards = -kept * line.towards(np.where(own[:, None, None], aim, common_aim))
            return Lines(line._replace(coefficients=kept * line.coefficients), own, towards, kept[:, 0, 0])

        roomy = ((freedom >= UNITS_PER_SLOPE * shared.rank) & ~apart.misses(imbalance)).all(axis=1)
        found = self._influence(lines(roomy & (weighing.total(1.0 * weighing.thin) == 0) & self.layout.own_slopes))
        if (found.lines.own & found.strained).any():
            found = self._influence(lines(found.lines.own & ~found.strained))
        return found, shared.misses(common_aim)[:, 0]

    def _trust(self, shared: Regression, squares: Floats, freedom: Floats) -> Floats:
        """James and Stein's factor for many slopes on few units: 1 - 1/F, so that useless covariates cost little."""
        slopes, explained = shared.rank[:, 0], (shared.coefficients[:, 0] ** 2).sum(axis=1)
        left = freedom + np.maximum(self.weighing.total(1.0 * self.weighing.thin) - 1, 0) - slopes
        trust = np.clip(np.nan_to_num(1 - (squares - explained) / left / (explained / slopes)), 0.0, 1.0)
        return np.where(self.layout.shrinks & (slopes > np.maximum(2, MANY_SLOPES * left)) & (left > 0), trust, 1.0)

    def _offsets(self, lines: Lines) -> Floats:
        """For each cell, what turns a residual into the outcome expected at its stratum's mean covariates."""
        cell, centres, offsets = self.weighing.cell, self.within.centres, np.zeros(len(self.pull))
        slopes, moved = lines.line.slopes[self.weighing.contrast], centres[1:, cell] - self._targets[..., None]
        offsets[cell] = centres[0, cell] - np.einsum("tsp,pts->ts", slopes, moved)
        return offsets

    @cached_property
    def _parts(self) -> Floats:
        """By cell, the part that a row of weight 1 has in its cell's mean, or in the thin strata's contrast."""
        weighing, share = self.weighing, self.weighing.share * self.weighing.thin
        pooled = share / weighing.total(share)[weighing.contrast] / weighing.cell.shape[1]
        parts = np.zeros(len(self.pull))
        parts[weighing.cell] = np.where(weighing.thin, pooled, 1.0)[:, None] / self.layout.grid.weight[weighing.cell]
        return parts

    @cached_property
    def _draws(self) -> "_Draws | None":
        """The independent parts: pieces of clusters, and thin strata as wholes. None where they are the rows."""
        thin, pieces = self.weighing.thin, self.layout.pieces
        if not thin.any():
            return _Draws.of(pieces.codes[self.row], self.weight) if pieces else None
        term = np.full(len(self.pull), -1)
        term[self.weighing.cell[thin]] = np.arange(np.count_nonzero(thin))[:, None]
        others = pieces.codes[self.row] if pieces else np.cumsum(term[self.cell] < 0).reshape(self.row.shape)
        return _Draws.of(np.where(term[self.cell] >= 0, term[self.cell], others + term.max() + 1), self.weight)

    def _influence(self, lines: Lines) -> Influence:
        draws, offsets, (adjusted, score) = self._draws, self._offsets(lines), np.empty((2, *self.row.shape))
        unlike = (self.weighing.contrasts.weights[..., None] * lines.line.slopes).sum(axis=1)
        absorbed, totals = lines.trust * (2 - lines.trust), np.zeros((6, len(self.row)))
        sums = np.zeros((4 + len(self.means), len(draws.run) if draws else 0))
        for side, at, (row, weight) in self._blocks():
            columns, cell = self.within.at(row), self.cell[at].astype(np.intp)
            (normal, residual), pull = lines.of_side(side).apply(columns), self.pull.take(cell)
            adjusted[at], weighted = residual + offsets.take(cell), weight * residual
            score[at] = weighted * (pull + np.einsum("rp,rpn->rn", lines.towards[:, side], normal))
            terms = [
                score[at],
                weighted * pull,
                weight * np.einsum("rp,rpn->rn", unlike, columns[:, 1:]),
                weight * self._parts.take(cell),
            ]
            if draws:
                loads = (normal * (weight * pull)[:, None]).swapaxes(0, 1)
                for total, term in zip(sums, [*terms, weight * pull**2, *loads], strict=True):
                    np.add.at(total, draws.codes[at].ravel(), term.ravel())
            else:
                scale, parts = _left_out(terms, np.einsum("rpn,rpn->rn", normal, normal) * weight * absorbed[:, None])
                totals += [part.sum(axis=1) for part in parts]
                score[at] *= scale
        if draws:  # slopes absorb little of a cluster's part in the estimate where the covariates vary inside it
            scale, parts = _left_out(
                list(sums[:4]), np.nan_to_num((sums[5:] ** 2).sum(axis=0) / sums[4]) * absorbed[draws.run]
            )
            totals += [np.bincount(draws.run, part, len(self.row)) for part in parts]
            score *= scale[draws.codes]
        full, plain, uneven, leverage, free, strained = totals
        uneven /= self._size * self.layout.grid.weight.sum() / len(self.row)
        cost = leverage / free
        return Influence(
            lines,
            adjusted,
            score,
            np.where(plain > 0, full / plain, 1.0),
            cost,
            uneven,
            (strained > 0) | (cost > MAX_OWN_COST),
        )

    @property
    def varies(self) -> Mask:
        """Whether each side's outcomes differ at all, before shared slopes stir them."""
        values = self.within.values
        return np.array(
            [((values[row] != values[row[:, :1]]) * weight).sum(axis=1) > 0 for row, weight in self.sides]
        ).T

    def cells(self, found: Influence) -> CellMeans:
        """Of the adjusted outcomes."""
        real = (self.pull != 0)[self.cell] if len(self.row) == 1 else self.weight > 0
        used = np.s_[0, :] if len(self.row) == 1 and real.all() else real
        return self.layout.cells(self.layout.tally(found.adjusted[used], self.row[used]), 0.0)

    @undefined_is_nan
    def tied(self, found: Influence, group: Ints) -> tuple[Floats, Floats]:
        """For groups that span cells: the factor on the variance, and the most degrees of freedom."""
        groups, runs = _Draws.of(group[self.row], self.weight), len(self.row)
        apart = self._draws.squares(found.score, runs) if self._draws else (found.score**2).sum(axis=1)
        due = groups.total((self.pull[self.cell] * self.weight) ** 2)
        total, squares = (np.bincount(groups.run, each, runs) for each in (due, due**2))
        return np.where(apart > 0, groups.squares(found.score, runs) / apart, 1.0), total**2 / squares - 1

    def count(self, group: Ints) -> Floats:
        """How many of the groups have rows in each run."""
        groups = _Draws.of(group[self.row], self.weight)
        return sum_by(groups.run, len(self.row), np.sign(groups.total(self.weight)))

    def cr2(self, lines: Lines) -> Sandwich:
        """The textbook variance of one run, where each arm has slopes of its own and whole clusters."""
        assert self.layout.cluster is not None
        cluster, parts = self.layout.cluster, []
        for side, rows in enumerate(self.sides):
            line = Regression._make(each[0, side] for each in lines.line)
            parts.append(sandwich(self.within, line, rows, self.pull, lines.towards[:, side], cluster, cluster))
        return Sandwich._make(np.sum(parts, axis=0))


class _Draws(NamedTuple):
    codes: Ints  # of each row
    run: Ints  # of each draw

    @classmethod
    def of(cls, codes: Ints, weight: Floats) -> "_Draws":
        real = weight > 0
        return cls(codes, one_for_each(codes[real], int(codes.max(initial=0)) + 1, np.nonzero(real)[0]))

    def total(self, values: Floats) -> Floats:
        return sum_by(self.codes.ravel(), len(self.run), values.ravel())

    def squares(self, values: Floats, runs: int) -> Floats:
        return sum_by(self.run, runs, self.total(values) ** 2)


def _left_out(terms: list[Floats], leverage: Floats) -> tuple[Floats, list[Floats | Mask]]:
    """Each draw's leave-one-out factor, and its parts of the sums in `Influence`.

    The terms are a draw's influence with and without the slopes' noise, its effect's distance from the mean one, and
    its part in the mean that it is held to. A draw that is fitted exactly has no influence.
    """
    full, plain, uneven, taken = terms
    free = (1 - taken) * (taken > 0)
    adjusted, unadjusted = (1 / np.where(each > FULL_LEVERAGE, each, np.inf) for each in (free - leverage, free))
    strained = leverage > MAX_OWN_LEVERAGE * free + FULL_LEVERAGE
    return np.sqrt(adjusted), [full**2 * adjusted, plain**2 * unadjusted, uneven**2, leverage, free, strained]
