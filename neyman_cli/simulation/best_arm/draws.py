"""Normal and binomial draws from counter-based streams, at a cost that does not grow with the count.

Each draw rises with the random number behind it, so policies that ask for similar amounts get similar luck.
"""

import math
from typing import Any

import numpy as np

from neyman_cli.core.streams import uniform, uniform_pair

EXACT_VARIANCE = 30.0  # the largest variance of a binomial that is inverted term by term


def normal(key: Any, counter: Any) -> Any:
    """For scalars and arrays alike."""
    radius, angle = uniform_pair(key, counter)
    return np.sqrt(-2.0 * np.log(1.0 - radius)) * np.cos(2.0 * np.pi * angle)


def binomial(key: Any, counter: int, n: float, chance: float) -> float:
    if n <= 0.0 or chance <= 0.0 or chance >= 1.0:
        return n if chance >= 1.0 else 0.0
    variance = n * chance * (1.0 - chance)
    if variance > EXACT_VARIANCE:  # the quantile's asymptotic series; its error is of order 1/variance units
        z, sd, both = normal(key, counter), math.sqrt(variance), chance * (1.0 - chance)
        skew = (2.0 + 2.0 * chance + (1.0 - 2.0 * chance) * z * z) / 6.0
        tails = z * (14.0 * both - 2.0 - (1.0 + 2.0 * both) * z * z) / (72.0 * sd)
        return min(max(np.floor(n * chance + sd * z + skew + tails), 0.0), n)
    rare, left = min(chance, 1.0 - chance), uniform(key, counter)
    left = left if chance <= 0.5 else 1.0 - left
    count, term = 0.0, math.exp(n * math.log1p(-rare))
    while left >= term > 0.0 and count < n:
        left -= term
        term *= (n - count) * rare / ((count + 1.0) * (1.0 - rare))
        count += 1.0
    return count if chance <= 0.5 else n - count
