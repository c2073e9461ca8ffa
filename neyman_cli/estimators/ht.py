"""The Horvitz-Thompson estimator, with the variance bound of Dai, Gradu and Harshaw (2023)."""

from typing import NamedTuple

import numpy as np

from neyman_cli.arrays import Floats
from neyman_cli.estimators.estimate import Estimate, mean_of_scores


class HtSums(NamedTuple):
    """For one contrast. A unit's score is Y/q in the arm, -Y/q in the control and 0 elsewhere."""

    n: Floats | float
    score: Floats
    score_squares: Floats
    moment0: Floats  # the sum of Y^2/q in the control
    moment1: Floats


def ht(sums: HtSums) -> Estimate:
    return mean_of_scores(sums.n, sums.score, sums.score_squares)


def variance_bound(sums: HtSums) -> Floats:
    """Estimates a bound on the variance under the best fixed split, which a design may not have reached."""
    return 4.0 * np.sqrt(sums.moment0) * np.sqrt(sums.moment1) / sums.n / sums.n


def chebyshev_radius(sums: HtSums, alpha: float) -> Floats:
    return np.sqrt(np.maximum(variance_bound(sums), ht(sums).std_error ** 2) / alpha)
