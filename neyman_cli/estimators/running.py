"""The unadjusted estimate as the experiment went on, with a band that holds at all of its points at once."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import DEFAULT_PLANNED_UNITS, Assigned, Looks
from neyman_cli.inference import engine
from neyman_cli.inference.cells import HajekSums, unit_cells
from neyman_cli.inference.estimate import Contrasts
from neyman_cli.inference.guard import guarded
from neyman_cli.inference.intervals import AnyTime, interval
from neyman_cli.model.groups import sum_by


class Running(NamedTuple):
    estimator: str
    units: Floats  # at each point
    estimate: Floats  # (points, contrasts)
    low: Floats
    high: Floats


def running(sample: Sample, contrasts: Contrasts) -> Running | None:
    """None where the rows have no order in time, or the design or the estimand has no such series."""
    design, way = sample.trial.design, sample.trial.assigned[0]
    if way is Assigned.IN_GROUPS or not sample.estimand.linear or not sample.n.any():
        return None
    if way is Assigned.IN_BATCHES:
        return _by_batch(sample, contrasts)
    return _by_unit(sample, contrasts) if design.periods and not design.unweighable.any() else None


def _by_unit(sample: Sample, contrasts: Contrasts) -> Running:
    trial, (centres, sums) = sample.trial, sample.history
    units = np.arange(1.0, len(sums.n) + 1) * trial.design.units // len(sums.n)
    sides = unit_cells(
        HajekSums._make(each[:, contrasts.arms] for each in sums), (centres - sample.values[0])[contrasts.arms]
    ).sides
    effect, _ = guarded(sides, contrasts.weights, sums.n.sum(axis=1)[:, None] if trial.target == "trial" else None)
    planned = trial.looks.planned_units or (DEFAULT_PLANNED_UNITS if trial.watches_units else units[-1])
    low, high, _ = interval(effect, trial.alpha, AnyTime(units[:, None] / planned))
    return Running("hajek", units, effect.estimate, low, high)


def _by_batch(sample: Sample, contrasts: Contrasts) -> Running:
    trial, scheme = sample.trial, sample.trial.batched
    assert scheme.strata is not None
    if not trial.looks.sequential:
        trial = replace(trial, looks=Looks(True, None, max(trial.looks.planned_batches or 0, trial.design.batches)))
    batches, count = len(scheme.strata.names), len(contrasts.arms)
    points = min(trial.design.points, batches)
    last = (np.arange(1, points + 1) * batches - 1) // points
    every = contrasts.take(np.tile(np.arange(count), points))
    fit = engine.fit(sample.layout(scheme), sample.values, every, partial(sample.tally, scheme), last.repeat(count))
    low, high, _ = interval(fit.effect, trial.alpha, trial.boundary(fit))
    units = sum_by(scheme.strata.codes, batches, trial.design.n).cumsum()[last]
    return Running("batched", units, *(each.reshape(points, count) for each in (fit.effect.estimate, low, high)))
