"""Intervals that allow for repeated looks at the data."""

import math
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from neyman_cli.core.arrays import Floats
from neyman_cli.inference.estimate import Estimate, Interval, interval, undefined_is_nan

MAX_POCOCK_LOOKS = 100


@undefined_is_nan
def any_time_interval(found: Estimate, alpha: float, progress: Floats | float) -> Interval:
    """Robbins's normal mixture, narrowest where `progress`, the share of the planned information, is 1.

    The standard error is first inflated by Student's t over z, since it is itself estimated.
    """
    error = interval(found, alpha).radius / -ndtri(alpha / 2)
    ratio = mixture_tuning(alpha) * np.asarray(progress)
    radius = error * np.sqrt((1 + 1 / ratio) * (np.log1p(ratio) - 2 * math.log(alpha)))
    evidence = (found.estimate / error) ** 2 * ratio / (1 + ratio) - np.log1p(ratio)
    return Interval(radius, np.exp(-np.maximum(evidence, 0.0) / 2))


@cache
def mixture_tuning(alpha: float) -> float:
    """The root of x = ln((1 + x)/alpha^2), which makes the interval narrowest at the planned end."""
    ratio = 1.0
    for _ in range(100):
        ratio = math.log1p(ratio) - 2 * math.log(alpha)
    return ratio


def looks_interval(found: Estimate, alpha: float, look: Floats, looks: int) -> Interval:
    """Holds at all of `looks` looks with equal information between them; `look` counts those taken so far."""
    if looks > MAX_POCOCK_LOOKS:
        return any_time_interval(found, alpha, look / looks)
    return interval(found._replace(std_error=found.std_error * pocock(looks, alpha) / -ndtri(alpha / 2)), alpha)


@cache
def pocock(looks: int, alpha: float) -> float:
    """The bound that a z statistic crosses with probability alpha at any of the looks."""
    target = bound = float(-ndtri(alpha / 2))
    for _ in range(100):  # on the scale of z, the crossing probability has a slope near 1
        step = target + float(ndtri(_crossing(bound, looks) / 2))
        bound += step
        if abs(step) < 1e-7:
            break
    return bound


def _crossing(bound: float, looks: int) -> float:
    """Carry the density of a random walk from look to look, and cut it at bound x sqrt(look)."""
    nodes, weights = np.polynomial.legendre.leggauss(16 + int(4 * bound * math.sqrt(looks)))
    places, mass, crossed = np.zeros(1), np.ones(1), 0.0
    for look in range(1, looks + 1):
        edge = bound * math.sqrt(look)
        crossed += 2 * float(mass @ ndtr(places - edge))
        density = np.exp(-0.5 * (edge * nodes[:, None] - places) ** 2) @ mass / math.sqrt(2 * math.pi)
        places, mass = edge * nodes, edge * weights * density
    return crossed
