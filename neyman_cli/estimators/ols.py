"""One regression on the arms, the covariates and block indicators, as most registered plans specify it."""

from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.estimators.estimator import DIFFERENCES_SUFFICE, ROWS, Estimator
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import Assigned
from neyman_cli.inference import engine
from neyman_cli.inference.estimate import Contrasts, Estimate, Fit, undefined_is_nan
from neyman_cli.inference.layout import Layout
from neyman_cli.inference.regression import Line, Rows, sandwich, within_cells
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
        """The interval is the engine's for the like comparison of the two arms alone, if that is the wider."""
        scheme, layout = sample.trial.scheme, sample.layout(sample.trial.scheme)
        pooling = Pooling(np.arange(len(scheme.strata.names)), "precision", True) if scheme.strata else Pooling()
        alike = replace(
            layout, pooling=pooling, regressors=sample.regressors if sample.covariates else None, own_slopes=False
        )
        guard = engine.fit(alike, values, contrasts)
        columns = {"the arms": Labels(sample.arm, sample.trial.design.arms)}
        columns |= {f"{name} ": sample.column(column) for name, column in sample.covariates.items()}
        found, unseen = _coefficients(layout, regressors_of(columns), values, contrasts)
        widening = np.fmax(
            1.0, np.nan_to_num(guard.effect.std_error / (guard.textbook or guard.effect).std_error, posinf=1.0)
        )
        error = np.where(layout.for_trial, guard.effect.std_error, found.std_error * widening)
        fit = replace(
            guard,
            effect=Estimate(found.estimate, error, np.fmin(found.df, guard.effect.df), guard.effect.skew),
            textbook=found,
            units=np.full(len(unseen), float(len(values))),
            clusters=None
            if layout.cluster is None
            else np.full(len(unseen), float(np.count_nonzero(np.bincount(layout.cluster)))),
            batches=None,
            information=None,
            causes=[(unseen, "the blocks or the covariates give away the arm"), *guard.causes],
        )
        return sample.with_losses(scheme, contrasts, fit)


def _coefficients(
    layout: Layout, regressors: Regressors, values: Floats, contrasts: Contrasts
) -> tuple[Estimate, Floats]:
    """The blocks are absorbed, so any number of them cost one pass."""
    block, every = np.zeros_like(layout.arm) if layout.stratum is None else layout.stratum, np.arange(len(values))
    within = within_cells(values, regressors, block, layout.weight)
    rows = Rows(every[None], np.ones((1, len(values))) if layout.weight is None else layout.weight[None])
    line, cells = Line.through(within.products(rows)[0], rows.weight.sum()), within.centres.shape[1]
    points = (
        (regressors.of_first_category(np.arange(layout.arms))[1:, contrasts.arms] * contrasts.weights).sum(axis=2).T
    )
    towards, unseen = line.towards(points), line.misses(points)
    if layout.cluster is None:
        found = sandwich(within, line, rows, np.zeros(cells), towards, every, every)
        df = np.full(len(points), float(len(values) - np.count_nonzero(np.bincount(block)) - line.rank))
    else:
        found = sandwich(
            within, line, rows, np.zeros(cells), towards, cross(layout.cluster, block, cells)[0], layout.cluster
        )
        df = np.minimum(found.df, np.count_nonzero(np.bincount(layout.cluster)) - 1)
    return Estimate(np.where(unseen, np.nan, towards @ line.coefficients), np.sqrt(found.variance), df), unseen
