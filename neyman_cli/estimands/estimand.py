"""What every estimand declares.

An estimand is a smooth function of means. It asks for the contrasts of a few columns, among them its influence
values, and never learns how the arms were drawn. So each estimand works under each design.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.inference.estimate import ROUNDING, Contrasts, Fit


class Inquiry(NamedTuple):
    values: Floats
    arm: Ints
    contrasts: Contrasts
    fit: Callable[[Floats], Fit]  # those contrasts of any column's means, by the estimator in use

    @property
    def rounding(self) -> float:
        """A standard error of the outcome's mean that is below this is rounding error."""
        return float(ROUNDING * np.ptp(self.values) / np.sqrt(len(self.values)))


class Estimand(Protocol):
    name: ClassVar[str]
    linear: ClassVar[bool]  # a plain mean: it needs no rows, and takes all contrasts at once, not one at a time
    needs_arm_means: ClassVar[bool]  # and not only the differences between them

    @property
    def words(self) -> str: ...

    @property
    def columns(self) -> tuple[Floats, ...]:
        """Those that it reads beside the outcome. A blank in any of them leaves the row out."""

    def take(self, rows: Ints | Mask | slice) -> Self: ...

    def answer(self, inquiry: Inquiry) -> Fit: ...


def of_each_row(inquiry: Inquiry, of_sides: Floats) -> Floats:
    """Each row's entry among those of one contrast's sides; 0 in other arms, and where a side has none."""
    arms = inquiry.contrasts.arms
    of_arms = np.zeros(max(arms.max(), inquiry.arm.max()) + 1)
    of_arms[arms] = np.where(np.isfinite(of_sides), of_sides, 0.0)
    return of_arms[inquiry.arm]


def restated(influence: Fit, inquiry: Inquiry, of_sides: Floats, estimate: Floats | None = None) -> Fit:
    """The fit of the influence values, about the estimate itself. Their scores are kept, and the rows let go."""
    found = (of_sides * inquiry.contrasts.weights).sum(axis=1) if estimate is None else estimate
    scores = influence.scores()
    return replace(
        influence,
        effect=influence.effect._replace(estimate=found),
        textbook=influence.textbook and influence.textbook._replace(estimate=found),
        means=of_sides,
        scores=lambda: scores,
    )
