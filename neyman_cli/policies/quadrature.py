"""The expected sum of the k largest of independent normals, and its derivatives, as one integral over a level x.

With N(x) the number of arms above x, the sum is k lo + the integral from lo of E min(k, N(x)), where lo is a level
that k arms are sure to pass. For k = 1 the integrand is 1 - F(x). These functions are compiled; see `kernels`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from neyman_cli.core.arrays import Floats, Ints

REACH = 6.0  # in sds; beyond it an arm is taken to be surely above or below
POINTS = 8
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(POINTS)
NODES, WEIGHTS = (_ROOTS + 1) / 2, _WEIGHTS / 2

# The normal distribution function as cubic pieces: good to 1e-10, and ten times faster than erfc and exp.
EDGE, PIECES_PER_SD = 6.5, 64
_Z = np.linspace(-EDGE, EDGE, round(2 * EDGE * PIECES_PER_SD) + 1)
_DENSITY = np.exp(-(_Z**2) / 2) / math.sqrt(2 * math.pi)
CUBICS = np.column_stack(
    [[math.erfc(-z / math.sqrt(2)) / 2 for z in _Z], _DENSITY, -_Z * _DENSITY / 2, (_Z**2 - 1) * _DENSITY / 6]
)
CUBICS[0], CUBICS[-1] = (0, 0, 0, 0), (1, 0, 0, 0)


class Integral(NamedTuple):
    """The derivatives that `expected_top` leaves behind, and the room that it works in."""

    by_mean: Floats  # the probability of being among the k largest
    by_sd: Floats
    alive: Ints  # the arms that can still be above x
    below: Floats  # arms x points: each arm's distribution function
    density: Floats
    counts: Floats  # arms + 1 x k x points: the chance that exactly j of the earlier arms are above x
    worth: Floats  # k + 1 x points: the adjoint of `counts`

    @classmethod
    def empty(cls, arms: int, k: int) -> "Integral":
        shapes = (arms, POINTS), (arms, POINTS), (arms + 1, k, POINTS), (k + 1, POINTS)
        return cls(np.zeros(arms), np.zeros(arms), np.zeros(arms, np.uint32), *map(np.zeros, shapes))


def expected_top(mean: Floats, sd: Floats, width: float, integral: Integral) -> float:
    """Panels are `width` times the smallest sd that matters at their start. An sd of 0 gets no derivatives."""
    by_mean, by_sd, alive, below, density, counts, worth = integral
    k, living = counts.shape[1], len(mean)
    for arm in range(living):
        by_mean[arm], by_sd[arm], alive[arm] = 0.0, 0.0, arm
    start = _sure_level(mean, sd, worth)
    total = k * start
    while True:
        end, kept = math.inf, 0
        for place in range(living):
            arm = alive[place]
            if mean[arm] + REACH * sd[arm] > start:
                alive[kept] = arm
                kept += 1
                end = min(end, max(start + width * sd[arm], mean[arm] - REACH * sd[arm]))
        living = kept
        if not living:
            return total
        span = max(end - start, 1e-15 * abs(start))

        for point in range(POINTS):
            counts[0, 0, point] = 1.0
        for place in range(living):
            arm = alive[place]
            inverse = 1.0 / max(sd[arm], 1e-200)
            first, stretch = (start - mean[arm]) * inverse, span * inverse
            for point in range(POINTS):
                z = min(max(first + stretch * NODES[point], -EDGE), EDGE)
                piece = np.uint32(z * PIECES_PER_SD + (EDGE * PIECES_PER_SD + 0.5))
                step = z + EDGE - piece / PIECES_PER_SD
                linear, square, cube = CUBICS[piece, 1], CUBICS[piece, 2] * step, CUBICS[piece, 3] * step * step
                under = CUBICS[piece, 0] + step * (linear + square + cube)
                below[place, point] = under
                density[place, point] = linear + 2.0 * square + 3.0 * cube
                counts[place + 1, 0, point] = counts[place, 0, point] * under
            for j in range(1, k):
                for point in range(POINTS):
                    fewer = counts[place, j - 1, point]
                    counts[place + 1, j, point] = fewer + (counts[place, j, point] - fewer) * below[place, point]

        total += k * span
        for j in range(k):
            for point in range(POINTS):
                worth[j, point] = span * WEIGHTS[point]
                total -= (k - j) * worth[j, point] * counts[living, j, point]

        # Going back, worth[j] is the weight times the chance that under k - j of the later arms are above x.
        for back in range(living):
            place = np.uint32(living - 1 - back)  # type: ignore[assignment]  # unsigned skips the test for a negative index
            arm = alive[place]
            mass, moment = 0.0, 0.0
            for j in range(k):
                for point in range(POINTS):
                    here, further = worth[j, point], worth[j + 1, point]
                    part = counts[place, j, point] * here * density[place, point]
                    mass += part
                    moment += part * NODES[point]
                    worth[j, point] = further + (here - further) * below[place, point]
            inverse = 1.0 / max(sd[arm], 1e-200)
            by_mean[arm] += mass * inverse
            by_sd[arm] += ((start - mean[arm]) * mass + span * moment) * inverse * inverse
        start += span


def _sure_level(mean: Floats, sd: Floats, room: Floats) -> float:
    """The k-th largest of the arms' lowest reaches, by insertion into the first k rows of `room`."""
    last = len(room) - 2
    for rank in range(last + 1):
        room[rank, 0] = -math.inf
    for arm in range(len(mean)):
        level = mean[arm] - REACH * sd[arm]
        if level > room[last, 0]:
            rank = last
            while rank and room[rank - 1, 0] < level:
                room[rank, 0] = room[rank - 1, 0]
                rank -= 1
            room[rank, 0] = level
    return room[last, 0]


ROOT_TWO_PI = math.sqrt(2 * math.pi)

# Row i integrates the polynomial through the nodes' values, from the panel's start to node i.
_BASIS = np.linalg.inv(legendre.legvander(2 * NODES - 1, POINTS - 1))
PARTIAL_WEIGHTS = np.ascontiguousarray(legendre.legval(2 * NODES - 1, legendre.legint(_BASIS, lbnd=-1)).T / 2)


def beta_chances(successes: Floats, failures: Floats, chances: Floats) -> None:
    """Add each arm's probability of the highest rate, under Beta beliefs, to `chances`.

    On the log-odds scale a Beta density is smooth and has no ends. Panels run from the top down, and each arm's
    distribution function is the running integral of its own density.
    """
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
