"""Lee's (2009) bounds on the effect when one arm loses more outcomes than the other."""

import numpy as np

from neyman_cli.arrays import Floats


class SortedOutcomes:
    """One arm's observed outcomes, ready to be trimmed from either end."""

    def __init__(self, values: Floats, weights: Floats | None) -> None:
        if weights is None:
            values, weights = np.sort(values), np.ones(len(values))
        else:
            order = np.argsort(values)
            values, weights = values[order], weights[order]
        weights = weights / weights.sum()
        self._shares = np.concatenate([[0.0], np.cumsum(weights)])
        self._totals = np.concatenate([[0.0], np.cumsum(weights * values)])

    def trimmed_means(self, kept: float) -> tuple[float, float]:
        """The means of the lowest and of the highest share `kept`."""
        lowest, cut = np.interp([kept, 1 - kept], self._shares, self._totals)
        return lowest / kept, (self._totals[-1] - cut) / kept


def lee_bounds(arm: SortedOutcomes, control: SortedOutcomes, response_ratio: float) -> tuple[float, float]:
    """`response_ratio` is the arm's share of observed outcomes over the control's."""
    arm_low, arm_high = arm.trimmed_means(min(1.0, 1 / response_ratio))
    control_low, control_high = control.trimmed_means(min(1.0, response_ratio))
    return arm_low - control_high, arm_high - control_low
