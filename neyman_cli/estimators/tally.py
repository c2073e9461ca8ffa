"""Sums over rows, taken a cache-sized block at a time, so that memory does not grow with the log."""

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.estimators.hajek import HajekSums
from neyman_cli.model.groups import Periods, blocks


def tally(
    values: Floats, cell: Ints, cells: int, p_drawn: Floats | None = None, periods: Periods | None = None
) -> tuple[Floats, HajekSums]:
    """Each cell's centre, and the sums about it, shaped (periods, cells).

    The centre is one of the cell's own values: no digits are lost at any origin, and a constant cell sums to zero.
    """
    centres = np.full(cells, np.nan)
    totals = np.zeros((5 if p_drawn is None else 10, (periods.size if periods else 1) * cells))
    for part in blocks(len(values)):
        code, seen = cell[part].astype(np.intp), values[part]
        d = seen - centres.take(code)
        if np.isnan(d.sum()):
            new = np.isnan(d)
            centres[code[new]] = seen[new]
            d = seen - centres.take(code)
        if periods:
            code += np.multiply(periods.codes[part], cells, dtype=np.intp)
        dd = d * d
        terms = [1.0, d, dd, dd * d, dd * dd]
        if p_drawn is not None:
            w = 1.0 / p_drawn[part]
            wd = w * d
            terms += [w, w * w, wd, w * wd, wd * wd]
        for total, term in zip(totals, terms, strict=True):
            np.add.at(total, code, term)
    n, d, dd, ddd, dddd, *weighted = totals.reshape(len(totals), -1, cells)
    return centres, HajekSums._make([n, *(weighted or (n, n, d, d, dd)), d, dd, ddd, dddd])
