"""A quantile of the outcome, by inverting the interval for the share of outcomes below it (Woodruff 1952)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.core.outcomes import Outcome
from neyman_cli.estimands.estimand import Inquiry, of_each_row, restated
from neyman_cli.inference.estimate import Fit
from neyman_cli.inference.intervals import student

FURTHEST = 40.0  # standard errors; no p-value is told apart from 0 beyond
USUAL = 1.96
FEW_DRAWS = 2.8  # up to here, a critical value may be that of a 95% interval with few degrees of freedom


class Ladder(NamedTuple):
    """One arm's outcomes in order, with the share of its weight below the middle of each."""

    values: Floats
    below: Floats
    step: float  # one usual row's share

    @classmethod
    def of(cls, values: Floats, shares: Floats | None) -> "Ladder":
        if shares is None:
            return cls(np.sort(values), (np.arange(len(values)) + 0.5) / len(values), 1 / len(values))
        order = np.argsort(values)
        shares = shares[order] / shares.sum()
        return cls(values[order], shares.cumsum() - shares / 2, 1 / len(values))

    def quantile(self, level: float) -> float:
        """Without weights, the default of NumPy and R."""
        return float(np.interp(self.step / 2 + level * (1 - self.step), self.below, self.values))

    def limit(self, level: Floats) -> Floats:
        """For an interval: the k-th of n outcomes has on average k/(n + 1) of the population below it."""
        place = level * (1 + self.step) - self.step / 2
        return np.interp(place, self.below, self.values)

    def indicator(self, level: float) -> tuple[float, float]:
        """The value near the quantile that splits the outcomes most nearly at `level`, and the share up to it."""
        above = np.searchsorted(self.values, self.quantile(level), "right")
        cuts = [
            cut for cut in (above, np.searchsorted(self.values, self.values[above - 1])) if 0 < cut < len(self.values)
        ]
        shares = {self.values[cut - 1]: (self.below[cut - 1] + self.below[cut]) / 2 for cut in cuts}
        return min(shares.items(), key=lambda each: abs(each[1] - level), default=(np.inf, level))


class Side(NamedTuple):
    ladder: Ladder
    level: float  # at which this arm's own outcomes show the quantile, once covariates are allowed for
    error: float  # of that level

    @property
    def quantile(self) -> float:
        return self.ladder.quantile(self.level)

    def reach(self, critical: Floats) -> Floats:
        """From the quantile to its limit, below it for a negative critical value. A share near 0 or 1 is skewed."""
        side, skew = np.sign(critical), self.error * (1 - 2 * self.level) / (self.level * (1 - self.level))
        bent = np.minimum(
            np.abs(critical), 3 / max(abs(skew), 1e-9)
        )  # further out, Cornish and Fisher's term turns back
        moved = np.maximum(np.abs(critical) + side * skew * (bent**2 - 1) / 6, 0.0)
        level = self.level + side * moved * self.error
        # Even the most extreme outcome is no limit if, among the units that the arm is worth, none need lie beyond.
        # With clusters that number is itself rough, and gets the benefit of the doubt.
        worth = min(2 * self.level * (1 - self.level) / self.error**2, 1 / self.ladder.step)
        none_beyond = np.where(side > 0, self.level, 1 - self.level) ** worth
        endless = (none_beyond > 0.025 ** np.maximum(1.0, (critical / FEW_DRAWS) ** 2)) & (np.abs(level - 0.5) >= 0.5)
        return np.where(endless, np.inf, np.maximum(side * (self.ladder.limit(level) - self.quantile), 0.0))

    def near(self) -> "Side":
        """Without the outcomes that no interval reaches."""
        values, below, step = self.ladder
        start, stop = np.searchsorted(below, self.level + np.array([-1.5, 1.5]) * FURTHEST * self.error)
        kept = slice(max(start - 2, 0), stop + 2)
        return self._replace(ladder=Ladder(values[kept].copy(), below[kept].copy(), step))


class OrderStatistics(NamedTuple):
    """The sides' own intervals, added in squares (Zou and Donner 2008)."""

    estimate: Floats
    sides: list[Side]
    weights: Floats
    scale: float  # for what ties the sides together

    def _reach(self, critical: Floats) -> Floats:
        parts = (
            weight * side.reach(np.sign(weight) * self.scale * critical)
            for side, weight in zip(self.sides, self.weights, strict=True)
        )
        return np.sqrt(sum(part**2 for part in parts))

    def ends(self, critical: Floats) -> tuple[Floats, Floats]:
        return self.estimate - self._reach(-critical), self.estimate + self._reach(critical)

    def distance(self) -> Floats:
        low, high = 0.0, FURTHEST
        for _ in range(4):
            tried = np.linspace(low, high, 101)
            short = int(np.count_nonzero(self._reach(-np.sign(self.estimate) * tried) < np.abs(self.estimate)))
            low, high = tried[max(short - 1, 0)], tried[min(short, 100)]
        return np.array([high])


@dataclass(frozen=True)
class Quantile:
    level: float

    name: ClassVar[str] = "quantile"
    linear: ClassVar[bool] = False
    needs_arm_means: ClassVar[bool] = True
    columns: ClassVar[tuple[Floats, ...]] = ()
    key: ClassVar[str] = "quantile"

    @classmethod
    def of(cls, setting: float, numbers: Mapping[str, Floats]) -> Self:
        return cls(setting)

    def definition(self, asked: Outcome) -> str:
        return f"the {self.words} of {asked.column}"

    def pooled(self, values: Floats, weights: Floats) -> Floats:
        return 1.0 * (values > Ladder.of(values, weights).quantile(self.level))

    @property
    def words(self) -> str:
        return "median" if self.level == 0.5 else f"{100 * self.level:g}% quantile"

    def take(self, rows: Ints | Mask | slice) -> Self:
        return self

    def answer(self, inquiry: Inquiry) -> Fit:
        plain = inquiry.fit(inquiry.values)
        if np.isnan(plain.means).any():
            return replace(plain, pivot=plain.effect)
        (weights,), (sides, below, share) = inquiry.contrasts.weights, self._sides(inquiry, plain.shares())
        errors = np.array([side.reach(np.array([-USUAL, USUAL])).mean() / USUAL for side in sides])
        influence = inquiry.fit(below * of_each_row(inquiry, -errors / np.sqrt(share.variances)))
        found = restated(influence, inquiry, np.array([[side.quantile for side in sides]]))
        df = np.nan_to_num(np.fmax(found.effect.df, share.effect.df), nan=plain.units[0] - len(sides))
        scale = np.nan_to_num(found.effect.std_error[0] / np.linalg.norm(weights * errors), nan=1.0)
        pivot = OrderStatistics(found.effect.estimate, sides, weights, float(scale) or 1.0)
        endless = np.isinf(errors).any() | np.isinf(pivot.ends(student(df, 0.05))).any(axis=0)
        causes = [*found.causes, (endless, f"an arm has too few events beyond its {self.words}")]
        return replace(found, effect=found.effect._replace(df=df), textbook=None, pivot=pivot, causes=causes)

    def _sides(self, inquiry: Inquiry, shares: Floats | None) -> tuple[list[Side], Floats, Fit]:
        """Also the column that marks the rows below their arm's quantile, and its fit."""
        used, level = True if shares is None else shares > 0, self.level
        rows = [np.flatnonzero((inquiry.arm == arm) & used) for arm in inquiry.contrasts.arms[0]]
        weights = [None if shares is None else shares[each] for each in rows]
        ladders = [Ladder.of(inquiry.values[each], weight) for each, weight in zip(rows, weights, strict=True)]
        cuts, seen = np.array([[ladder.indicator(level)] for ladder in ladders]).T
        # Where outcomes tie, the share below the cut is not the level, and its noise is rescaled to the level's.
        rescale = np.sqrt(level * (1 - level) / (seen * (1 - seen))) * np.isfinite(cuts)
        below = (inquiry.values <= of_each_row(inquiry, cuts)) * of_each_row(inquiry, rescale)
        share = inquiry.fit(below)
        unadjusted = [np.average(below[each], weights=weight) for each, weight in zip(rows, weights, strict=True)]
        levels = np.clip(level - (share.means[0] - unadjusted), level / 2, (1 + level) / 2)
        constant = [level * (1 - level) / len(each) for each in rows]
        errors = np.sqrt(np.where(np.isinf(cuts), constant, np.nan_to_num(share.variances)))[0]
        return [Side(*each).near() for each in zip(ladders, levels, errors, strict=True)], below, share
