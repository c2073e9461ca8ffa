"""The outcome's mean."""

from dataclasses import dataclass
from typing import ClassVar, Self

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.estimands.estimand import Inquiry
from neyman_cli.inference.estimate import Fit


@dataclass(frozen=True)
class Mean:
    name: ClassVar[str] = "mean"
    linear: ClassVar[bool] = True
    needs_arm_means: ClassVar[bool] = False
    words: ClassVar[str] = "mean"
    columns: ClassVar[tuple[Floats, ...]] = ()

    def take(self, rows: Ints | Mask | slice) -> Self:
        return self

    def answer(self, inquiry: Inquiry) -> Fit:
        return inquiry.fit(inquiry.values)
