"""Differences within batches, pooled. It needs no probabilities, and holds however the splits adapted."""

from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import listing
from neyman_cli.estimators.estimator import NO_CLUSTERS, Estimator
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import Assigned
from neyman_cli.inference.estimate import Contrasts, Estimate, Fit, satterthwaite, undefined_is_nan
from neyman_cli.inference.guard import Sides, Spread, guarded
from neyman_cli.inference.strata import CELL_PRIOR, weigh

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
        linkable = sample.estimand.linear and not (trial.looks.sequential or trial.design.block)
        return (
            _through_other_arms(sample, values, contrasts, found) if linkable and found.batches is not None else found
        )


@undefined_is_nan
def _through_other_arms(sample: Sample, values: Floats, contrasts: Contrasts, direct: Fit) -> Fit:
    """Use the batches that lack the control too: there, arms that also ran beside it stand in for it.

    This is a regression of the cells' means on batches and arms, in which a cell of n units in a batch of N weighs
    sqrt(N n). It replaces the direct comparison where the cells' sizes show that it is clearly more precise.
    """
    layout, (arms, weights) = sample.layout(sample.trial.batched), contrasts
    grid, filled = layout.grid, np.flatnonzero(layout.grid.draws)
    stranded = np.bincount(grid.arm[filled], minlength=layout.arms)[arms[:, 0]] > direct.batches
    shape = int(grid.stratum.max()) + 1, layout.arms
    if arms.shape[1] > 2 or not 0 < stranded.sum() * shape[0] * shape[1] <= MAX_LINKED_CELLS:
        return direct

    def table(each: Floats) -> Floats:
        spread_out = np.zeros(shape)
        spread_out[grid.stratum[filled], grid.arm[filled]] = np.nan_to_num(each[filled])
        return spread_out

    cells = layout.cells(sample.tally(sample.trial.batched, values) or layout.tally(values), float(values[0])).sides
    mean, second, freedom, draws = map(table, (cells.mean, cells.second, cells.spread.freedom, grid.draws))
    spread = Spread._make(table(each).sum(axis=0) for each in cells.spread)
    variance = (table(cells.spread.squares) + CELL_PRIOR * spread.variance) / (freedom + CELL_PRIOR) * second
    weight = np.sqrt(draws * draws.sum(axis=1, keepdims=True))
    share = np.nan_to_num(weight / weight.sum(axis=1, keepdims=True))
    links = np.diag(weight.sum(axis=0)) - weight.T @ share
    inverse, weighing = np.linalg.pinv(links, 1e-10, hermitian=True), weigh(grid, contrasts, layout.pooling)
    plain = weighing.total(weighing.share**2 * cells.second[weighing.cell].sum(axis=1))
    effect, variances, means = np.array(direct.effect), direct.variances.copy(), direct.means.copy()
    linked, units = np.zeros(len(arms), bool), direct.units.copy()
    for index in np.flatnonzero(stranded):
        pair, level = arms[index], inverse[:, arms[index]] @ weights[index]
        pull = weight * (level - (share @ level)[:, None])
        reached, seconds = np.allclose(pull.sum(axis=0)[pair], weights[index]), (pull**2 * second).sum(axis=0)
        if not reached or 0 < WORTH_LINKING * plain[index] < seconds.sum():
            continue
        own, third = (pull**2 * variance).sum(axis=0), np.abs(pull**3 * second**2).sum(axis=0)
        sides = Sides(0 * own, own, spread.freedom, seconds, third, spread).take(pair)
        found, variances[index] = guarded(sides, weights[index], draws.sum() if layout.for_trial else None)
        others = np.maximum(own, spread.pooled * seconds)
        parts = np.array([found.std_error**2, others.sum() - others[pair].sum()])
        df = satterthwaite(parts, np.array([found.df, spread.freedom.sum()]))
        estimate, error = (pull * mean).sum(), np.sqrt(parts.sum())
        effect[:, index] = estimate, error, df, found.skew * (found.std_error / error) ** 3
        control = values[0] - pull[:, pair[1]] @ mean[:, pair[1]]
        linked[index], means[index], units[index] = True, [control + estimate, control], spread.n[pair].sum()
    names = listing((f"'{sample.trial.design.arms[arm]}'" for arm in arms[linked, 0]), most=8)
    note = f"Batches that lack the control count too for {names}, through the arms that ran both with and without it."
    return replace(
        direct,
        effect=Estimate(*effect),
        variances=variances,
        means=means,
        units=units,
        batches=np.maximum(direct.batches, linked),
        causes=[(where & ~linked, cause) for where, cause in direct.causes],
        notes=[*direct.notes, note] if names else direct.notes,
    )
