"""The default estimate and interval of `analyze` for many simulated runs at once, through the same engine."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.estimators.trial import Trial
from neyman_cli.inference import engine
from neyman_cli.inference.estimate import Contrasts, Estimate, undefined_is_nan
from neyman_cli.inference.guard import Sides, Spread, guarded
from neyman_cli.inference.intervals import interval
from neyman_cli.inference.layout import RowLayout
from neyman_cli.inference.regressors import regressors_of
from neyman_cli.inference.strata import Weighing, batch_weights, pooled_sides
from neyman_cli.model.data import Labels
from neyman_cli.model.randomization import Randomization


def over_runs(
    design: Randomization,
    arm: Ints,
    outcome: Floats,
    covariates: Mapping[str, Floats | Labels] | None = None,
    p_drawn: Floats | None = None,
    alpha: float = 0.05,
    target: Literal["population", "trial"] = "population",
) -> tuple[Floats, Floats, Floats]:
    """Each later arm against the control, with the interval's ends, shaped (runs, arms - 1).

    `arm`, `outcome` and `p_drawn` are shaped (runs, rows). The first run settles whether to weight or to compare
    within batches.
    """
    runs, arms = len(arm), len(design.arms)
    trial = Trial(replace(design, arm=arm[0], p_drawn=None if p_drawn is None else p_drawn[0]))
    scheme, matched = trial.scheme, trial.matched if covariates else None
    run, cluster = np.arange(runs)[:, None], design.cluster
    layout = RowLayout(
        arm=(arm + arms * run).ravel(),
        arms=arms * runs,
        stratum=np.tile(scheme.strata.codes, runs) if scheme.strata else None,
        pooling=scheme.pooling,
        cluster=(cluster.codes + len(cluster.names) * run).ravel() if cluster else None,
        weight=1 / p_drawn.ravel() if p_drawn is not None and scheme.weighted else None,
        regressors=regressors_of(covariates) if covariates else None,
        matched=None if matched is None else (matched + design.rows * run).ravel(),
        shrinks=True,
        for_trial=target == "trial",
        runs=runs,
    )
    pairs = arms * run[:, None] + Contrasts.against_control(arms).arms
    figures = []
    for asked in pairs.swapaxes(0, 1) if covariates else [pairs.swapaxes(0, 1)]:
        fit = engine.fit(layout, outcome.ravel(), Contrasts.pairs(asked))
        withheld = np.any([where for where, _ in fit.causes], axis=0)
        figures.append([fit.effect.estimate, *np.where(withheld, np.nan, interval(fit.effect, alpha)[:2])])
    estimate, low, high = np.hstack(figures).reshape(3, arms - 1, runs).mT
    return estimate, low, high


@undefined_is_nan
def over_batches(n: Floats, mean: Floats, squares: Floats, cubes: Floats, fourths: Floats, pick: Ints) -> Estimate:
    """`batched` for one arm of each run against arm 0, from cells shaped (runs, batches, arms) and their central sums.

    It uses the batches that hold both arms.
    """
    runs, batches, arms = n.shape
    first = np.arange(runs * batches) * arms
    cell = np.stack([first + pick.repeat(batches), first], axis=1)
    held = np.flatnonzero(n.take(cell[:, 0]) * n.take(cell[:, 1]))
    size, cell, run = (n @ np.ones(arms)).take(held), cell[held], held // batches
    n, mean, squares, cubes, fourths = (
        each.take(cell).astype(float, copy=False) for each in (n, mean, squares, cubes, fourths)
    )
    second, contrasts = 1 / n, Contrasts.pairs(np.zeros((runs, 2), np.intp))
    weight = batch_weights("root", 1 / (second[:, 0] + second[:, 1]), size, size)
    weighing = Weighing(contrasts, run, cell, weight / np.bincount(run, weight, runs)[run], np.zeros(len(run), bool))
    terms = Sides(mean, squares / (n - 1) * second, n - 1, second, second**2, Spread(n, n - 1, squares, cubes, fourths))
    return guarded(pooled_sides(weighing, terms, shrink=True), contrasts.weights)[0]
