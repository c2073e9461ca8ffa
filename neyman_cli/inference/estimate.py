"""What every estimator returns, and the intervals that follow: for one look, for repeated looks, and for the lift."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from neyman_cli.core.arrays import Floats

MIN_DF = 0.5  # below this, one unit carries nearly all of an arm's weight

# Too few units or no variance give NaN, which callers report with its cause.
undefined_is_nan = np.errstate(divide="ignore", invalid="ignore", over="ignore")
MAX_POCOCK_LOOKS = 100


class Estimate(NamedTuple):
    estimate: Floats
    std_error: Floats
    df: Floats


class Contrasts(NamedTuple):
    """Each later arm minus the control, with the control's mean as that contrast measures it."""

    effect: Estimate
    baseline: Floats
    baseline_variance: Floats  # the control's part of the effect's variance


class Interval(NamedTuple):
    """NaN where there is no interval."""

    radius: Floats
    p_value: Floats


@undefined_is_nan
def interval(found: Estimate, alpha: float) -> Interval:
    """Student's interval, which is the estimate plus or minus `radius`, and the two-sided test of no effect."""
    error = np.where((found.std_error > 0) & (found.df >= MIN_DF), found.std_error, np.nan)
    return Interval(-stdtrit(found.df, alpha / 2) * error, 2 * stdtr(found.df, -np.abs(found.estimate) / error))


@undefined_is_nan
def against_control(means: Estimate) -> Estimate:
    """Each later arm minus the first, for independent means, with Satterthwaite's degrees of freedom."""
    mean, error, df = means
    variance = error[..., 1:] ** 2 + error[..., :1] ** 2
    share = error[..., 1:] ** 2 / variance
    freedom = 1 / (share**2 / df[..., 1:] + (1 - share) ** 2 / df[..., :1])
    return Estimate(mean[..., 1:] - mean[..., :1], np.sqrt(variance), freedom)


def contrasts_of(means: Estimate) -> Contrasts:
    effect = against_control(means)
    each = np.ones_like(effect.estimate)
    return Contrasts(effect, means.estimate[..., :1] * each, means.std_error[..., :1] ** 2 * each)


@undefined_is_nan
def mean_of_scores(n: Floats | float, total: Floats, squares: Floats) -> Estimate:
    """The mean of `n` scores, from their sum and their sum of squares."""
    mean = total / n
    return Estimate(mean, np.sqrt(np.maximum(squares - total * mean, 0.0) / n / (n - 1.0)), n - 1.0 + 0.0 * mean)


@undefined_is_nan
def relative_lift(found: Contrasts, radius: Floats) -> tuple[Floats, Floats, Floats]:
    """The lift and its interval's ends; NaN where the control's own interval holds 0. `radius` is the effect's."""
    size = np.abs(found.baseline)
    doubt = (radius / found.effect.std_error / size) ** 2 * found.baseline_variance
    lift = np.where(doubt < 1, found.effect.estimate / size, np.nan)
    sign = np.sign(found.baseline)
    middle = lift + sign * doubt
    reach = np.sqrt((1 - doubt) * (radius / size) ** 2 + doubt * (lift**2 + 2 * sign * lift + doubt))
    return lift, (middle - reach) / (1 - doubt), (middle + reach) / (1 - doubt)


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
