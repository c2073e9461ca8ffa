"""What a plan assumes about the outcomes: their spread in each arm, given the effect."""

import math
from typing import NamedTuple


class Arms(NamedTuple):
    """Spreads that do not depend on the effect. Each pair holds the control first."""

    sd: tuple[float, float]
    kurtosis: tuple[float, float] = (3.0, 3.0)
    direction: float = 1.0  # the sign of an effect that is solved for

    @property
    def room(self) -> float:
        """The size of the largest possible effect."""
        return math.inf

    def under(self, effect: float) -> "Arms":
        return self


class Rates(NamedTuple):
    """Outcomes of 0 or 1. The treated rate is the control's plus the effect, and its spread moves with it."""

    control: float
    direction: float = 1.0

    @property
    def room(self) -> float:
        return 1.0 - self.control if self.direction > 0 else self.control

    def under(self, effect: float) -> Arms:
        # A rate of exactly 0 or 1 has no spread, and so no kurtosis.
        v0, v1 = (max(rate * (1.0 - rate), 1e-15) for rate in (self.control, self.control + effect))
        return Arms((math.sqrt(v0), math.sqrt(v1)), (1.0 / v0 - 3.0, 1.0 / v1 - 3.0), self.direction)


Spreads = Arms | Rates
