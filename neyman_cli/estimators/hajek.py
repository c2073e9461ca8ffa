"""Hajek's estimator: the difference of the arms' means, with each unit weighted by 1 / its probability."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.inference.estimate import Estimate, against_control, undefined_is_nan
from neyman_cli.inference.spread import Spread, spread_from_powers


class HajekSums(NamedTuple):
    """Sums over each arm's units, of w = 1/q and of d = the outcome minus a centre."""

    n: Floats
    w: Floats
    ww: Floats
    wd: Floats
    wwd: Floats
    wwdd: Floats
    d: Floats
    dd: Floats
    ddd: Floats
    dddd: Floats

    @property
    def spread(self) -> Spread:
        return spread_from_powers(self.n, self.d, self.dd, self.ddd, self.dddd)


@undefined_is_nan
def hajek_means(sums: HajekSums) -> Estimate:
    """Each arm's weighted mean of d."""
    spread = sums.spread
    mean = sums.wd / sums.w
    concentration = np.where(sums.n > 1, sums.ww / sums.w**2, np.nan)
    scatter = (sums.wwdd - mean * (2.0 * sums.wwd - mean * sums.ww)) / sums.w**2 * (spread.squares > 0.0)
    variance = np.maximum(scatter / (1.0 - concentration), spread.guarded * concentration)
    return Estimate(mean, np.sqrt(variance), 1.0 / concentration - 1.0)


def hajek(sums: HajekSums) -> Estimate:
    """Each later arm minus the control. Where the arms' centres differ, add their difference."""
    return against_control(hajek_means(sums))
