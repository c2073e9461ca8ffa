"""Covariates as regressors, centred and scaled, built for a few rows at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.model.data import Labels
from neyman_cli.model.groups import blocks, sum_by

BLOCK_VALUES = 2**17
COLLINEAR = 1e-11  # a direction with less variance than this, where each regressor has 1, is rounding error


class _Number(NamedTuple):
    values: Floats
    origin: float
    mean: float  # minus the origin
    sd: float


class _Category(NamedTuple):
    codes: Ints
    levels: Ints  # all but one of those in use
    shares: Floats


class Regressors:
    """A constant, then the numbers, then an indicator for each level of each category but its first.

    A missing number counts as the mean, with an indicator of its own; a missing category (-1) is one more level.
    """

    def __init__(self, numbers: Sequence[Floats], categories: Sequence[Ints]) -> None:
        self._numbers: list[_Number] = []
        self._categories = [_category(codes) for codes in categories]
        flagged = set()
        for values in numbers:
            missing = np.isnan(values)
            if missing.all():
                continue
            origin = values[missing.argmin()]
            shifted = values - origin
            if missing.any():
                if (blanks := np.packbits(missing).tobytes()) not in flagged:  # columns are often blank together
                    self._categories.append(_category(missing.view(np.int8)))
                flagged.add(blanks)
                shifted[missing] = shifted[~missing].mean()
                values, origin = shifted.copy(), 0.0
            mean = shifted.mean()
            shifted -= mean
            if sd := np.sqrt(shifted @ shifted / len(values)):
                self._numbers.append(_Number(values, origin, mean, sd))
        self.terms = 1 + len(self._numbers) + sum(len(category.levels) for category in self._categories)

    def at(self, rows: Ints | slice, size: int) -> Floats:
        """Shaped (terms, size), where `size` is the number of rows."""
        matrix = np.empty((self.terms, size))
        matrix[0] = 1.0
        for line, (values, origin, mean, sd) in zip(matrix[1:], self._numbers, strict=False):
            np.subtract(values[rows], origin, out=line)
            line -= mean
            line *= 1 / sd
        start = 1 + len(self._numbers)
        for codes, levels, shares in self._categories:
            lines = matrix[start : start + len(levels)]
            np.subtract(codes[rows] == levels[:, None], shares[:, None], out=lines)
            lines *= 1 / np.sqrt(shares * (1 - shares))[:, None]
            start += len(levels)
        return matrix

    def of_first_category(self, codes: Ints) -> Floats:
        """Shaped (terms, codes): what each code of the first category puts into that category's terms."""
        matrix, (_, levels, shares) = np.zeros((self.terms, len(codes))), self._categories[0]
        matrix[1 + len(self._numbers) :][: len(levels)] = (codes == levels[:, None]) / np.sqrt(shares * (1 - shares))[
            :, None
        ]
        return matrix

    def in_blocks(self, rows: Ints, multiple: int = 1) -> Iterator[tuple[Ints, Floats]]:
        """Some of the rows, a multiple of `multiple` at a time, with their matrix."""
        size = max(BLOCK_VALUES // self.terms // multiple, 1) * multiple
        return ((rows[part], self.at(rows[part], part.stop - part.start)) for part in blocks(len(rows), size))


def whitening(covariance: Floats) -> Floats:
    """W with W' C W = I, without the directions in which the regressors are collinear."""
    variances, directions = np.linalg.eigh(covariance)
    kept = variances > COLLINEAR
    return directions[:, kept] / np.sqrt(variances[kept])


def _category(codes: Ints) -> _Category:
    counts = sum_by(codes + 1, int(codes.max(initial=0)) + 2)
    used = np.flatnonzero(counts)[1:]
    return _Category(codes, (used - 1).astype(codes.dtype), counts[used] / max(len(codes), 1))


MAX_TERMS = 500
MAX_GRAM_ENTRIES = 5_000_000  # fits x terms x terms


def regressors_of(covariates: Mapping[str, Floats | Labels], fits: int = 1) -> Regressors:
    """`fits` counts the regressions that will be run, as one for each arm."""
    categories = {name: column for name, column in covariates.items() if isinstance(column, Labels)}
    numbers = [column for column in covariates.values() if not isinstance(column, Labels)]
    regressors = Regressors(numbers, [column.codes for column in categories.values()])
    limit = min(MAX_TERMS, math.isqrt(MAX_GRAM_ENTRIES // fits))
    if regressors.terms > limit:
        widest = sorted(categories, key=lambda name: len(categories[name].names))[-1:]
        causes = "".join(f" '{name}' has {len(categories[name].names):,} different values." for name in widest)
        raise NeymanError(
            f"The covariates make {regressors.terms:,} terms, and the limit is {limit}.{causes} "
            "Leave some out, or merge rare values."
        )
    return regressors
