"""One regression on the arms, the covariates and block indicators, as most registered plans specify it."""

from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.estimators.estimator import DIFFERENCES_SUFFICE, ROWS, Estimator
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import Assigned
from neyman_cli.inference import engine
from neyman_cli.inference.estimate import Contrasts, Estimate, Fit, undefined_is_nan
from neyman_cli.inference.layout import RowLayout
from neyman_cli.inference.regression import Regression, WeightedRows, sandwich, within_cells
from neyman_cli.inference.regressors import Regressors, regressors_of
from neyman_cli.inference.strata import Pooling
from neyman_cli.model.data import Labels
from neyman_cli.model.groups import cross


class LeastSquares(Estimator):
    name = "ols"
    words = "regression with common slopes"
    description = (
        "the coefficient on the arm in one least-squares regression, with any covariates and an "
        "indicator for each block. Standard errors are HC2, or CR2 with clusters."
    )
    needs = (ROWS, DIFFERENCES_SUFFICE)
    suits = frozenset({Assigned.SIMPLY, Assigned.BY_PROBABILITY, Assigned.IN_GROUPS})
    adjusts = True

    @undefined_is_nan
    def fit(self, sample: Sample, values: Floats, contrasts: Contrasts) -> Fit:
        """The interval is guarded as much as the engine guards the like comparison of these arms alone."""
        scheme, layout = sample.trial.scheme, sample.layout(sample.trial.scheme)
        pooling = Pooling(np.arange(len(scheme.strata.names)), "precision", True) if scheme.strata else Pooling()
        regressors = sample.regressors if sample.covariates else None
        alike = engine.fit(replace(layout, pooling=pooling, regressors=regressors, own_slopes=False), values, contrasts)
        columns: dict[str, Floats | Labels] = {"": Labels(sample.arm, sample.trial.design.arms)}
        columns |= {name: sample.column(column) for name, column in sample.covariates.items()}
        found, unseen = _coefficients(layout, regressors_of(columns), values, contrasts)
        safe, every = alike.effect, np.ones(len(unseen))
        widening = np.nan_to_num(safe.std_error / (alike.textbook or safe).std_error, nan=1.0, posinf=1.0)
        error = found.std_error * (widening if layout.for_trial else np.maximum(widening, 1.0))
        fit = replace(
            alike,
            effect=Estimate(found.estimate, error, np.fmin(found.df, safe.df), safe.skew),
            textbook=found,
            units=every * len(values),
            clusters=None if layout.cluster is None else every * _distinct(layout.cluster),
            batches=None,
            information=None,
            causes=[(unseen, "the blocks or the covariates give away the arm"), *alike.causes],
        )
        return sample.with_losses(scheme, contrasts, fit)

    def misleads(self, sample: Sample) -> bool:
        """Where shares differ between blocks, one arm's coefficient takes in part of the other arms' effects."""
        design = sample.trial.design
        if len(design.arms) < 3 or sample.trial.scheme.strata is None:
            return False
        return design.p_own is not None if design.p_drawn is None else design.adaptive


def _distinct(codes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


def _coefficients(
    layout: RowLayout, regressors: Regressors, values: Floats, contrasts: Contrasts
) -> tuple[Estimate, Mask]:
    """The blocks are absorbed, so any number of them cost one pass."""
    block, every = np.zeros_like(layout.arm) if layout.stratum is None else layout.stratum, np.arange(len(values))
    within = within_cells(values, regressors, block, layout.weight)
    rows = WeightedRows(every[None], np.ones((1, len(values))) if layout.weight is None else layout.weight[None])
    line, cells = Regression.through(within.products(rows)[0], rows.weight.sum()), within.centres.shape[1]
    of_arms = regressors.of_first_category(np.arange(layout.arms))[1:]
    points = (of_arms[:, contrasts.arms] * contrasts.weights).sum(axis=2).T
    towards, unseen = line.towards(points), line.misses(points)
    if layout.cluster is None:
        found = sandwich(within, line, rows, np.zeros(cells), towards, every, every)
        df = np.full(len(points), float(len(values) - _distinct(block) - line.rank))
    else:
        found = sandwich(
            within, line, rows, np.zeros(cells), towards, cross(layout.cluster, block, cells)[0], layout.cluster
        )
        df = np.minimum(found.df, _distinct(layout.cluster) - 1)
    return Estimate(np.where(unseen, np.nan, towards @ line.coefficients), np.sqrt(found.variance), df), unseen
