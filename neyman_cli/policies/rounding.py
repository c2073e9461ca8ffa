"""Shares as whole units."""

import math

import numpy as np

from neyman_cli.core.arrays import Floats, Ints


def whole_units(shares: Floats, size: int, floor: float, ties: Floats) -> Ints:
    """The largest remainders round up. The floor holds for the units too, if the batch is large enough for that."""
    exact = shares * size
    least = math.ceil(floor * size * (1 - 1e-12))
    if least * len(shares) > size:
        least -= 1
    units = np.maximum(np.floor(exact), least).astype(np.int64)
    wanted = exact + 1e-9 * ties
    missing = size - int(units.sum())
    units[np.argsort(units - wanted)[: max(missing, 0)]] += 1
    for _ in range(-missing):
        units[np.where(units > least, units - wanted, -np.inf).argmax()] -= 1
    return units
