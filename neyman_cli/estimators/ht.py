"""The Horvitz-Thompson estimator, with the variance bound of Dai, Gradu and Harshaw (2023)."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.inference.estimate import Estimate, mean_of_scores
from neyman_cli.model.groups import blocks


class HtSums(NamedTuple):
    """For one contrast. A unit's score is Y/q in the arm, -Y/q in the control and 0 elsewhere."""

    n: Floats | float
    score: Floats
    score_squares: Floats
    moment0: Floats  # the sum of Y^2/q in the control
    moment1: Floats


def ht_sums(values: Floats, arm: Ints, arms: int, p_drawn: Floats) -> HtSums:
    """For each later arm against the control."""
    totals = np.zeros((3, arms))
    for part in blocks(len(values)):
        code, weighted = arm[part].astype(np.intp), values[part] / p_drawn[part]
        totals += [np.bincount(code, term, arms) for term in (weighted, weighted * weighted, weighted * values[part])]
    score, squares, moment = totals
    return HtSums(np.float64(len(values)), score[1:] - score[0], squares[1:] + squares[0], moment[:1], moment[1:])


def ht(sums: HtSums) -> Estimate:
    return mean_of_scores(sums.n, sums.score, sums.score_squares)


def variance_bound(sums: HtSums) -> Floats:
    """Estimates a bound on the variance under the best fixed split, which a design may not have reached."""
    return 4.0 * np.sqrt(sums.moment0) * np.sqrt(sums.moment1) / sums.n / sums.n


def chebyshev_radius(sums: HtSums, alpha: float) -> Floats:
    return np.sqrt(np.maximum(variance_bound(sums), ht(sums).std_error ** 2) / alpha)
