"""What one estimator makes of one outcome."""

from dataclasses import dataclass, field
from typing import NamedTuple

from neyman_cli.analysis.settings import Settings
from neyman_cli.core.arrays import Floats, Mask
from neyman_cli.inference.estimate import Contrasts, Estimate
from neyman_cli.model.grouping import Grouping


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
