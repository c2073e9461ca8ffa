"""Each arm's probability of the highest rate, under Beta beliefs. This function is compiled; see `kernels`.

On the log-odds scale a Beta density is smooth and has no ends. Panels run from the top down, and each arm's
distribution function is the running integral of its own density.
"""

import math

import numpy as np
from numpy.polynomial import legendre

from neyman_cli.core.arrays import Floats
from neyman_cli.policies.quadrature import NODES, POINTS, WEIGHTS

ROOT_TWO_PI = math.sqrt(2 * math.pi)

# Row i integrates the polynomial through the nodes' values, from the panel's start to node i.
_BASIS = np.linalg.inv(legendre.legvander(2 * NODES - 1, POINTS - 1))
PARTIAL_WEIGHTS = np.ascontiguousarray(legendre.legval(2 * NODES - 1, legendre.legint(_BASIS, lbnd=-1)).T / 2)


def beta_chances(successes: Floats, failures: Floats, chances: Floats) -> None:
    """Add the probabilities to `chances`."""
    arms = len(chances)
    room, density, below = np.zeros((6, arms)), np.empty((arms, POINTS)), np.empty((arms, POINTS))
    mode, sd, upper, peak, above, rate = room[0], room[1], room[2], room[3], room[4], room[5]
    start, end = -math.inf, -math.inf
    for arm in range(arms):
        a, b = successes[arm], failures[arm]
        mode[arm], sd[arm], rate[arm] = math.log(a / b), math.sqrt(1 / a + 1 / b), a / (a + b)
        upper[arm] = mode[arm] + 6 * sd[arm] + 16 / b
        peak[arm] = math.exp(_stirling_error(a + b) - _stirling_error(a) - _stirling_error(b)) / sd[arm]
        start, end = max(start, upper[arm]), max(end, mode[arm] - 6 * sd[arm] - 16 / a)
    while start > end:
        span = math.inf
        for arm in range(arms):
            span = min(span, max(min(sd[arm], 1.5), start - upper[arm]))
        for arm in range(arms):
            for point in range(POINTS):
                density[arm, point] = 0.0
                offset = start - span * NODES[point] - mode[arm]
                if start - span < upper[arm]:  # relative to the mode, so that large counts keep their digits
                    lift = (successes[arm] + failures[arm]) * math.log1p(rate[arm] * math.expm1(offset))
                    density[arm, point] = span * peak[arm] * math.exp(successes[arm] * offset - lift) / ROOT_TWO_PI
            for point in range(POINTS):
                under = 1.0 - above[arm]
                for other in range(POINTS):
                    under -= PARTIAL_WEIGHTS[point, other] * density[arm, other]
                below[arm, point] = max(under, 1e-30)
        for point in range(POINTS):
            all_below = 1.0
            for arm in range(arms):
                all_below *= below[arm, point]
            for arm in range(arms):
                mass = WEIGHTS[point] * density[arm, point]
                above[arm] += mass
                chances[arm] += mass * all_below / below[arm, point]
        start -= span


def _stirling_error(x: float) -> float:
    if x > 100.0:
        return (1 - 1 / (30 * x * x)) / (12 * x)
    return math.lgamma(x) - (x - 0.5) * math.log(x) + x - math.log(ROOT_TWO_PI)
