"""Outcomes for the coverage study of simple two-arm trials: each is a pair of ways to draw, the control's first."""

from typing import NamedTuple

import numpy as np


class Outcomes(NamedTuple):
    draw: object  # (rng, shape) -> outcomes
    mean: float
    sd: float
    events: float = 1.0  # the share that is not 0

    def times(self, factor):
        return Outcomes(
            lambda rng, shape: factor * self.draw(rng, shape), factor * self.mean, factor * self.sd, self.events
        )


def rate(p):
    return Outcomes(lambda rng, shape: 1.0 * (rng.random(shape) < p), p, (p * (1 - p)) ** 0.5, min(p, 1 - p))


def lognormal(sigma, buyers=1.0):
    mean, square = buyers * np.exp(sigma**2 / 2), buyers * np.exp(2 * sigma**2)

    def draw(rng, shape):
        return rng.lognormal(0, sigma, shape) * (rng.random(shape) < buyers)

    return Outcomes(draw, mean, (square - mean**2) ** 0.5, buyers)


def rating(chances):
    mean = np.dot(chances, range(5))
    return Outcomes(
        lambda rng, shape: 1.0 * rng.choice(5, shape, p=chances),
        mean,
        (np.dot(chances, np.arange(5) ** 2) - mean**2) ** 0.5,
    )


NORMAL = Outcomes(lambda rng, shape: rng.normal(size=shape), 0.0, 1.0)
EXPONENTIAL = Outcomes(lambda rng, shape: rng.exponential(size=shape), 1.0, 1.0)
HEAVY = Outcomes(lambda rng, shape: rng.standard_t(3, shape), 0.0, 3**0.5)
REVENUE = lognormal(1, 0.1)
POPULATIONS = {
    "normal": (NORMAL, NORMAL),
    "normal, spread x 3": (NORMAL, NORMAL.times(3)),
    "normal, spread x 10": (NORMAL, NORMAL.times(10)),
    "heavy tails": (HEAVY, HEAVY),
    "exponential": (EXPONENTIAL, EXPONENTIAL),
    "exponential x 3": (EXPONENTIAL, EXPONENTIAL.times(3)),
    "lognormal": (lognormal(1), lognormal(1)),
    "lognormal x 3": (lognormal(1), lognormal(1).times(3)),
    "very skewed": (lognormal(1.5), lognormal(1.5)),
    "revenue": (REVENUE, REVENUE),
    "revenue x 1.3": (REVENUE, REVENUE.times(1.3)),
    "revenue x 3": (REVENUE, REVENUE.times(3)),
    "rates 1%": (rate(0.01), rate(0.01)),
    "rates 1% and 3%": (rate(0.01), rate(0.03)),
    "rates 2%": (rate(0.02), rate(0.02)),
    "rates 5%": (rate(0.05), rate(0.05)),
    "rates 2% and 20%": (rate(0.02), rate(0.2)),
    "rates 40% and 50%": (rate(0.4), rate(0.5)),
    "ratings near the top": (rating([0.04, 0.02, 0.04, 0.15, 0.75]), rating([0.02, 0.01, 0.02, 0.1, 0.85])),
}
