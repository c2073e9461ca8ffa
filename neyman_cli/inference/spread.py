"""Each arm's residuals, summed, and the guarded variances that follow."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.inference.guard import guarded_variance, pooled_kurtosis, sample_variance


class Spread(NamedTuple):
    n: Floats
    freedom: Floats
    squares: Floats
    fourths: Floats

    @property
    def own(self) -> Floats:
        return sample_variance(self.squares, self.freedom)

    @property
    def pooled(self) -> Floats:
        return sample_variance(_over_arms(self.squares), _over_arms(self.freedom))

    @property
    def kurtosis(self) -> Floats:
        return pooled_kurtosis(_over_arms(self.squares), _over_arms(self.fourths), _over_arms(self.n))

    @property
    def guarded(self) -> Floats:
        return guarded_variance(self.own, self.freedom, self.pooled, self.kurtosis)


def spread_from_powers(n: Floats, d: Floats, dd: Floats, ddd: Floats, dddd: Floats) -> Spread:
    """From the sums of the first four powers of each arm's outcomes, taken about any centre near them."""
    mean = d / np.maximum(n, 1.0)
    squares = dd - mean * d
    squares = np.where(squares > 1e-13 * dd, squares, 0.0)  # what is smaller is rounding error
    fourths = dddd - mean * (4.0 * ddd - mean * (6.0 * dd - 3.0 * mean * d))
    return Spread(n, np.maximum(n - 1.0, 0.0), squares, np.where(squares > 0.0, np.maximum(fourths, 0.0), 0.0))


def _over_arms(values: Floats) -> Floats:
    return values.sum(axis=-1, keepdims=True)
