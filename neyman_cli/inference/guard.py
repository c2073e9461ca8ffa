"""The variance guard: an arm that has seen too little of its tail borrows variance from the other arms.

Residuals are outcomes minus their cell's mean, and `freedom` is the number of units minus the number of cells.
"""

from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats

PRIOR_FREEDOM = 10.0
TINY = 1e-300


def sample_variance(squares: Any, freedom: Any) -> Any:
    return squares / np.maximum(freedom, 1.0)


def pooled_kurtosis(squares: Any, fourths: Any, units: Any) -> Any:
    """From the sums of the residuals' powers over all arms. At least 3, as for normal outcomes."""
    divisor = np.maximum(squares, TINY)
    return np.maximum(3.0, (squares > 0.0) * fourths / divisor / divisor * units)


def shrunk_variance(own: Any, freedom: Any, pooled: Any, kurtosis: Any) -> Any:
    """An arm's sample variance, moved towards the pooled one by as much as heavy tails make it unreliable."""
    effective = 2.0 * freedom / (kurtosis - 1.0)
    return (effective * own + PRIOR_FREEDOM * pooled) / (effective + PRIOR_FREEDOM)


def guarded_variance(own: Any, freedom: Any, pooled: Any, kurtosis: Any) -> Any:
    """For an interval, the move is only ever upwards."""
    return np.maximum(own, shrunk_variance(own, freedom, pooled, kurtosis))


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
