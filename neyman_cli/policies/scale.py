"""Working units: outcomes near 0 with a spread near 1, where higher is better."""

from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError
from neyman_cli.policies.problem import Beliefs

MAX_RATIO = 1e25  # between the figures of one set of beliefs


class Scale(NamedTuple):
    origin: float
    unit: float  # negative where lower outcomes are better

    @classmethod
    def of(cls, values: Floats, spread: float, minimize: bool, binary: bool = False) -> "Scale":
        """A scale that suits the values and a spread beside them. Outcomes that are 0 or 1 stay so."""
        sign = -1.0 if minimize else 1.0
        if binary or not len(values):
            return cls(float(minimize), sign)
        origin = float(values[0])
        return cls(origin, sign * (spread or max(float(values.max()) - origin, origin - float(values.min())) or 1.0))

    def to_work(self, outcomes: Any) -> Any:
        return (outcomes - self.origin) / self.unit

    def from_work(self, values: Any) -> Any:
        return self.origin + self.unit * values

    def beliefs(self, mean: Floats, sd: Floats, noise_sd: Floats) -> Beliefs:
        """One row of beliefs, in working units."""
        with np.errstate(over="ignore"):
            mean, sd, noise_sd = self.to_work(mean), sd / abs(self.unit), noise_sd / abs(self.unit)
        if not max(np.abs(mean).max(), sd.max(), noise_sd.max()) <= MAX_RATIO or noise_sd.min() < 1 / MAX_RATIO:
            raise NeymanError(
                f"The beliefs differ in size by more than {MAX_RATIO:g} times. Give them all in one unit."
            )
        return Beliefs(mean[None], sd[None] ** 2, noise_sd[None] ** 2)
