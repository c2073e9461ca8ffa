"""Sums and lookups by group, taken a cache-sized block of rows at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints

BLOCK = 2**14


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
