"""The one variance engine: any column, under any layout, for any contrasts of the arms.

Influence values are summed by cluster, compared within each arm of each stratum, pooled, and guarded.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.inference.cells import CellMeans, CellSums
from neyman_cli.inference.estimate import Contrasts, Estimate, Fit, joined, undefined_is_nan
from neyman_cli.inference.guard import Spread, guarded
from neyman_cli.inference.influence import Comparison, Influence
from neyman_cli.inference.layout import RowLayout
from neyman_cli.inference.strata import Weighing, pooled_sides, textbook, weigh

MIN_ADJUSTED_DF = 0.99
NOTED_TRUST = 0.9
MAX_LOADINGS = 20_000_000  # contrasts x cells


def fit(
    layout: RowLayout,
    values: Floats,
    contrasts: Contrasts,
    tally: Callable[[Floats], CellSums] | None = None,
    last_batch: Ints | None = None,
) -> Fit:
    """`tally` may know the sums without a pass over the rows. Over many runs, give one contrast for each."""
    if layout.regressors is not None or layout.ties is not None:
        each = contrasts.each() if layout.runs == 1 else [contrasts]
        return joined([_row_by_row(layout, values, weigh(layout.grid, one, layout.pooling)) for one in each])

    def comparison(contrast: Contrasts) -> Comparison:
        return Comparison(layout, values, weigh(layout.grid, contrast, layout.pooling))

    def scores() -> Floats:
        return np.concatenate([_bucketed(one, one.plain_scores()) for one in map(comparison, contrasts.each())])

    weighing, origin = weigh(layout.grid, contrasts, layout.pooling, last_batch), float(values[0])
    cells = layout.cells((tally or layout.tally)(values), origin)
    found = replace(_from_cells(layout, weighing, cells, origin), scores=scores)
    if weighing.thin.any() or len(contrasts.arms) * len(layout.grid.arm) > MAX_LOADINGS:
        return found
    return replace(found, loadings=lambda: _loadings(weighing, cells, found))


@undefined_is_nan
def _loadings(weighing: Weighing, cells: CellMeans, found: Fit) -> Floats:
    """Cells are independent, so one column's contrasts share only the errors of the cells they have in common."""
    second = weighing.share[:, None] ** 2 * cells.sides.second[weighing.cell]
    error = np.sqrt(second * (found.variances / weighing.total(second))[weighing.contrast])
    loadings = np.zeros((len(found.units), len(cells.worth)))
    loadings[weighing.contrast[:, None], weighing.cell] = weighing.contrasts.weights[weighing.contrast] * error
    return loadings


@undefined_is_nan
def _from_cells(
    layout: RowLayout, weighing: Weighing, cells: CellMeans, origin: float, varies: Mask | bool = True
) -> Fit:
    grid, pooling, weights = layout.grid, layout.pooling, weighing.contrasts.weights
    only_batches = pooling.batch is not None and not pooling.blocked
    sides = pooled_sides(weighing, cells.sides.take(weighing.cell), shrink=only_batches)
    sides = sides._replace(spread=Spread._make([*sides.spread[:2], *(each * varies for each in sides.spread[2:])]))
    effect, variances = guarded(sides, weights, _trial_size(layout, weighing, cells) if layout.for_trial else None)
    strata, draws = weighing.total(np.ones(len(weighing.share))), weighing.total(grid.draws[weighing.cell])
    plain = textbook(weighing, grid, cells, effect.estimate, layout.stratum is not None, layout.cluster is not None)
    single, group = draws.min(axis=1) < 2, "block" if pooling.blocked else "batch"
    causes = [
        (strata == 0, f"no {group} holds both arms"),
        (single & (layout.cluster is not None), "an arm has only one cluster"),
        (single & (strata == 1), f"only one {group} holds both arms, and it has a single draw of one"),
    ]
    worth = 2 * layout.arms * grid.units.sum() / grid.draws.sum()  # the units that an equal split takes for h = 1
    return Fit(
        effect=effect,
        textbook=Estimate(*np.where(np.isnan(plain.std_error), effect[:3], plain[:3])),
        means=sides.mean + origin,
        variances=variances,
        units=weighing.total(grid.units[weighing.cell]).sum(axis=1),
        scores=lambda: np.zeros((len(weights), 0)),
        shares=lambda: _shares(layout, weighing),
        clusters=None if layout.cluster is None else draws.sum(axis=1),
        batches=weighing.batches,
        information=None if weighing.precision is None else worth * weighing.precision,
        causes=causes,
    )


def _trial_size(layout: RowLayout, weighing: Weighing, cells: CellMeans) -> Floats:
    """The draws in the trial, counted in independent units. Between thin strata, no gain can be shown."""
    worth = weighing.total(cells.worth[weighing.cell]) / weighing.total(layout.grid.draws[weighing.cell])
    size = layout.grid.draws.sum() / layout.runs / layout.response * worth.max(axis=1)
    return np.where(weighing.total(weighing.share * weighing.thin) > 0.5, np.inf, size)


def _shares(layout: RowLayout, weighing: Weighing) -> Floats | None:
    if layout.stratum is None:
        return layout.weight
    return np.abs(layout.pull(weighing))[layout.cell] * (1.0 if layout.weight is None else layout.weight)


def _bucketed(comparison: Comparison, scores: Floats) -> Floats:
    buckets = comparison.layout.buckets
    return buckets().total(comparison.row[0], scores[0])[None] if buckets else np.zeros((len(scores), 0))


@undefined_is_nan
def _row_by_row(layout: RowLayout, values: Floats, weighing: Weighing) -> Fit:
    comparison = Comparison(layout, values, weighing)
    influence, confounded = comparison.adjust()
    varies = bool(influence.lines.own.all()) or comparison.varies
    found = _from_cells(layout, weighing, comparison.cells(influence), float(values[0]), varies)
    tie, most_df = (1.0, np.inf) if layout.ties is None else comparison.tied(influence, layout.ties)
    factor, scores = influence.inflation * tie, _bucketed(comparison, influence.score)

    def charged(plain: Estimate, added: Floats | float) -> Estimate:
        df = np.minimum(plain.df * (1 - influence.cost), most_df)
        return plain._replace(std_error=np.sqrt(plain.std_error**2 * factor + added), df=df)

    effect = charged(found.effect, 0.0 if layout.for_trial else influence.uneven)
    slopes = int(influence.lines.line.rank.max())
    too_few = f"there are too few {'units' if layout.cluster is None else 'clusters'}"
    return replace(
        found,
        effect=effect,
        textbook=_lins(comparison, influence, charged(found.textbook or effect, 0.0)),
        variances=found.variances * factor[:, None],
        scores=lambda: scores,
        clusters=found.clusters if layout.cluster is None or layout.ties is None else comparison.count(layout.cluster),
        causes=[
            *found.causes,
            (confounded, "the covariates give away the arm"),
            (effect.df < MIN_ADJUSTED_DF, too_few + f" for {slopes} covariate terms" * (slopes > 0)),
        ],
        notes=_slope_notes(layout, influence),
    )


def _lins(comparison: Comparison, influence: Influence, found: Estimate) -> Estimate:
    """Where each arm has slopes of its own, the error and the degrees of freedom of estimatr's lm_lin."""
    layout, grid = comparison.layout, comparison.layout.grid
    if layout.runs > 1 or layout.ties is not None or not influence.lines.own[0] or not found.std_error[0] > 0:
        return found
    if layout.cluster is not None:
        cr2 = comparison.cr2(influence.lines)
        return Estimate(found.estimate, np.sqrt(cr2.variance), cr2.df)
    slopes = len(np.unique(grid.arm[grid.units > 0])) * influence.lines.line.rank.mean(axis=1)
    return found._replace(df=grid.units.sum() - np.count_nonzero(grid.units) - slopes)


def _slope_notes(layout: RowLayout, influence: Influence) -> list[str]:
    if layout.regressors is None:
        return []
    notes = []
    if influence.lines.line.rank.max() < layout.regressors.terms - 1:
        notes.append("Some covariates repeat others, or the blocks. The regression left the repeats out.")
    if layout.own_slopes and not influence.lines.own.all():
        notes.append(
            "An arm or a block has too little data for slopes of its own, so the arms share the covariates' slopes."
        )
    if influence.lines.trust.min() < NOTED_TRUST:
        notes.append(
            "The covariates are many for so few units, so their slopes are shrunk by as much as chance explains."
        )
    return notes
