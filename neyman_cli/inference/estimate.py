"""What every estimator returns, and the interval that follows from it."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from neyman_cli.core.arrays import Floats

MIN_DF = 0.5  # below this, one unit carries nearly all of an arm's weight

# Too few units or no variance give NaN, which callers report with its cause.
undefined_is_nan = np.errstate(divide="ignore", invalid="ignore", over="ignore")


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
