"""The one variance engine: any column, under any layout, for any contrasts of the arms.

Influence values are summed by cluster, compared within each arm of each stratum, pooled, and guarded.
"""

from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.inference.cells import Cells, Tally
from neyman_cli.inference.estimate import Contrasts, Estimate, Fit, joined, undefined_is_nan
from neyman_cli.inference.guard import guarded
from neyman_cli.inference.influence import Comparison, Influence
from neyman_cli.inference.layout import Layout
from neyman_cli.inference.strata import Weighing, pooled_sides, textbook, weigh

MIN_ADJUSTED_DF = 0.99
NOTED_TRUST = 0.9
MAX_LOADINGS = 20_000_000  # contrasts x cells


def fit(
    layout: Layout, values: Floats, contrasts: Contrasts, known: Tally | None = None, last_batch: Ints | None = None
) -> Fit:
    """`known` spares a pass over the rows. Over many runs, give one contrast for each."""
    if layout.regressors is not None or layout.crossed:
        each = contrasts.each() if layout.runs == 1 else [contrasts]
        return joined([_row_by_row(layout, values, weigh(layout.grid, one, layout.pooling)) for one in each])

    def comparison(contrast: Contrasts) -> Comparison:
        return Comparison(layout, values, weigh(layout.grid, contrast, layout.pooling))

    def scores() -> Floats:
        return np.concatenate([_bucketed(one, one.plain_scores()) for one in map(comparison, contrasts.each())])

    weighing, origin = weigh(layout.grid, contrasts, layout.pooling, last_batch), float(values[0])
    cells = layout.cells(known or layout.tally(values), origin)
    found = replace(_from_cells(layout, weighing, cells, origin), scores=scores)
    if weighing.thin.any() or len(contrasts.arms) * len(layout.grid.arm) > MAX_LOADINGS:
        return found
    return replace(found, loadings=lambda: _loadings(weighing, cells, found))


@undefined_is_nan
def _loadings(weighing: Weighing, cells: Cells, found: Fit) -> Floats:
    """Cells are independent, so one column's contrasts share only the errors of the cells they have in common."""
    second = weighing.share[:, None] ** 2 * cells.sides.second[weighing.cell]
    variance = second * (found.variances / weighing.total(second))[weighing.contrast]
    loadings = np.zeros((len(found.units), len(cells.worth)))
    loadings[weighing.contrast[:, None], weighing.cell] = weighing.contrasts.weights[weighing.contrast] * np.sqrt(
        variance
    )
    return loadings


@undefined_is_nan
def _from_cells(layout: Layout, weighing: Weighing, cells: Cells, origin: float) -> Fit:
    grid, pooling, weights = layout.grid, layout.pooling, weighing.contrasts.weights
    sides = pooled_sides(
        weighing, cells.sides.take(weighing.cell), shrink=pooling.batch is not None and not pooling.blocked
    )
    effect, variances = guarded(sides, weights, _trial_size(layout, weighing, cells) if layout.for_trial else None)
    strata, draws = weighing.total(np.ones(len(weighing.share))), weighing.total(grid.draws[weighing.cell])
    plain = textbook(weighing, grid, cells, effect.estimate, layout.stratum is not None, layout.cluster is not None)
    causes = [
        (strata == 0, f"no {'block' if pooling.blocked else 'batch'} holds both arms"),
        ((draws < 2).any(axis=1) & (layout.cluster is not None), "an arm has only one cluster"),
        (
            (strata == 1) & (draws < 2).any(axis=1),
            "only one block or batch holds both arms, and it has a single draw of one",
        ),
    ]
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
        information=None
        if weighing.precision is None
        else 2 * layout.arms * weighing.precision * grid.units.sum() / grid.draws.sum(),
        causes=causes,
    )


def _trial_size(layout: Layout, weighing: Weighing, cells: Cells) -> Floats:
    """The draws in the trial, counted in independent units. Between thin strata, no gain can be shown."""
    worth = weighing.total(cells.worth[weighing.cell]) / weighing.total(layout.grid.draws[weighing.cell])
    size = layout.grid.draws.sum() / layout.runs * worth.max(axis=1)
    return np.where(weighing.total(weighing.share * weighing.thin) > 0.5, np.inf, size)


def _shares(layout: Layout, weighing: Weighing) -> Floats | None:
    if layout.stratum is None:
        return layout.weight
    return np.abs(layout.pull(weighing))[layout.cell] * (1.0 if layout.weight is None else layout.weight)


def _bucketed(comparison: Comparison, scores: Floats) -> Floats:
    buckets = comparison.layout.buckets
    return buckets().total(comparison.rows.row[0], scores[0])[None] if buckets else np.zeros((len(scores), 0))


@undefined_is_nan
def _row_by_row(layout: Layout, values: Floats, weighing: Weighing) -> Fit:
    comparison = Comparison(layout, values, weighing)
    influence, confounded = comparison.adjust()
    rows, adjusted = comparison.adjusted_values(influence)
    found = _from_cells(layout, weighing, layout.cells(layout.tally(adjusted, rows), 0.0), float(values[0]))
    tie, most_df, clusters = comparison.ties(influence) if layout.crossed else (1.0, np.inf, found.clusters)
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
        clusters=clusters,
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
    if layout.runs > 1 or layout.crossed or not influence.lines.own[0] or not found.std_error[0] > 0:
        return found
    if layout.cluster is not None:
        cr2 = comparison.cr2(influence.lines)
        return Estimate(found.estimate, np.sqrt(cr2.variance), cr2.df)
    slopes = len(np.unique(grid.arm[grid.units > 0])) * influence.lines.line.rank.mean(axis=1)
    return found._replace(df=grid.units.sum() - np.count_nonzero(grid.units) - slopes)


def _slope_notes(layout: Layout, influence: Influence) -> list[str]:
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
