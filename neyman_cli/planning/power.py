"""What a plan assumes, and the power that follows for the test that `analyze` runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ncfdtr, ndtr, stdtrit

from neyman_cli.core.arrays import Floats
from neyman_cli.inference.guard import planned
from neyman_cli.inference.intervals import interval
from neyman_cli.simulation.pilots import Clustering

# Below this the default interval costs under a point of power, and plans keep to the figure that users can check.
NEGLIGIBLE_WIDENING = 1.01
CERTAIN = 1e4  # standard errors; the noncentral distribution is slow and unreliable beyond
LEAST_VARIANCE = 1e-15  # of a rate of exactly 0 or 1


class Shapes(NamedTuple):
    """Of the outcome of one unit or cluster, for each arm."""

    sd: Floats
    skewness: Floats
    kurtosis: Floats


@dataclass(frozen=True)
class Assumptions:
    """The control comes first. A draw is what gets an arm: a unit, or else a whole cluster."""

    shapes: Shapes  # of units; with a `rate`, each sd is a multiple of the one that the arm's rate implies
    rate: float | None = None  # the control's, for outcomes of 0 or 1
    clustering: Clustering | None = None
    take_up: float = 1.0
    attrition: float = 0.0
    terms: float = 0.0  # the draws that fitting the covariates costs

    @property
    def arms(self) -> int:
        return len(self.shapes.sd)

    @property
    def draw_size(self) -> float:
        return self.clustering.size if self.clustering else 1.0

    def room(self, direction: float) -> float:
        """The size of the largest possible effect."""
        return math.inf if self.rate is None else 1 - self.rate if direction > 0 else self.rate

    def rates(self, effect: float) -> Floats | None:
        return None if self.rate is None else self.rate + self.take_up * effect * (np.arange(self.arms) > 0)

    def of_units(self, effect: float) -> Shapes:
        sd, skewness, kurtosis = self.shapes
        if (rates := self.rates(effect)) is None:
            # Those who take the treatment and those who do not lie apart, which spreads the treated arms.
            apart = math.sqrt(self.take_up * (1 - self.take_up)) * effect * (np.arange(self.arms) > 0)
            return Shapes(np.hypot(sd, apart), skewness, kurtosis)
        variance = np.maximum(rates * (1 - rates), LEAST_VARIANCE)
        return Shapes(sd * np.sqrt(variance), (1 - 2 * rates) / np.sqrt(variance), 1 / variance - 3)

    def of_draws(self, effect: float) -> Shapes:
        units = self.of_units(effect)
        if not self.clustering:
            return units
        sd = units.sd * math.sqrt(self.clustering.variance(1 - self.attrition))
        if self.rate is None:  # a pilot's skewness and kurtosis are its clusters' already
            return units._replace(sd=sd)
        return Shapes(sd, units.skewness / math.sqrt(self.draw_size), 3 + (units.kurtosis - 3) / self.draw_size)


class Detection(NamedTuple):
    """Of the comparison with the control that is hardest to detect."""

    power: float
    widening: float  # how much further than Welch's the default interval reaches towards zero; 1 if it hardly does


def detection(assumed: Assumptions, draws: Sequence[int], effect: float, alpha: float) -> Detection:
    """Welch's test by the noncentral distribution, corrected for skew and for the interval's guard."""
    shapes = assumed.of_draws(effect)
    pairs = np.column_stack([np.zeros(assumed.arms - 1, np.intp), np.arange(1, assumed.arms)])
    kept = np.array(draws, float) * (1 if assumed.clustering else 1 - assumed.attrition)
    free = max(1 - assumed.terms / kept.sum(), 1e-9)
    scale = shapes.sd.max()
    n, variance = np.maximum(kept, 1.5)[pairs], (np.square(shapes.sd / scale) / free)[pairs]
    skewness, kurtosis = shapes.skewness[pairs], shapes.kurtosis[pairs]

    parts = variance / n
    error = np.sqrt(parts.sum(axis=1))
    weights = parts / error[:, None] ** 2
    # Large clusters carry more than their share of the variance, which leaves fewer degrees of freedom to measure it.
    unequal = 1 + assumed.clustering.cv**2 if assumed.clustering else 1.0
    df = np.maximum(free / unequal / (weights**2 / (n - 1)).sum(axis=1), 1.0)
    guarded = interval(planned(n, variance, skewness, kurtosis), alpha)
    reach = (-guarded.low if effect > 0 else guarded.high).ravel()
    widening = reach / error / -stdtrit(1 / (weights**2 / (n - 1)).sum(axis=1), alpha / 2)
    widening = np.where(widening > NEGLIGIBLE_WIDENING, widening, 1.0)

    shift = np.minimum(abs(effect) * assumed.take_up / scale / error, CERTAIN)
    critical = -stdtrit(df, alpha / 2) * widening
    missed = ncfdtr(1.0, df, shift**2, critical**2)
    powers = np.where(np.isnan(missed), shift > critical, 1 - missed)  # NaN is an underflow in a far tail
    skew = math.copysign(1, effect) * ((weights**1.5 * skewness / np.sqrt(n)) @ [-1, 1])
    powers = np.clip(powers + _gain_from_skew(shift, critical, skew), 0.0, 1.0)
    weakest = powers.argmin()
    return Detection(float(powers[weakest]), float(widening[weakest]))


def _gain_from_skew(shift: Floats, critical: Floats, skew: Floats) -> Floats:
    """Under a skew towards the effect, a low estimate comes with a small standard error, which steadies the test."""
    steadiness = np.exp(np.clip(critical * skew, -1, 1) / 2)
    return ndtr((shift - critical) * steadiness) - ndtr(shift - critical)
