"""Pieces that several rules share."""

import math

# No rule goes nearer to 0 or 1 than this, whatever its parameters.
EDGE = 1e-9


def clip(p: float, margin: float) -> float:
    return min(max(p, margin), 1.0 - margin)


def cube_root_margin(t: int) -> float:
    return 0.5 * t ** (-1.0 / 3.0)


def neyman_split(weight0: float, weight1: float) -> float:
    """The share of arm 1 when shares follow the square roots of the weights; a half if both are 0."""
    root0, root1 = math.sqrt(weight0), math.sqrt(weight1)
    return root1 / (root0 + root1) if root0 + root1 > 0.0 else 0.5


def inverse_drawn(treated: bool, p: float) -> float:
    """1/q, in the form that the simulator's tallies use too, so that the compiler divides once for all."""
    return (1.0 - p if treated else p) * (1.0 / (p * (1.0 - p)))


def variance_gradient(treated: bool, outcome: float, p: float) -> float:
    """An unbiased estimate of the slope of y1^2/p + y0^2/(1-p)."""
    weight = inverse_drawn(treated, p)
    size = (outcome * weight) * (outcome * weight) * weight
    return -size if treated else size
