"""Horvitz-Thompson: the mean of the signed, weighted outcomes."""

from typing import Any, NamedTuple

from neyman_cli.designs.arithmetic import inverse_drawn
from neyman_cli.estimators.ht import HtSums, chebyshev_radius, ht, variance_bound
from neyman_cli.inference.estimate import interval
from neyman_cli.simulation.effect.population import Population
from neyman_cli.simulation.effect.tallies.conditional import added_variance
from neyman_cli.simulation.effect.tallies.measured import Measured

CENTRED = False


class Sums(NamedTuple):
    variance: float = 0.0
    score: float = 0.0
    score_squares: float = 0.0
    moment0: float = 0.0
    moment1: float = 0.0


def origins(means: tuple[float, float]) -> tuple[float, float]:
    return 0.0, 0.0


def add(sums: Sums, t: int, y0: float, y1: float, treated: bool, p: float) -> Sums:
    signed = y1 if treated else -y0
    score = signed * inverse_drawn(treated, p)
    moment = signed * score
    return Sums(
        sums.variance + added_variance(y0, y1, p),
        sums.score + score,
        sums.score_squares + score * score,
        sums.moment0 + (0.0 if treated else moment),
        sums.moment1 + (moment if treated else 0.0),
    )


def measure(sums: Any, population: Population, alpha: float) -> Measured:
    totals = HtSums(population.units, sums.score, sums.score_squares, sums.moment0, sums.moment1)
    found, chebyshev = ht(totals), chebyshev_radius(totals, alpha)
    error = found.estimate - population.ate
    extras: dict[str, Any] = {
        "variance_bound": variance_bound(totals),
        "chebyshev_width": 2 * chebyshev,
        "chebyshev_coverage": abs(error) <= chebyshev,
    }
    return Measured(sums.variance / population.units, error, interval(found, alpha).radius, extras)
