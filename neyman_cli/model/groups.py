"""Counts and sums by group, taken a cache-sized block of rows at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints

BLOCK = 2**14
SHIFT_LEVEL = 0.001


class Periods(NamedTuple):
    """Each row's stretch of the experiment."""

    codes: Ints
    size: int


def blocks(rows: int, size: int = BLOCK) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def sum_by(codes: Ints, size: int, values: Floats | Ints | None = None) -> Floats:
    """The sum of the values, or else the number of rows, for each code."""
    total = np.zeros(size)
    for part in blocks(len(codes), max(BLOCK, size)):
        total += np.bincount(codes[part], None if values is None else values[part], size)
    return total


def rows_by(codes: Ints, size: int) -> list[Ints]:
    """The rows of each code, in order."""
    order = np.argsort(codes.astype(np.min_scalar_type(size)), kind="stable")  # a radix sort, for small types
    return np.split(order, np.cumsum(sum_by(codes, size)[:-1]).astype(np.intp))


def one_for_each(codes: Ints, size: int, values: np.ndarray) -> np.ndarray:
    """For each code, the value on one of its rows."""
    found = np.zeros(size, values.dtype)
    found[codes] = values
    return found


def cross(first: Ints, second: Ints, size: int) -> tuple[Ints, Ints]:
    """Number the pairs of codes; `size` bounds the second. Gives each row's number, and first x size + second for each.

    There are never more numbers than rows, or a thousand.
    """
    keys = np.multiply(first, size, dtype=np.intp)
    keys += second
    span = int(keys.max(initial=0)) + 1
    if span <= max(len(keys), 1000):
        return keys, np.arange(span)
    distinct, numbers = np.unique(keys, return_inverse=True)
    return numbers, distinct


def compact(codes: Ints, size: int) -> tuple[Ints, Ints]:
    """Number the codes that occur from 0, in order. Gives each row's number, and the old code of each. -1 stays."""
    used = np.zeros(size + 1, bool)
    used[codes] = True
    kept = np.flatnonzero(used[:-1])
    return codes if len(kept) == size else np.append(np.cumsum(used[:-1]) - 1, -1).astype(np.int32)[codes], kept


def mixed_groups(codes: Ints, size: int, values: Ints) -> Ints:
    """The codes whose rows differ in their values."""
    usual, mixed = one_for_each(codes, size, values), np.zeros(size, bool)
    for part in blocks(len(codes)):
        mixed[codes[part][usual.take(codes[part]) != values[part]]] = True
    return np.flatnonzero(mixed)


def least_by(codes: Ints, size: int, values: np.ndarray) -> np.ndarray:
    """For each code, the least of its values that is not NaN."""
    least = one_for_each(codes, size, values)
    np.fmin.at(least, codes, values)
    return least


class GroupCounts(NamedTuple):
    """The units of each arm in each group that holds it. A group is a batch, a block or a stretch of rows."""

    group: Ints
    arm: Ints
    n: Floats

    @classmethod
    def of(cls, group: Ints, arm: Ints, arms: int, units: Floats | Ints | None = None) -> "GroupCounts":
        """Each row is one unit, or else as many as `units` says."""
        cell, keys = cross(group, arm, arms)
        n = sum_by(cell, len(keys), units)
        return cls(*np.divmod(keys[n > 0], arms), n[n > 0])

    @property
    def p_of_same_shares(self) -> float:
        """Pearson's test."""
        from scipy.special import chdtrc

        group, arm, n = self
        sizes, counts = np.bincount(group, n), np.bincount(arm, n)
        statistic = n.sum() * ((n**2 / sizes[group] / counts[arm]).sum() - 1)
        freedom = (np.count_nonzero(sizes) - 1) * (np.count_nonzero(counts) - 1)
        return float(chdtrc(freedom, max(statistic, 0.0))) if freedom else 1.0

    @property
    def shift(self) -> bool:
        """Whether the shares differ between groups by more than chance."""
        return self.p_of_same_shares < SHIFT_LEVEL


def own_shares(group: Ints, arm: Ints, arms: int, units: Ints | None = None) -> Floats:
    """For each row, its arm's share of its group. Each row is one unit, or else as many as `units` says."""
    cell, keys = cross(group, arm, arms)
    return sum_by(cell, len(keys), units)[cell] / np.maximum(np.bincount(group, units), 1)[group]
