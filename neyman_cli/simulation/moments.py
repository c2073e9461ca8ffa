"""Means over runs with their Monte Carlo errors, gathered chunk by chunk in constant memory."""

from typing import NamedTuple

import numpy as np

from neyman_cli.arrays import Floats


class Moments(NamedTuple):
    count: Floats
    mean: Floats  # 0 where the count is
    squares: Floats  # around the mean

    @classmethod
    def of(cls, values: Floats) -> "Moments":
        """Runs lie along the last axis. A NaN is a run that has no such figure."""
        present = ~np.isnan(values)
        count = present.sum(axis=-1).astype(float)
        mean = values.sum(axis=-1, where=present) / np.maximum(count, 1)
        return cls(count, mean, np.square(values - mean[..., None]).sum(axis=-1, where=present))

    def merge(self, other: "Moments") -> "Moments":
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / np.maximum(count, 1)
        return Moments(count, self.mean + share * gap, self.squares + other.squares + self.count * share * gap**2)

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.squares / np.maximum(self.count - 1, 1))

    @property
    def error(self) -> Floats:
        """The standard error of the mean."""
        return self.sd / np.sqrt(np.maximum(self.count, 1))
