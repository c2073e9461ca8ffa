"""The power of the two-sided test that `analyze` runs on two arms."""

import math

from scipy.special import ncfdtr, stdtrit

from neyman_cli.inference.guard import guarded_variance
from neyman_cli.planning.spreads import Arms

# Below this the guard costs under two points of power, and plans keep to the textbook figure that users can check.
NEGLIGIBLE_WIDENING = 1.03
CERTAIN = 1e4  # standard errors; the noncentral distribution is slow and unreliable beyond

Sizes = tuple[int, int]


def power_of(arms: Arms, sizes: Sizes, effect: float, alpha: float) -> float:
    """Welch's test, by the noncentral distribution, with the variance guard where that matters."""
    variances = _relative_variances(arms)
    error, df = _error_and_df(variances, sizes)
    shift = min(abs(effect) / max(arms.sd) / error, CERTAIN)
    widening = guard_widening(arms, sizes)
    if widening > 1.0:
        df = _error_and_df(_guarded(arms, sizes), sizes)[1]
    critical = stdtrit(df, alpha / 2) * widening
    missed = float(ncfdtr(1.0, df, shift**2, critical**2))
    return float(shift > abs(critical)) if math.isnan(missed) else 1.0 - missed  # NaN is an underflow in a far tail


def guard_widening(arms: Arms, sizes: Sizes) -> float:
    """How much wider the guard makes the interval when a small arm has the smaller spread; 1 if it hardly does."""
    widening = _error_and_df(_guarded(arms, sizes), sizes)[0] / _error_and_df(_relative_variances(arms), sizes)[0]
    return widening if widening > NEGLIGIBLE_WIDENING else 1.0


def _relative_variances(arms: Arms) -> list[float]:
    return [(sd / max(arms.sd)) ** 2 for sd in arms.sd]


def _guarded(arms: Arms, sizes: Sizes) -> list[float]:
    variances, shares = _relative_variances(arms), [size / sum(sizes) for size in sizes]
    pooled = sum(share * variance for share, variance in zip(shares, variances, strict=True))
    fourth = sum(share * k * variance**2 for share, k, variance in zip(shares, arms.kurtosis, variances, strict=True))
    kurtosis = max(fourth / pooled**2, 3.0)
    return [float(guarded_variance(own, n - 1.0, pooled, kurtosis)) for own, n in zip(variances, sizes, strict=True)]


def _error_and_df(variances: list[float], sizes: Sizes) -> tuple[float, float]:
    parts = [variance / size for variance, size in zip(variances, sizes, strict=True)]
    df = 1.0 / sum((part / sum(parts)) ** 2 / (size - 1) for part, size in zip(parts, sizes, strict=True))
    return math.sqrt(sum(parts)), df
