"""Each arm's probability of being the best, under normal beliefs."""

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.policies.beliefs import Beliefs
from neyman_cli.policies.quadrature import Integral

PANEL_WIDTH = 1.5


def chance_of_best(beliefs: Beliefs, k: int = 1) -> Floats:
    """The probability of being among the `k` best."""
    chances = np.maximum(_integrate(beliefs.mean, beliefs.variance, k)[1], 0)
    return np.minimum(k * chances / chances.sum(axis=-1, keepdims=True), 1)


def expected_top_sum(mean: Floats, variance: Floats, k: int) -> Floats:
    """The expected sum of the `k` largest, as a column."""
    return k * mean.max(axis=-1, keepdims=True) + _integrate(mean, variance, k)[0]


def _integrate(mean: Floats, variance: Floats, k: int) -> tuple[Floats, Floats]:
    """Arms lie along the last axis, and any others are runs."""
    from neyman_cli.policies.kernels import fill_chances

    shape, arms = mean.shape, mean.shape[-1]
    mean, sd = map(np.ascontiguousarray, _centred(mean.reshape(-1, arms), variance.reshape(-1, arms)))
    sums, chances = np.empty(len(mean)), np.empty_like(mean)
    # The best of many arms is known more sharply than any one of them.
    width = PANEL_WIDTH if arms <= 200 and k == 1 else PANEL_WIDTH / 3
    fill_chances(mean, sd, width, Integral.empty(arms, k), sums, chances)
    return sums.reshape(*shape[:-1], 1), chances.reshape(shape)


def challengers(beliefs: Beliefs, leader: Ints) -> Floats:
    """Shares for the arms other than `leader` (a column of indexes), by their chance of beating it alone.

    They come from the normal tail on a log scale, so they exist where the chances themselves round to 0.
    """
    mean, sd = _centred(beliefs.mean, beliefs.variance)
    gap = np.take_along_axis(mean, leader, axis=1) - mean
    z = np.maximum(gap, 0) / np.hypot(sd, np.take_along_axis(sd, leader, axis=1))
    score = -(z**2) / 2 - np.log(z + np.sqrt(z**2 + 8 / np.pi))
    np.put_along_axis(score, leader, -np.inf, axis=1)
    odds = np.exp(score - score.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _centred(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """An arm that is known exactly gets a tiny sd, so that it has a density and ties are shared."""
    mean = mean - mean.max(axis=1, keepdims=True)
    return mean, np.maximum(np.sqrt(variance), 1e-9 * np.abs(mean) + 1e-30)
