"""A table of both outcomes, and the closed forms that follow from it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.designs.arithmetic import neyman_split


class Spreads(NamedTuple):
    """Root mean squares of each arm's outcomes, and their correlation, around the means or around zero."""

    s0: float
    s1: float
    rho: float  # NaN if an arm has no spread
    kurtosis0: float
    kurtosis1: float
    coin_t_var: float
    oracle_t_var: float

    @property
    def best_p(self) -> float:
        return neyman_split(self.s0**2, self.s1**2)


@dataclass(frozen=True)
class Population:
    values: Floats  # 2 x units

    @property
    def units(self) -> int:
        return self.values.shape[1]

    @cached_property
    def means(self) -> tuple[float, float]:
        mean0, mean1 = self.values[:, 0] + (self.values - self.values[:, :1]).mean(axis=1)
        return float(mean0), float(mean1)

    @cached_property
    def ate(self) -> float:
        return float(np.mean(self.values[1] - self.values[0]))

    def spreads(self, centred: bool) -> Spreads:
        y0, y1 = self.values - np.array(self.means)[:, None] * centred
        square0, square1, cross = (float(np.mean(a * b)) for a, b in ((y0, y0), (y1, y1), (y0, y1)))
        s0, s1 = math.sqrt(square0), math.sqrt(square1)
        return Spreads(
            s0,
            s1,
            rho=min(max(ratio(cross, s0 * s1), -1.0), 1.0),
            kurtosis0=ratio(float(np.mean(np.square(y0 * y0))), square0**2),
            kurtosis1=ratio(float(np.mean(np.square(y1 * y1))), square1**2),
            coin_t_var=float(np.mean(np.square(y0 + y1))),
            oracle_t_var=float(np.mean(np.square(y0 * s1 + y1 * s0))) / (s0 * s1) if s0 * s1 else 0.0,
        )


def ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.nan
