"""The arms' shares of the units in each group, where a group is a batch, a block or a stretch of rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.model.groups import cross, sum_by

SHIFT_LEVEL = 0.001


class GroupCounts(NamedTuple):
    """The units of each arm in each group that holds it."""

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
        group, arm, n = self
        sizes, counts = np.bincount(group, n), np.bincount(arm, n)
        statistic = n.sum() * ((n**2 / sizes[group] / counts[arm]).sum() - 1)
        freedom = (np.count_nonzero(sizes) - 1) * (np.count_nonzero(counts) - 1)
        return float(chdtrc(freedom, max(statistic, 0.0))) if freedom else 1.0

    @property
    def shift(self) -> bool:
        """Whether the shares differ between groups by more than chance."""
        return self.p_of_same_shares < SHIFT_LEVEL


def own_shares(group: Ints, arm: Ints, arms: int) -> Floats:
    """For each unit, its arm's share of its group."""
    cell, keys = cross(group, arm, arms)
    return sum_by(cell, len(keys))[cell] / np.bincount(group)[group]
