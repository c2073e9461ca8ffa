"""Baseline columns as the numbers that a draw balances.

Sums go through `sum_by`, which adds in the rows' order. NumPy's own sums differ in the last digit between machines.
"""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.core.errors import NeymanError
from neyman_cli.model.data import Labels
from neyman_cli.model.groups import sum_by

MAX_TERMS = 200
MAX_ENTRIES = 100_000_000  # units x terms
TAIL = 0.05
FENCE = 1.0  # an outlier lies this many times the middle 90% outside it


def balance_terms(columns: Mapping[str, Floats | Labels], unit: Ints, block: Ints) -> Floats:
    """Units x terms, centred in each block. `unit` is each row's cluster or its own number, and `block` is by unit.

    A cluster has its rows' totals, which is what moves a mean over all rows, and its size.
    """
    units, sizes = len(block), np.bincount(block)
    clustered = len(unit) > units
    terms = np.zeros((_check_width(columns, units) + clustered, units))
    found = _row_terms(columns)
    if clustered:
        totals = (sum_by(unit, units, values - _mean(values)) for values in found)
        found = map(_scaled, chain(totals, [sum_by(unit, units)]))
    for term, values in zip(terms, found, strict=True):
        term[:] = values - (sum_by(block, len(sizes), values) / sizes)[block]
    return np.ascontiguousarray(terms.T)


def _check_width(columns: Mapping[str, Floats | Labels], units: int) -> int:
    widths = {
        name: len(_levels(each)) if isinstance(each, Labels) else 1 + np.isnan(each).any()
        for name, each in columns.items()
    }
    width, limit = int(sum(widths.values())), min(MAX_TERMS, MAX_ENTRIES // units)
    if width > limit:
        widest = max(widths, key=widths.__getitem__)
        way_out = f"'{widest}' has {widths[widest]:,} different values: merge the rare ones, or give it as --block."
        raise NeymanError(
            f"The columns to balance make {width:,} terms, and the limit is {limit}. "
            + (way_out if widths[widest] > 2 else "Keep those that best predict the outcome.")
        )
    return width


def _row_terms(columns: Mapping[str, Floats | Labels]) -> Iterator[Floats]:
    """Numbers get a spread of 1. An indicator gets at most that, so that a rare value counts for less."""
    for _, column in sorted(columns.items()):
        if isinstance(column, Labels):
            yield from (2.0 * (column.codes == level) for level in _levels(column))
        else:
            blank = np.isnan(column)
            yield _standardized(column, blank)
            if blank.any():
                yield 2.0 * blank


def _levels(column: Labels) -> list[int]:
    """The values that occur, a blank among them. Of two, one tells all."""
    present = np.flatnonzero(np.bincount(column.codes + 1)) - 1
    ordered = sorted(present.tolist(), key=lambda code: column.names[code] if code >= 0 else "")
    return ordered[1:] if len(ordered) == 2 else ordered


def _standardized(column: Floats, blank: Mask) -> Floats:
    """With blanks at the mean, and outliers pulled in, since one would shrink all other differences to nothing."""
    known = np.sort(column[~blank]).astype(float)
    if not len(known) or known[0] == known[-1]:
        return np.zeros(len(column))
    rank = min(max(int(TAIL * len(known)), 1), (len(known) - 1) // 2)
    low, high = known[rank], known[-1 - rank]
    low, high = (known[0], known[-1]) if low == high else (low - FENCE * (high - low), high + FENCE * (high - low))
    scaled = (np.clip(column, low, high) - low) / (high - low)
    return _scaled(np.where(blank, _mean(scaled[~blank]), scaled))


def _scaled(values: Floats) -> Floats:
    centred = values - _mean(values)
    return centred / (np.sqrt(_mean(centred * centred)) or 1.0)


def _mean(values: Floats) -> float:
    return np.cumsum(values)[-1] / len(values)
