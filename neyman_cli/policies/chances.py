"""Each arm's probability of being the best, under normal beliefs."""

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.policies.beliefs import Beliefs
from neyman_cli.policies.quadrature import Integral

PANEL_WIDTH = 1.5


def chance_of_best(beliefs: Beliefs, k: int = 1) -> Floats:
    """The probability of being among the `k` best."""
    from neyman_cli.policies.kernels import fill_chances

    mean, sd = _centred(beliefs)
    chances = np.empty_like(mean)
    # The best of many arms is known more sharply than any one of them.
    width = PANEL_WIDTH if mean.shape[1] <= 200 and k == 1 else PANEL_WIDTH / 3
    fill_chances(mean, sd, width, Integral.empty(mean.shape[1], k), chances)
    chances = np.maximum(chances, 0)
    return np.minimum(k * chances / chances.sum(axis=1, keepdims=True), 1)


def challengers(beliefs: Beliefs, leader: Ints) -> Floats:
    """Shares for the arms other than `leader` (a column of indexes), by their chance of beating it alone.

    They come from the normal tail on a log scale, so they exist where the chances themselves round to 0.
    """
    mean, sd = _centred(beliefs)
    gap = np.take_along_axis(mean, leader, axis=1) - mean
    z = np.maximum(gap, 0) / np.hypot(sd, np.take_along_axis(sd, leader, axis=1))
    score = -(z**2) / 2 - np.log(z + np.sqrt(z**2 + 8 / np.pi))
    np.put_along_axis(score, leader, -np.inf, axis=1)
    odds = np.exp(score - score.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _centred(beliefs: Beliefs) -> tuple[Floats, Floats]:
    """An arm that is known exactly gets a tiny sd, so that it has a density and ties are shared."""
    mean = beliefs.mean - beliefs.mean.max(axis=1, keepdims=True)
    sd = np.sqrt(beliefs.variance)
    return mean, np.maximum(sd, 1e-9 * np.abs(mean) + 1e-30)
