"""The variance guard: an arm that has seen too little of its tail borrows variance from the other arms.

The functions work on floats and on arrays. Residuals are outcomes minus their cell's mean,
and `freedom` is the number of units minus the number of cells.
"""

from typing import Any

import numpy as np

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
