"""Augmented weighting: Horvitz-Thompson on the residuals from each arm's running mean."""

from typing import Any, NamedTuple

from neyman_cli.designs.arithmetic import inverse_drawn
from neyman_cli.inference.estimate import interval, mean_of_scores
from neyman_cli.simulation.effect.population import Population
from neyman_cli.simulation.effect.tallies.conditional import added_variance
from neyman_cli.simulation.effect.tallies.measured import Measured

CENTRED = True


class Sums(NamedTuple):
    variance: float = 0.0
    score: float = 0.0
    score_squares: float = 0.0
    n1: float = 0.0
    total0: float = 0.0
    total1: float = 0.0


def origins(means: tuple[float, float]) -> tuple[float, float]:
    return means[0], means[0]


def add(sums: Sums, t: int, y0: float, y1: float, treated: bool, p: float) -> Sums:
    n0 = t - 1.0 - sums.n1
    own0, own1 = sums.total0 / max(n0, 1.0), sums.total1 / max(sums.n1, 1.0)
    mean0, mean1 = own0 if n0 > 0.0 else own1, own1 if sums.n1 > 0.0 else own0
    weight = 1.0 if t > 1 else 0.0  # nothing predicts the first unit
    score = weight * (mean1 - mean0 + (y1 - mean1 if treated else mean0 - y0) * inverse_drawn(treated, p))
    return Sums(
        sums.variance + weight * added_variance(y0 - mean0, y1 - mean1, p),
        sums.score + score,
        sums.score_squares + score * score,
        sums.n1 + treated,
        sums.total0 + (0.0 if treated else y0),
        sums.total1 + (y1 if treated else 0.0),
    )


def measure(sums: Any, population: Population, alpha: float) -> Measured:
    scored = population.units - 1
    found = mean_of_scores(scored, sums.score, sums.score_squares)
    first0, first1 = population.values[:, 0]
    bias = (population.ate - (first1 - first0)) / scored  # from leaving the first unit out
    t_var = population.units * (sums.variance / scored**2 + bias**2)
    return Measured(t_var, found.estimate - population.ate, interval(found, alpha).radius, {})
