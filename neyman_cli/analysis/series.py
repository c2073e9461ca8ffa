"""The experiment over time, for plots. Sizes are bounded, whatever the number of rows and arms."""

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, largest
from neyman_cli.estimators.fit import DEFAULT_PLANNED_UNITS, Context, interval_of, watches_units
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.weighted_fits import batched_at, hajek_contrasts
from neyman_cli.inference.estimate import any_time_interval, undefined_is_nan
from neyman_cli.model.groups import sum_by
from neyman_cli.model.randomization import Randomization
from neyman_cli.results.analyze import ArmShares, RunningEffect
from neyman_cli.results.result import plain

MAX_RUNNING_SERIES = 12
MAX_ALLOCATION_SERIES = 40


def running_estimates(sample: Sample, primary: str, context: Context) -> list[RunningEffect]:
    """The unadjusted estimate so far, with a band that holds at all of its points at once."""
    assignment = sample.assignment
    if primary == "batched" or (assignment.p_drawn is None and assignment.batches > 1):
        name, (units, estimate, radius) = "batched", _by_batch(sample, context)
    elif assignment.periods and not assignment.unweighable.any():
        name, (units, estimate, radius) = "hajek", _by_unit(sample, context)
    else:
        return []
    if context.grouping.cluster or assignment.block:
        return []
    drawable = np.flatnonzero(~np.isnan(radius[-1]))
    arms, counts = assignment.arms, units.astype(int).tolist()
    lines = np.stack([estimate, estimate - radius, estimate + radius])
    return [
        RunningEffect(sample.name, arms[index + 1], arms[0], name, counts, *plain(lines[..., index]))
        for index in drawable[largest(assignment.counts[drawable + 1], MAX_RUNNING_SERIES)]
    ]


def _by_unit(sample: Sample, context: Context) -> tuple[Floats, Floats, Floats]:
    settings, units = context.settings, _units_by_period(sample.assignment)
    planned = settings.planned_units or (DEFAULT_PLANNED_UNITS if watches_units(settings, 1) else units[-1])
    effect = hajek_contrasts(sample, sample.history).effect
    return units, effect.estimate, any_time_interval(effect, settings.alpha, units[:, None] / planned).radius


def _by_batch(sample: Sample, context: Context) -> tuple[Floats, Floats, Floats]:
    assignment, settings = sample.assignment, context.settings
    if not settings.sequential:
        looks = max(settings.planned_batches or 0, assignment.batches)
        settings = settings.replace(sequential=True, planned_units=None, planned_batches=looks)
    fit = batched_at(sample, context._replace(settings=settings), assignment.look_of_batch, slice(None))
    radius = interval_of(fit, assignment, settings, settings.alpha).radius
    return np.bincount(assignment.look_of_batch, assignment.batch_sizes).cumsum(), fit.effect.estimate, radius


def _units_by_period(assignment: Randomization) -> Floats:
    assert assignment.periods is not None
    return np.arange(1.0, assignment.periods.size + 1) * assignment.units // assignment.periods.size


@undefined_is_nan
def allocation(assignment: Randomization) -> list[ArmShares]:
    """Each arm's share of the units, and its mean probability, in each batch or stretch of rows."""
    arms, labels = len(assignment.arms), None
    codes: Ints
    counts: np.ndarray
    if assignment.batch:
        look, (batch, arm, n) = assignment.look_of_batch, assignment.by_batch
        points, codes = int(look[-1]) + 1, look.astype(np.uint8)[assignment.batch.codes]
        counts = np.bincount(look[batch] * arms + arm, n, points * arms).reshape(points, arms)
        labels = [assignment.batch.names[last] for last in np.flatnonzero(np.diff(look, append=points))]
    elif assignment.periods:
        (codes, points), counts = assignment.periods, assignment.by_period
    else:
        return []
    sizes, chances = counts.sum(axis=1), assignment.probabilities
    return [
        ArmShares(
            arm=assignment.arms[code],
            by="batch" if labels else "units",
            units=sizes.cumsum().astype(int).tolist(),
            batch=labels,
            share=plain(counts[:, code] / sizes),
            probability=None if chances is None else plain(sum_by(codes, points, chances[:, code]) / sizes),
        )
        for code in largest(assignment.counts, MAX_ALLOCATION_SERIES)
    ]
