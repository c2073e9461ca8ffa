"""What `analyze` would say of many simulated experiments: whether the pick beats the control."""

from functools import cache

import numpy as np

from neyman_cli.analysis.multiplicity import Family, max_t
from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.estimators.runs import over_batches
from neyman_cli.inference.intervals import student

ALPHA = 0.05
CORRELATIONS = (0.0, 0.3, 0.55, 0.8)
MOST_CORRELATED = 50  # contrasts; further ones are paid for by Bonferroni's rule


def beats_control(sums: Floats, pick: Ints, control: int) -> Mask:
    """`sums` are the five of `BatchSums`, each runs x batches x arms. No pick is the control."""
    if control:
        sums, pick = np.roll(sums, -control, axis=3), (pick - control) % sums.shape[3]
    n, mean, squares, cubes, fourths = sums
    found = over_batches(n, mean, squares, cubes, fourths, pick)
    alpha = np.interp(_mean_correlation(n), CORRELATIONS, _levels(n.shape[2] - 1))
    with np.errstate(invalid="ignore"):
        return found.ends(student(found.df, alpha))[0] > 0


def _mean_correlation(n: Floats) -> Floats:
    """Between two contrasts of a run, which share the control."""
    loading = np.sqrt(n[..., 1:] / np.maximum(n[..., 1:] + n[..., :1], 1)).mean(axis=2)
    return np.average(loading**2, axis=1, weights=n.sum(axis=2))


@cache
def _levels(contrasts: int) -> list[float]:
    """The level that max-t leaves to each interval, where all contrasts are equally correlated."""
    count = min(contrasts, MOST_CORRELATED)

    def level(correlation: float) -> float:
        matrix = correlation + (1 - correlation) * np.eye(count)
        return max_t(Family(np.ones(count), ALPHA, lambda: matrix)).alpha * count / contrasts

    return list(map(level, CORRELATIONS))
