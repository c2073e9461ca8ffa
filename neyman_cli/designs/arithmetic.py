"""Pieces that several rules share."""

import math
from collections.abc import Sequence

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


def neyman_shares(sds: Sequence[float], costs: Sequence[float] | None = None) -> list[float]:
    """The shares, control first, that make the summed variance of the contrasts with the control least for the cost."""
    weights = [sd / math.sqrt(cost) for sd, cost in zip(sds, costs or [1.0] * len(sds), strict=True)]
    weights = weights if any(weights) else [1.0] * len(sds)
    weights[0] *= math.sqrt(len(sds) - 1)
    return [weight / math.fsum(weights) for weight in weights]


def whole_parts(shares: Sequence[float], most: int) -> list[int] | None:
    """The smallest whole numbers in the shares' proportions, if they sum to at most `most`."""
    for size in range(1, most + 1):
        if all(abs(share * size - round(share * size)) < 1e-9 for share in shares):
            return [round(share * size) for share in shares]
    return None
