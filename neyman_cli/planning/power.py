"""What a plan assumes about the outcomes, and the power of the test that `analyze` runs on them."""

import math
from typing import NamedTuple

from scipy.special import ncfdtr, stdtrit

# Below this the guard costs under two points of power, and plans keep to the textbook figure that users can check.
NEGLIGIBLE_WIDENING = 1.03
CERTAIN = 1e4  # standard errors; the noncentral distribution is slow and unreliable beyond


class Arms(NamedTuple):
    """Spreads that do not depend on the effect. Each pair holds the control first."""

    sd: tuple[float, float]
    kurtosis: tuple[float, float] = (3.0, 3.0)
    direction: float = 1.0  # the sign of an effect that is solved for

    @property
    def room(self) -> float:
        """The size of the largest possible effect."""
        return math.inf

    def under(self, effect: float) -> "Arms":
        return self


class Rates(NamedTuple):
    """Outcomes of 0 or 1. The treated rate is the control's plus the effect, and its spread moves with it."""

    control: float
    direction: float = 1.0

    @property
    def room(self) -> float:
        return 1.0 - self.control if self.direction > 0 else self.control

    def under(self, effect: float) -> Arms:
        # A rate of exactly 0 or 1 has no spread, and so no kurtosis.
        v0, v1 = (max(rate * (1.0 - rate), 1e-15) for rate in (self.control, self.control + effect))
        return Arms((math.sqrt(v0), math.sqrt(v1)), (1.0 / v0 - 3.0, 1.0 / v1 - 3.0), self.direction)


Spreads = Arms | Rates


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
    freedoms = [2.0 * (n - 1.0) / (kurtosis - 1.0) for n in sizes]
    return [max(own, (e * own + 10 * pooled) / (e + 10)) for own, e in zip(variances, freedoms, strict=True)]


def _error_and_df(variances: list[float], sizes: Sizes) -> tuple[float, float]:
    parts = [variance / size for variance, size in zip(variances, sizes, strict=True)]
    df = 1.0 / sum((part / sum(parts)) ** 2 / (size - 1) for part, size in zip(parts, sizes, strict=True))
    return math.sqrt(sum(parts)), df
