"""Hajek: each arm's weighted mean."""

from typing import Any, NamedTuple

import numpy as np

from neyman_cli.designs.arithmetic import inverse_drawn
from neyman_cli.estimators.hajek import HajekSums, hajek
from neyman_cli.inference.estimate import interval
from neyman_cli.simulation.effect.population import Population
from neyman_cli.simulation.effect.tallies.conditional import added_variance
from neyman_cli.simulation.effect.tallies.measured import Measured

CENTRED = True


class Sums(NamedTuple):
    """With d the centred outcome and w = 1/q; the digit is the arm."""

    variance: float = 0.0
    n1: float = 0.0
    w0: float = 0.0
    w1: float = 0.0
    ww0: float = 0.0
    ww1: float = 0.0
    wd0: float = 0.0
    wd1: float = 0.0
    wwd0: float = 0.0
    wwd1: float = 0.0
    wwdd0: float = 0.0
    wwdd1: float = 0.0
    d0: float = 0.0
    d1: float = 0.0
    dd0: float = 0.0
    dd1: float = 0.0
    ddd0: float = 0.0
    ddd1: float = 0.0
    dddd0: float = 0.0
    dddd1: float = 0.0


def origins(means: tuple[float, float]) -> tuple[float, float]:
    return means


def add(s: Sums, t: int, y0: float, y1: float, treated: bool, p: float) -> Sums:
    weight = inverse_drawn(treated, p)
    w0, d0 = (0.0, 0.0) if treated else (weight, y0)
    w1, d1 = (weight, y1) if treated else (0.0, 0.0)
    wd0, wd1, dd0, dd1 = w0 * d0, w1 * d1, d0 * d0, d1 * d1
    # fmt: off
    return Sums(
        s.variance + added_variance(y0, y1, p), s.n1 + treated,
        s.w0 + w0,            s.w1 + w1,
        s.ww0 + w0 * w0,      s.ww1 + w1 * w1,
        s.wd0 + wd0,          s.wd1 + wd1,
        s.wwd0 + w0 * wd0,    s.wwd1 + w1 * wd1,
        s.wwdd0 + wd0 * wd0,  s.wwdd1 + wd1 * wd1,
        s.d0 + d0,            s.d1 + d1,
        s.dd0 + dd0,          s.dd1 + dd1,
        s.ddd0 + dd0 * d0,    s.ddd1 + dd1 * d1,
        s.dddd0 + dd0 * dd0,  s.dddd1 + dd1 * dd1,
    )
    # fmt: on


def measure(sums: Any, population: Population, alpha: float) -> Measured:
    units = population.units
    pairs = [(units - sums.n1, sums.n1), *zip(sums[2::2], sums[3::2], strict=True)]
    found = hajek(HajekSums(*(np.column_stack(pair) for pair in pairs)))
    # A run that left an arm empty has no estimate, and counts as finding no effect.
    error = np.where(sums.n1 % units > 0, found.estimate[:, 0], -population.ate)
    # The conditional variance is that of the linearised error; the runs supply only the small remainder.
    linearised = (sums.wd1 - sums.wd0) / units
    t_var = sums.variance / units + units * (error**2 - linearised**2)
    return Measured(t_var, error, interval(found, alpha).radius[:, 0], {"plain_t_var": units * error**2})
