"""The default interval's guard against what a small sample has not shown.

An arm that has seen too little of its tail borrows variance from the other sides of its contrast, but only while it
is believable that they are alike. The skew of the estimate then says on which side the interval must reach further.
The last axis of every array runs over the sides of a contrast.
"""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.inference.estimate import ROUNDING, Estimate, satterthwaite, undefined_is_nan

BORROWED_FREEDOM = 3.0  # the most that the pooled variance counts for
LEAST_CANCELLED = 0.05
SKEW_FREEDOM = 10.0  # what the sides' common skewness counts for
ROWS_TO_SHOW_SIGN = 6  # fewer rows of a summary may all be positive by chance
ARM_LESS_CONTROL = np.array([-1.0, 1.0])


class Spread(NamedTuple):
    """The sums of the powers of residuals, which are outcomes minus their cell's mean."""

    n: Floats
    freedom: Floats  # n less the number of cells
    squares: Floats
    cubes: Floats
    fourths: Floats

    @classmethod
    def of_powers(cls, n: Floats, d: Floats, dd: Floats, ddd: Floats, dddd: Floats) -> "Spread":
        """From the sums of the first four powers of the outcomes, taken about any centre near them."""
        mean = d / np.maximum(n, 1.0)
        squares = dd - mean * d
        varies = squares > 1e-13 * dd  # what is smaller is rounding error
        cubes = ddd - mean * (3.0 * dd - 2.0 * mean * d)
        fourths = np.maximum(dddd - mean * (4.0 * ddd - mean * (6.0 * dd - 3.0 * mean * d)), 0.0)
        return cls(n, np.maximum(n - 1.0, 0.0), *(np.where(varies, each, 0.0) for each in (squares, cubes, fourths)))

    def about(self, gap: Floats) -> "Spread":
        """The sums about a point that lies `gap` below the mean."""
        n, _, squares, cubes, fourths = self
        gaps = n * gap * gap
        return Spread(
            n,
            n,
            squares + gaps,
            cubes + gap * (3 * squares + gaps),
            fourths + gap * (4 * cubes + gap * (6 * squares + gaps)),
        )

    @property
    def variance(self) -> Floats:
        return self.squares / np.maximum(self.freedom, 1.0)

    @property
    def pooled(self) -> Floats:
        return over_sides(self.squares) / np.maximum(over_sides(self.freedom), 1.0)

    @property
    def freedom_worth(self) -> Floats:
        """What one degree of freedom is worth in measuring a variance: 1 for normal outcomes, less for heavy tails.

        An arm that has not met its tail looks light, so the sides' kurtosis is pooled. But unequal spreads alone
        raise the pooled one, so it counts only as far as the arms' own shapes bear it out.
        """
        squares, varies = over_sides(self.squares), self.squares > 0
        own = np.where(varies, self.fourths / self.squares / self.squares * self.n, 0.0)
        usual = np.maximum(own, over_sides(own * self.n) / over_sides(varies * self.n))
        return 2 / (
            np.fmax(3.0, np.minimum(over_sides(self.fourths) / squares / squares * over_sides(self.n), usual)) - 1
        )


class Sides(NamedTuple):
    """The mean of each side of a contrast, as a weighted sum of draws."""

    mean: Floats
    variance: Floats  # of the mean, as the design measures it
    df: Floats  # of that variance
    second: Floats  # the sum of the squares of the weights
    third: Floats  # and of their cubes
    spread: Spread

    def take(self, chosen: Ints) -> "Sides":
        spread = Spread._make(each[chosen] for each in self.spread)
        return Sides._make([*(each[chosen] for each in self[:-1]), spread])


@undefined_is_nan
def guarded(sides: Sides, weights: Floats, draws: Floats | float | None = None) -> tuple[Estimate, Floats]:
    """The contrast, and the guarded variance of each side's mean.

    With the trial's number of `draws`, the interval is for the effect on those alone, by Neyman's (1923) bound.
    """
    freedom = sides.spread.freedom * sides.spread.freedom_worth
    own, (safe, skewness) = sides.spread.variance, _borrowed(sides.spread, freedom)
    squared = weights**2
    scale = over_sides(squared * sides.variance) / over_sides(squared * own * sides.second)
    variances = sides.variance + (safe - own) * sides.second * np.where(np.isfinite(scale), scale, 1.0)
    variance, modelled = (squared * variances).sum(axis=-1), (squared * safe * sides.second).sum(axis=-1)
    sd = np.sqrt(safe)
    thirds = squared * weights * skewness * safe * sd * sides.third
    skew = thirds.sum(axis=-1) / modelled / np.sqrt(modelled)
    if draws is not None:
        reach = np.abs(weights) * sd
        variance = variance * (1 - np.maximum(2 * reach.max(axis=-1) - reach.sum(axis=-1), 0) ** 2 / draws / modelled)
    # Where the sides' skews cancel, the interval leans neither way, and heavy tails must cost degrees of freedom.
    size = over_sides(np.abs(thirds)) + ROUNDING * (modelled * np.sqrt(modelled))[..., None]
    cancelled = np.nan_to_num(1 - np.abs(over_sides(thirds)) / size)
    most_df = freedom / np.clip(3 * cancelled, LEAST_CANCELLED, 1.0) + 1
    df = satterthwaite(squared * variances, np.minimum(sides.df, most_df))
    return Estimate((weights * sides.mean).sum(axis=-1), np.sqrt(variance), df, np.nan_to_num(skew)), variances


def _borrowed(spread: Spread, freedom: Floats) -> tuple[Floats, Floats]:
    """Each side's variance and skewness, moved towards the others' by as much as they are unreliable."""
    own, pooled, varies = spread.variance, spread.pooled, spread.squares > 0
    others = 1 - spread.n / over_sides(spread.n)
    weight = BORROWED_FREEDOM * np.exp(-((1 - np.fmin(1.0, own / pooled)) ** 2) * freedom / (4 * others))
    variance = np.fmax(own, (freedom * own + weight * pooled) / (freedom + weight))
    variance = np.where(
        varies, np.minimum(variance, own * _upper_bound(spread.squares / spread.fourths * spread.squares)), variance
    )
    skewness = np.where(varies, spread.cubes / spread.squares * np.sqrt(spread.n / spread.squares), 0.0)
    common = over_sides(spread.n * skewness) / over_sides(spread.n * varies)
    skewness = (freedom * skewness + SKEW_FREEDOM * common) / (freedom + SKEW_FREEDOM)
    # A side that has met none of the others' events is given one, which makes its reach about the rule of three.
    one_event = over_sides(spread.fourths) / over_sides(spread.squares) / spread.n
    variance = np.where(varies, variance, np.fmax(variance, one_event))
    return variance, np.where(varies, skewness, np.sign(common) * np.sqrt(spread.n))


def _upper_bound(events: Floats) -> Floats:
    """What a variance can be at 90%, over its estimate, if it rests on so many like outcomes (Wilson and Hilferty)."""
    root = 1 - 1 / (9 * events) - 1.28 / np.sqrt(9 * events)
    return 1 / (root * root * root)


def over_sides(values: Floats) -> Floats:
    return (values @ np.ones(values.shape[-1]))[..., None]  # much quicker than a sum over a short last axis


@undefined_is_nan
def planned(n: Floats, variance: Floats, skewness: Floats, kurtosis: Floats) -> Estimate:
    """The second arm minus the first, with no effect, where each arm's sample shows exactly these moments."""
    n, variance = np.broadcast_arrays(np.asarray(n, float), variance)
    moment = variance * (n - 1) / n
    spread = Spread(n, n - 1, n * moment, n * skewness * moment**1.5, n * kurtosis * moment**2)
    return guarded(Sides(0 * n, variance / n, n - 1, 1 / n, 1 / n**2, spread), ARM_LESS_CONTROL)[0]


def shape_of(n: Floats, mean: Floats, squares: Floats, binary: bool) -> tuple[Floats, Floats]:
    """The sums of cubes and fourth powers that a summary hides: exact for 0/1 outcomes, and else a guess.

    An outcome that is never negative, and whose sd is well above its mean, must be skewed. It is given about the shape
    of rare purchases with exponential amounts, as far as a row's size allows. Others are taken as normal.
    """
    if binary:
        return squares * (1 - 2 * mean), squares * (1 - 3 * mean * (1 - mean))
    variance = squares / np.maximum(n, 1)
    if not _never_negative(n, mean, variance):
        return 0 * squares, 3 * squares * variance
    lean = np.divide(1.5 * variance, mean, out=np.full(len(n), np.inf), where=mean > 0) - 1.5 * mean
    lean = np.clip(lean, 0, np.sqrt(variance / np.maximum(n - 1, 1)) * np.maximum(n - 2, 0))
    return squares * lean, squares * np.minimum(3 * variance + 4 / 3 * lean**2, np.maximum(squares, 3 * variance))


def _never_negative(n: Floats, mean: Floats, variance: Floats) -> bool:
    """Such an outcome's mean is at least its standard error. Half of that will do here, since files round."""
    rounded_away = (mean == 0) & (4 * variance <= variance.max(initial=0))
    return len(n) >= ROWS_TO_SHOW_SIGN and bool(np.all(rounded_away | (2 * mean * np.sqrt(n) >= np.sqrt(variance))))
