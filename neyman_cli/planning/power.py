"""What a plan assumes, and the power of Welch's test that follows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ncfdtr, stdtrit

from neyman_cli.core.arrays import Floats
from neyman_cli.simulation.pilots import Clustering

CERTAIN = 1e4  # standard errors; the noncentral distribution is slow and unreliable beyond
LEAST_RATE = 1e-15  # a rate of exactly 0 or 1 has no spread


class Shape(NamedTuple):
    """A distribution with mean 0 and variance 1."""

    values: Floats
    chances: Floats


@dataclass(frozen=True)
class Assumptions:
    """The control comes first. A draw is what gets an arm: a unit, or else a whole cluster."""

    sd: Floats  # of units; with a `rate`, a multiple of the sd that the arm's rate implies
    shapes: Sequence[Shape | None]  # of draws; None is normal
    rate: float | None = None  # the control's, for outcomes of 0 or 1
    clustering: Clustering | None = None
    take_up: float = 1.0
    attrition: float = 0.0
    terms: float = 0.0  # the draws that fitting the covariates costs

    @property
    def arms(self) -> int:
        return len(self.sd)

    @property
    def draw_size(self) -> float:
        return self.clustering.size if self.clustering else 1.0

    def room(self, direction: float) -> float:
        """The size of the largest possible effect."""
        return math.inf if self.rate is None else 1 - self.rate if direction > 0 else self.rate

    def rates(self, effect: float) -> Floats | None:
        if self.rate is None:
            return None
        return np.clip(self.rate + self.take_up * effect * (np.arange(self.arms) > 0), LEAST_RATE, 1 - LEAST_RATE)

    def sd_of_units(self, effect: float) -> Floats:
        if (rates := self.rates(effect)) is not None:
            return self.sd * np.sqrt(rates * (1 - rates))
        # Those who take the treatment and those who do not lie apart, which spreads the treated arms.
        return np.hypot(self.sd, math.sqrt(self.take_up * (1 - self.take_up)) * effect * (np.arange(self.arms) > 0))

    def sd_of_draws(self, effect: float) -> Floats:
        """Units are taken to decide on the treatment one by one, so its take-up adds nothing that a cluster shares."""
        if not self.clustering:
            return self.sd_of_units(effect)
        alone = 1 / (self.clustering.size * (1 - self.attrition))
        shared = self.clustering.variance(1 - self.attrition) - alone
        sd = self.sd_of_units(effect)
        return np.hypot(math.sqrt(alone) * sd, math.sqrt(max(shared, 0.0)) * (self.sd if self.rate is None else sd))

    def shape(self, arm: int, effect: float) -> Shape | None:
        rates = self.rates(effect)
        if rates is None or self.clustering:
            return self.shapes[arm]
        rate = float(rates[arm])
        return Shape(np.array([-rate, 1 - rate]) / math.sqrt(rate * (1 - rate)), np.array([1 - rate, rate]))


class Precision(NamedTuple):
    """Of each later arm with the control."""

    n: Floats  # the draws that give an outcome, for every arm
    error: Floats
    df: Floats


def comparisons(assumed: Assumptions, draws: Sequence[int], effect: float) -> Precision:
    sd, clustering = assumed.sd_of_draws(effect), assumed.clustering
    n = np.maximum(np.array(draws, float) * (1 if clustering else 1 - assumed.attrition), 1.5)
    free = max(1 - assumed.terms / n.sum(), 1e-9)
    uneven = _unevenness(clustering) if clustering else 1.0
    parts = np.square(sd / sd.max()) / n / free
    variance, unreliable = parts[0] + parts[1:], uneven * parts**2 / (n + uneven - 2)
    df = free * variance**2 / (unreliable[0] + unreliable[1:])
    return Precision(n, sd.max() * np.sqrt(variance), np.maximum(df, 1.0))


def power_of(assumed: Assumptions, draws: Sequence[int], effect: float, alpha: float, widening: float) -> float:
    """Of the comparison that is hardest to detect, by the noncentral distribution."""
    _, error, df = comparisons(assumed, draws, effect)
    shift, critical = np.minimum(abs(effect) * assumed.take_up / widening / error, CERTAIN), -stdtrit(df, alpha / 2)
    missed = ncfdtr(1.0, df, shift**2, critical**2)
    return float(np.where(np.isnan(missed), shift > critical, 1 - missed).min())  # NaN is an underflow in a far tail


def _unevenness(clustering: Clustering) -> float:
    """Large clusters carry most of the variance, which divides the degrees of freedom by this, for gamma sizes."""
    second, third, fourth = np.cumprod(1 + clustering.cv**2 * np.arange(1, 4))
    between, within = clustering.icc, (1 - clustering.icc) / clustering.size
    return float((between**2 * fourth + 2 * between * within * third + within**2 * second) / clustering.variance() ** 2)
