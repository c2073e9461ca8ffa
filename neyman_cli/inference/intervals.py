"""From an estimate to its interval and p-value: for one look at the data, for repeated looks, and for the lift."""

import math
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from neyman_cli.core.arrays import Floats, Mask
from neyman_cli.inference.estimate import MIN_DF, Estimate, Pivot, undefined_is_nan

MAX_POCOCK_LOOKS = 100

Level = Floats | float


class Interval(NamedTuple):
    """NaN where there is none. The p-value is below alpha exactly when the interval leaves out 0."""

    low: Floats
    high: Floats
    p_value: Floats


class Boundary(Protocol):
    """What repeated looks cost."""

    def widening(self, alpha: Level) -> Level:
        """The critical value over that of a single look."""

    def p_value(self, distance: Floats, df: Floats, alpha: Level) -> Floats: ...


@undefined_is_nan
def interval(
    found: Estimate,
    alpha: Level,
    boundary: Boundary | None = None,
    repeated: Mask | bool = True,
    pivot: Pivot | None = None,
) -> Interval:
    """The interval and the two-sided test of no effect. The boundary holds for the `repeated` contrasts."""
    df, shape = np.where(found.df >= MIN_DF, found.df, np.nan), pivot or found
    critical, distance = student(df, alpha), shape.distance()
    p_value = _tails(distance, df)
    if boundary is not None and np.any(repeated):
        critical = critical * np.where(repeated, boundary.widening(alpha), 1.0)
        p_value = np.where(repeated, boundary.p_value(distance, df, alpha), p_value)
    return Interval(*shape.ends(critical), p_value)


def student(df: Floats | float, alpha: Level) -> Floats:
    """The two-sided critical value."""
    from scipy.special import stdtrit

    return -stdtrit(df, alpha / 2)


def _tails(distance: Floats | float, df: Floats | float) -> Floats:
    from scipy.special import stdtr

    return 2 * stdtr(df, -distance)


class AnyTime(NamedTuple):
    """Robbins's normal mixture, narrowest where `progress`, the share of the planned information, is 1."""

    progress: Level

    def widening(self, alpha: Level) -> Level:
        ratio = mixture_tuning(alpha) * self.progress
        return np.sqrt((1 + 1 / ratio) * (np.log1p(ratio) - 2 * np.log(alpha))) / student(np.inf, alpha)

    def p_value(self, distance: Floats, df: Floats, alpha: Level) -> Floats:
        ratio, z = mixture_tuning(alpha) * self.progress, distance * student(np.inf, alpha) / student(df, alpha)
        return np.exp(-np.maximum(z**2 * ratio / (1 + ratio) - np.log1p(ratio), 0.0) / 2)


def mixture_tuning(alpha: Level) -> Level:
    """The root of x = ln((1 + x)/alpha^2), which makes the interval narrowest at the planned end."""
    ratio = least = -2 * np.log(alpha)
    for _ in range(25):
        ratio = np.log1p(ratio) + least
    return ratio


class PlannedLooks(NamedTuple):
    """Pocock's bound, which holds while no batch outgrows the earlier ones; else Sidak's, which always does."""

    looks: int
    growing: bool

    def widening(self, alpha: Level) -> Level:
        if self.growing:
            return student(np.inf, -np.expm1(np.log1p(-alpha) / self.looks)) / student(np.inf, alpha)
        return np.vectorize(pocock)(self.looks, alpha) / student(np.inf, alpha)

    def p_value(self, distance: Floats, df: Floats, alpha: Level) -> Floats:
        return _tails(distance / self.widening(alpha), df)


@cache
def pocock(looks: int, alpha: float) -> float:
    """The bound that a z statistic crosses with probability alpha at any of the looks."""
    target = bound = float(student(np.inf, alpha))
    for _ in range(100):  # on the scale of z, the crossing probability has a slope near 1
        step = target - float(student(np.inf, _crossing(bound, looks)))
        bound += step
        if abs(step) < 1e-7:
            break
    return bound


def _crossing(bound: float, looks: int) -> float:
    """Carry the density of a random walk from look to look, and cut it at bound x sqrt(look)."""
    from scipy.special import ndtr

    nodes, weights = np.polynomial.legendre.leggauss(16 + int(4 * bound * math.sqrt(looks)))
    places, mass, crossed = np.zeros(1), np.ones(1), 0.0
    for look in range(1, looks + 1):
        edge = bound * math.sqrt(look)
        crossed += 2 * float(mass @ ndtr(places - edge))
        density = np.exp(-0.5 * (edge * nodes[:, None] - places) ** 2) @ mass / math.sqrt(2 * math.pi)
        places, mass = edge * nodes, edge * weights * density
    return crossed


@undefined_is_nan
def relative_lift(effect: Floats, ends: Interval, baseline: Floats, part: Floats) -> tuple[Floats, Floats, Floats]:
    """The effect over the size of the baseline, with Fieller's interval; NaN where the baseline's own holds 0.

    `part` is the baseline's share of the effect's variance.
    """
    size, sign = np.abs(baseline), np.sign(baseline)
    radius = np.array([effect - ends.low, ends.high - effect]) / size
    doubt = radius**2 * part
    lift = np.where((doubt < 1).all(axis=0), effect / size, np.nan)
    reach = np.sqrt((1 - doubt) * radius**2 + doubt * (lift**2 + 2 * sign * lift + doubt))
    low, high = (lift + sign * doubt + np.array([[-1], [1]]) * reach) / (1 - doubt)
    return lift, low, high
