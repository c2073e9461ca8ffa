"""Where the formula for power is rough, a quick simulation of the interval that `analyze` prints corrects it."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import nctdtrinc, ndtri

from neyman_cli.core.arrays import Floats
from neyman_cli.core.seeds import generator
from neyman_cli.inference.cells import HajekSums, hajek
from neyman_cli.inference.intervals import interval, student
from neyman_cli.planning.power import Assumptions, Shape, comparisons

RUNS = 4000
FEW_DRAWS = 20  # in an arm
FEW_TAILS = 500  # draws in an arm, for each unit of excess kurtosis
NEGLIGIBLE = 0.01  # costs under a point of power, so the plan keeps to the figure that users can check
STEPS = 20  # on each side of a shape


def widening(assumed: Assumptions, draws: Sequence[int], effect: float, alpha: float, power: float) -> float:
    """The effect that the default interval detects with about this power, over the one that Welch's formula gives."""
    compared = comparisons(assumed, draws, effect)
    weakest = int(compared.error.argmax())
    sizes = np.maximum(compared.n[[0, weakest + 1]].round(), 2).astype(np.int64)
    shapes = [assumed.shape(arm, effect) for arm in (0, weakest + 1)]
    excess = np.array([0.0 if shape is None else shape.chances @ shape.values**4 - 3 for shape in shapes])
    if (sizes >= np.maximum(FEW_DRAWS, FEW_TAILS * excess)).all():
        return 1.0
    sd = assumed.sd_of_draws(effect)[[0, weakest + 1]]
    sd = sd / sd.max()
    sums = [
        _sums(shape or _normal(), scale, n, arm)
        for arm, (shape, scale, n) in enumerate(zip(shapes, sd, sizes, strict=True))
    ]
    found = hajek(HajekSums.unweighted(*np.stack(sums, axis=-1)))
    parts, error = sd**2 / sizes, found.estimate - found.estimate.mean()
    error *= math.sqrt(parts.sum()) / (error.std() or 1.0)  # their mean and spread are known, so need add no noise
    ends = interval(found._replace(estimate=error), alpha)
    needed = np.nan_to_num(-ends.low if effect > 0 else ends.high, nan=np.inf) / math.sqrt(parts.sum())
    power, df = min(max(power, 0.3), 0.95), parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
    ratio = float(np.quantile(needed, power, method="higher") / nctdtrinc(df, 1 - power, student(df, alpha)))
    return min(max(ratio, 0.5), 3.0) if abs(ratio - 1) > NEGLIGIBLE else 1.0


def shape_of(values: Floats, weights: Floats) -> Shape | None:
    """A few points that stand for all the values, and lie densest in the tails."""
    order = np.argsort(values)
    values, shares = values[order] - values[order[len(order) // 2]], weights[order] / weights.sum()
    tails = np.geomspace(max(1 / len(values), 1e-6), 0.5, STEPS)
    step = np.searchsorted(np.concatenate([tails, 1 - tails[-2::-1]]), np.cumsum(shares) - shares / 2)
    chances, totals = np.bincount(step, shares).astype(float), np.bincount(step, shares * values)
    points, chances = totals[chances > 0] / chances[chances > 0], chances[chances > 0]
    points = (points - chances @ points) / (np.ptp(points) or 1.0)
    return Shape(points / math.sqrt(chances @ points**2), chances) if points.any() else None


def _normal() -> Shape:
    shape = shape_of(ndtri((np.arange(1000) + 0.5) / 1000), np.ones(1000))
    assert shape is not None
    return shape


def _sums(shape: Shape, sd: float, n: int, arm: int) -> Floats:
    """The count and the sums of the first four powers, for each run. The time does not grow with `n`."""
    counts = generator(arm, "rehearsal").multinomial(n, shape.chances, RUNS)
    return (sd * shape.values) ** np.arange(5)[:, None] @ counts.T
