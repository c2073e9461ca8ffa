"""The ratio of two columns' means, such as orders per session, by the delta method."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.core.outcomes import Outcome
from neyman_cli.estimands.estimand import Inquiry, of_each_row, restated
from neyman_cli.inference.estimate import Fit

CLEAR_OF_ZERO = 2.0  # standard errors; nearer than this, the ratio could be anything


@dataclass(frozen=True, eq=False)
class Ratio:
    per: Floats

    name: ClassVar[str] = "ratio"
    linear: ClassVar[bool] = False
    needs_arm_means: ClassVar[bool] = True
    words: ClassVar[str] = "ratio of two means"
    key: ClassVar[str] = "per"

    @classmethod
    def of(cls, setting: str, numbers: Mapping[str, Floats]) -> Self:
        return cls(numbers[setting])

    def definition(self, asked: Outcome) -> str:
        return f"total {asked.column} over total {asked.per}"

    def pooled(self, values: Floats, weights: Floats) -> Floats:
        total = weights @ self.per
        return values - self.per * (weights @ values / total if total else np.nan)

    @property
    def columns(self) -> tuple[Floats, ...]:
        return (self.per,)

    def take(self, rows: Ints | Mask | slice) -> Self:
        return replace(self, per=self.per[rows])

    def answer(self, inquiry: Inquiry) -> Fit:
        above, below = inquiry.fit(inquiry.values), inquiry.fit(self.per)
        ratios = np.where(below.means != 0, above.means / below.means, np.nan)
        influence = (inquiry.values - of_each_row(inquiry, ratios) * self.per) * of_each_row(inquiry, 1 / below.means)
        found = restated(inquiry.fit(influence), inquiry, ratios)
        doubt = CLEAR_OF_ZERO * np.sqrt(below.variances) if self.per.min() < 0 else 0.0  # counts cannot cancel out
        causes = [
            ((np.abs(below.means) - doubt).min(axis=1) <= 0, "the mean of an arm's denominator is 0, or could be"),
            (
                found.effect.std_error * np.abs(below.means).max() < inquiry.rounding,
                "the ratio shows no variance to measure",
            ),
        ]
        return replace(found, causes=[*found.causes, *causes])
