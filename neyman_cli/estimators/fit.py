"""What one estimator makes of one outcome, and the interval that fits the way the data are looked at."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from neyman_cli.analysis.settings import Settings
from neyman_cli.core.arrays import Floats, Mask
from neyman_cli.inference.estimate import Contrasts, Estimate, Interval, any_time_interval, interval, looks_interval
from neyman_cli.model.assignment import Assignment
from neyman_cli.model.grouping import Grouping

DEFAULT_PLANNED_UNITS = 5000  # any fixed number keeps an interval valid; it is narrowest near this one


class Context(NamedTuple):
    settings: Settings
    grouping: Grouping


@dataclass(frozen=True)
class Fit:
    """Arrays hold one entry for each arm after the control."""

    effect: Estimate
    contrasts: Contrasts | None = None  # with means relative to the sample's origin; absent where there is no lift
    causes: list[tuple[Mask, str]] = field(default_factory=list)  # of contrasts that have no interval
    extras: dict[str, Floats] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    widening: Floats | float = 1.0  # of the interval, beyond its standard error
    shared_batches: Floats | None = None
    cut_short: Mask | bool = False  # whether the pair missed a batch, as it would if it were stopped early
    information: Floats | None = None  # in units, where the contrast did not run for the whole experiment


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
