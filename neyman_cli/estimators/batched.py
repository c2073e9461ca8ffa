"""Differences within batches, pooled. It needs no probabilities, and holds however the splits adapted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import listing
from neyman_cli.estimators.estimator import NO_CLUSTERS, Estimator
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import Assigned
from neyman_cli.inference.estimate import Contrasts, Estimate, Fit, satterthwaite, undefined_is_nan
from neyman_cli.inference.guard import Sides, Spread, guarded
from neyman_cli.inference.strata import CELL_PRIOR, Grid, weigh

WORTH_LINKING = 0.8  # of the direct comparison's variance
MAX_LINKED_CELLS = 50_000_000  # contrasts x batches x arms


class Batched(Estimator):
    name = "batched"
    words = "difference in means within batches"
    description = (
        "the difference in means within each batch, pooled over the batches with weights that keep the interval "
        "valid when the split adapts (Lehmacher and Wassmer 1999)."
    )
    needs = (NO_CLUSTERS,)
    suits = frozenset({Assigned.SIMPLY, Assigned.IN_BATCHES})
    volunteers = True

    def fit(self, sample: Sample, values: Floats, contrasts: Contrasts) -> Fit:
        trial = sample.trial
        found = replace(sample.compare(trial.batched, values, contrasts), textbook=None)
        if not sample.estimand.linear or trial.looks.sequential or trial.design.block or contrasts.arms.shape[1] > 2:
            return found
        return _through_other_arms(sample, values, contrasts, found)


class _Linked(NamedTuple):
    effect: Estimate
    variances: Floats
    control: float  # less the first outcome
    second: float  # what the variance would be if single outcomes had variance 1


class _Network:
    """A regression of the cells' means on batches and arms, in which n units in a batch of N weigh sqrt(N n)."""

    def __init__(self, grid: Grid, cells: Sides, arms: int) -> None:
        def table(values: Floats) -> Floats:
            found = np.zeros((grid.stratum.max() + 1, arms))
            found[grid.stratum, grid.arm] = np.where(grid.draws > 0, values, 0.0)
            return found

        self.mean, self.second, draws = map(table, (cells.mean, cells.second, grid.draws))
        self.spread = Spread._make(table(each).sum(axis=0) for each in cells.spread)
        shrunk = table(cells.spread.squares) + CELL_PRIOR * self.spread.variance
        self.variance = shrunk / (table(cells.spread.freedom) + CELL_PRIOR) * self.second
        self.weight = np.sqrt(draws * draws.sum(axis=1, keepdims=True))
        self.share = np.nan_to_num(self.weight / self.weight.sum(axis=1, keepdims=True))
        links = np.diag(self.weight.sum(axis=0)) - self.weight.T @ self.share
        self.inverse = np.linalg.pinv(links, 1e-10, hermitian=True)

    def link(self, pair: Ints, weights: Floats, for_trial: bool) -> _Linked | None:
        """None where no chain of batches joins the two arms."""
        level, spread = self.inverse[:, pair] @ weights, self.spread
        pull = self.weight * (level - (self.share @ level)[:, None])
        if not np.allclose(pull.sum(axis=0)[pair], weights):
            return None
        own, second = (pull**2 * self.variance).sum(axis=0), (pull**2 * self.second).sum(axis=0)
        sides = Sides(0 * own, own, spread.freedom, second, np.abs(pull**3 * self.second**2).sum(axis=0), spread)
        found, variances = guarded(sides.take(pair), weights, spread.n.sum() if for_trial else None)
        parts = np.array([found.std_error**2, np.delete(np.maximum(own, spread.pooled * second), pair).sum()])
        error, df = np.sqrt(parts.sum()), satterthwaite(parts, np.array([found.df, spread.freedom.sum()]))
        effect = Estimate((pull * self.mean).sum(), error, df, found.skew * (found.std_error / error) ** 3)
        return _Linked(effect, variances, -pull[:, pair[1]] @ self.mean[:, pair[1]], second.sum())


@undefined_is_nan
def _through_other_arms(sample: Sample, values: Floats, contrasts: Contrasts, direct: Fit) -> Fit:
    """Use the batches that lack the control too, where the cells' sizes show that this is clearly more precise."""
    scheme, (arms, weights) = sample.trial.batched, contrasts
    layout, grid = sample.layout(scheme), sample.layout(scheme).grid
    if direct.batches is None:
        return direct
    stranded = np.flatnonzero(np.bincount(grid.arm, grid.draws > 0, layout.arms)[arms[:, 0]] > direct.batches)
    if not 0 < len(stranded) * (grid.stratum.max() + 1) * layout.arms <= MAX_LINKED_CELLS:
        return direct
    cells, weighing = (
        layout.cells(sample.tally(scheme, values), values[0]).sides,
        weigh(grid, contrasts, scheme.pooling),
    )
    network, plain = (
        _Network(grid, cells, layout.arms),
        weighing.total(weighing.share**2 * cells.second[weighing.cell].sum(axis=1)),
    )
    effect, variances, means = np.array(direct.effect), direct.variances.copy(), direct.means.copy()
    linked = np.zeros(len(arms), bool)
    for index in stranded:
        found = network.link(arms[index], weights[index], layout.for_trial)
        if found and not 0 < WORTH_LINKING * plain[index] < found.second:
            linked[index], effect[:, index], variances[index] = True, found.effect, found.variances
            means[index] = values[0] + found.control + found.effect.estimate * np.array([1, 0])
    if not linked.any():
        return direct
    names = listing((f"'{sample.trial.design.arms[arm]}'" for arm in arms[linked, 0]), most=8)
    note = f"Batches that lack the control count too for {names}, through the arms that ran both with and without it."
    return replace(
        direct,
        effect=Estimate(*effect),
        variances=variances,
        means=means,
        units=np.where(linked, sample.n[arms].sum(axis=1), direct.units),
        batches=np.maximum(direct.batches, linked),
        causes=[(where & ~linked, cause) for where, cause in direct.causes],
        notes=[*direct.notes, note],
    )
