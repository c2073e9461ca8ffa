"""For each estimator, the running sums that one simulated run keeps, and what follows from them."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.designs.arithmetic import inverse_drawn
from neyman_cli.estimators.ht import HtSums, chebyshev_radius, ht, variance_bound
from neyman_cli.inference.cells import HajekSums, hajek
from neyman_cli.inference.estimate import Estimate, mean_of_scores
from neyman_cli.inference.intervals import interval, student
from neyman_cli.simulation.effect.population import Population

MANY_SCORES = 2000


class Measured(NamedTuple):
    """One value for each run."""

    t_var: Floats  # its mean over runs is units x the mean squared error
    error: Floats  # the estimate minus the true effect
    ends: tuple[Floats, Floats]  # as distances from the true effect; NaN where there is none
    extras: dict[str, Floats]


class RunningTally(NamedTuple):
    sums: type  # a named tuple of floats, all starting at 0
    add: Callable[..., Any]  # one unit to the sums; compiled into the kernel
    measure: Callable[[Any, Population, float], Measured]  # on arrays over runs, by the formulas that `analyze` uses
    origins: Callable[[tuple[float, ...]], tuple[float, ...]]  # from the arms' means; `add` sees outcomes less them
    centred: bool = True  # whether the estimator ignores the outcome's origin


def added_variance(y0: float, y1: float, p: float) -> float:
    """The variance that one unit adds, given the past. Its mean over runs is far steadier than the estimates' variance.

    It is y1^2/p + y0^2/(1-p) - (y1 - y0)^2, in a form where nothing cancels.
    """
    blend = y1 + p * (y0 - y1)
    return blend * blend * (1.0 / (p * (1.0 - p)))


def _ends_of_scores(found: Estimate, error: Floats, alpha: float) -> tuple[Floats, Floats]:
    """All runs share one critical value. Fisher's expansion gives it to eight digits, and spares importing scipy."""
    df, z = float(np.max(found.df)), -NormalDist().inv_cdf(alpha / 2)
    expanded = z * (1 + (z**2 + 1) / (4 * df) + (5 * z**4 + 16 * z**2 + 3) / (96 * df**2))
    return found._replace(estimate=error).ends(np.asarray(expanded if df >= MANY_SCORES else student(df, alpha)))


class HtRunning(NamedTuple):
    variance: float = 0.0
    score: float = 0.0
    score_squares: float = 0.0
    moment0: float = 0.0
    moment1: float = 0.0


def _add_ht(sums: HtRunning, t: int, y0: float, y1: float, treated: bool, p: float) -> HtRunning:
    signed = y1 if treated else -y0
    score = signed * inverse_drawn(treated, p)
    moment = signed * score
    return HtRunning(
        sums.variance + added_variance(y0, y1, p),
        sums.score + score,
        sums.score_squares + score * score,
        sums.moment0 + (0.0 if treated else moment),
        sums.moment1 + (moment if treated else 0.0),
    )


def _measure_ht(sums: Any, population: Population, alpha: float) -> Measured:
    totals = HtSums(population.units, sums.score, sums.score_squares, sums.moment0, sums.moment1)
    found, chebyshev = ht(totals), chebyshev_radius(totals, alpha)
    error = found.estimate - population.ate
    extras: dict[str, Any] = {
        "variance_bound": variance_bound(totals),
        "chebyshev_width": 2 * chebyshev,
        "chebyshev_coverage": abs(error) <= chebyshev,
    }
    return Measured(sums.variance / population.units, error, _ends_of_scores(found, error, alpha), extras)


class HajekRunning(NamedTuple):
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


def _add_hajek(s: HajekRunning, t: int, y0: float, y1: float, treated: bool, p: float) -> HajekRunning:
    weight = inverse_drawn(treated, p)
    w0, d0 = (0.0, 0.0) if treated else (weight, y0)
    w1, d1 = (weight, y1) if treated else (0.0, 0.0)
    wd0, wd1, dd0, dd1 = w0 * d0, w1 * d1, d0 * d0, d1 * d1
    # fmt: off
    return HajekRunning(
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


def _measure_hajek(sums: Any, population: Population, alpha: float) -> Measured:
    units = population.units
    pairs = [(units - sums.n1, sums.n1), *zip(sums[2::2], sums[3::2], strict=True)]
    found = Estimate._make(np.ravel(each) for each in hajek(HajekSums(*map(np.column_stack, pairs))))
    # A run that left an arm empty has no estimate, and counts as finding no effect.
    error = np.where(sums.n1 % units > 0, found.estimate, -population.ate)
    # The conditional variance is that of the linearised error; the runs supply only the small remainder.
    linearised = (sums.wd1 - sums.wd0) / units
    t_var = sums.variance / units + units * (error**2 - linearised**2)
    return Measured(t_var, error, interval(found, alpha)[:2], {"plain_t_var": units * error**2})


class AipwRunning(NamedTuple):
    variance: float = 0.0
    score: float = 0.0
    score_squares: float = 0.0
    n1: float = 0.0
    total0: float = 0.0
    total1: float = 0.0


def _add_aipw(sums: AipwRunning, t: int, y0: float, y1: float, treated: bool, p: float) -> AipwRunning:
    n0 = t - 1.0 - sums.n1
    own0, own1 = sums.total0 / max(n0, 1.0), sums.total1 / max(sums.n1, 1.0)
    mean0, mean1 = own0 if n0 > 0.0 else own1, own1 if sums.n1 > 0.0 else own0
    weight = 1.0 if t > 1 else 0.0  # nothing predicts the first unit
    score = weight * (mean1 - mean0 + (y1 - mean1 if treated else mean0 - y0) * inverse_drawn(treated, p))
    return AipwRunning(
        sums.variance + weight * added_variance(y0 - mean0, y1 - mean1, p),
        sums.score + score,
        sums.score_squares + score * score,
        sums.n1 + treated,
        sums.total0 + (0.0 if treated else y0),
        sums.total1 + (y1 if treated else 0.0),
    )


def _measure_aipw(sums: Any, population: Population, alpha: float) -> Measured:
    scored = population.units - 1
    found = mean_of_scores(scored, sums.score, sums.score_squares)
    first0, first1 = population.values[:, 0]
    bias = (population.ate - (first1 - first0)) / scored  # from leaving the first unit out
    t_var = population.units * (sums.variance / scored**2 + bias**2)
    error = found.estimate - population.ate
    return Measured(t_var, error, _ends_of_scores(found, error, alpha), {})


TALLIES = {
    "ht": RunningTally(HtRunning, _add_ht, _measure_ht, lambda means: (0.0, 0.0), centred=False),
    "hajek": RunningTally(HajekRunning, _add_hajek, _measure_hajek, lambda means: means),
    "aipw": RunningTally(AipwRunning, _add_aipw, _measure_aipw, lambda means: (means[0], means[0])),
}
