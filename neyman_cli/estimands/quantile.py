"""A quantile of the outcome, by inverting the interval for the share of outcomes below it (Woodruff 1952)."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.estimands.estimand import Question, of_each_row, restated
from neyman_cli.inference.estimate import Fit
from neyman_cli.inference.intervals import student

FURTHEST = 40.0  # standard errors; no p-value is told apart from 0 beyond
USUAL = 1.96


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
        return np.where(level <= 0, -np.inf, np.where(level >= 1, np.inf, np.interp(place, self.below, self.values)))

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
        lean = self.error * (1 - 2 * self.level) / (self.level * (1 - self.level)) / 6
        moved = np.abs(critical) + np.sign(critical) * lean * (
            np.minimum(critical**2, 1 / max(2 * lean, -2 * lean, 1e-9) ** 2) - 1
        )
        limit = self.ladder.limit(self.level + np.sign(critical) * np.maximum(moved, 0) * self.error)
        return np.maximum(np.sign(critical) * (limit - self.quantile), 0.0)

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
            short = np.count_nonzero(self._reach(-np.sign(self.estimate) * tried) < np.abs(self.estimate))
            low, high = tried[max(short - 1, 0)], tried[min(short, 100)]
        return np.array([high])


@dataclass(frozen=True)
class Quantile:
    level: float

    name: ClassVar[str] = "quantile"
    linear: ClassVar[bool] = False
    needs_arm_means: ClassVar[bool] = True
    columns: ClassVar[tuple[Floats, ...]] = ()

    @property
    def words(self) -> str:
        return "median" if self.level == 0.5 else f"{100 * self.level:g}% quantile"

    def take(self, rows: Ints | Mask | slice) -> Self:
        return self

    def answer(self, question: Question) -> Fit:
        plain = question.fit(question.values)
        if np.isnan(plain.means).any():
            return replace(plain, pivot=plain.effect)
        shares, (arms,), (weights,) = plain.shares(), *question.contrasts
        rows = [
            np.flatnonzero(question.arm == arm if shares is None else (question.arm == arm) & (shares > 0))
            for arm in arms
        ]
        ladders = [Ladder.of(question.values[each], None if shares is None else shares[each]) for each in rows]
        cuts, seen = np.array([ladder.indicator(self.level) for ladder in ladders]).T
        # Where outcomes tie, the share below the cut is not the level, and its noise is rescaled to the level's.
        rescale = np.sqrt(self.level * (1 - self.level) / (seen * (1 - seen)))
        below = (question.values <= of_each_row(question, cuts[None])) * of_each_row(
            question, np.where(np.isinf(cuts), 0, rescale)[None]
        )
        share = question.fit(below)
        own = [np.average(below[each], weights=None if shares is None else shares[each]) for each in rows]
        levels = np.clip(self.level - (share.means[0] - own), self.level / 2, (1 + self.level) / 2)
        sides = [
            Side(*each).near() for each in zip(ladders, levels, np.sqrt(np.nan_to_num(share.variances[0])), strict=True)
        ]
        errors = np.array([side.reach(np.array([-USUAL, USUAL])).mean() / USUAL for side in sides])
        influence = question.fit(below * of_each_row(question, -errors / np.sqrt(share.variances)))
        found = restated(influence, question, np.array([[side.quantile for side in sides]]))
        found = replace(found, effect=found.effect._replace(df=np.fmax(found.effect.df, share.effect.df)))
        scale = np.nan_to_num(found.effect.std_error[0] / np.linalg.norm(weights * errors), nan=1.0)
        pivot = OrderStatistics(found.effect.estimate, sides, weights, float(scale))
        endless = np.isinf(errors).any() | np.isinf(pivot.ends(student(found.effect.df, 0.05))).any(axis=0)
        return replace(
            found, pivot=pivot, causes=[*found.causes, (endless, f"an arm has too few events beyond its {self.words}")]
        )
