"""Which kind of interval fits the way that the data are being looked at."""

import numpy as np

from neyman_cli.analysis.settings import Settings
from neyman_cli.estimators.fit import Fit
from neyman_cli.inference.boundaries import any_time_interval, looks_interval
from neyman_cli.inference.estimate import Interval, interval
from neyman_cli.model.assignment import Assignment

DEFAULT_PLANNED_UNITS = 5000  # any fixed number keeps an interval valid; it is narrowest near this one


def watches_units(settings: Settings, batches: int) -> bool:
    """Whether a look may come at any unit, rather than only after each of the planned batches."""
    return settings.sequential and bool(settings.planned_units or batches > (settings.planned_batches or 0))


def interval_of(fit: Fit, assignment: Assignment, settings: Settings, alpha: float) -> Interval:
    looks = max(settings.planned_batches or 0, assignment.batches)
    effect = fit.effect._replace(std_error=fit.effect.std_error * fit.widening)
    if watches_units(settings, assignment.batches):
        seen = assignment.units if fit.information is None else fit.information
        return any_time_interval(effect, alpha, seen / (settings.planned_units or DEFAULT_PLANNED_UNITS))
    if fit.shared_batches is None:
        progress = assignment.batches / looks
        return any_time_interval(effect, alpha, progress) if settings.sequential else interval(effect, alpha)
    plain, widened = interval(effect, alpha), np.logical_or(settings.sequential, fit.cut_short)
    if not widened.any():
        return plain
    return Interval._make(np.where(widened, looks_interval(effect, alpha, fit.shared_batches, looks), plain))


def describe_looks(assignment: Assignment, settings: Settings) -> str:
    if watches_units(settings, assignment.batches):
        return "any time"
    return "after each batch" if settings.sequential else "once"
