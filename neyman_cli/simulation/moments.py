"""Means over runs with their Monte Carlo errors, gathered chunk by chunk in constant memory."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats


class Moments(NamedTuple):
    runs: Floats
    mean: Floats  # 0 where there are no runs
    squares: Floats  # around the mean

    @classmethod
    def of(cls, values: Floats) -> "Moments":
        """Runs lie along the last axis. A NaN is a run that has no such figure."""
        mean = values.mean(axis=-1)
        if not np.isnan(mean).any():
            gaps = values - mean[..., None]
            return cls(np.full(mean.shape, float(values.shape[-1])), mean, np.einsum("...i,...i", gaps, gaps))
        present = ~np.isnan(values)
        runs = present.sum(axis=-1).astype(float)
        mean = values.sum(axis=-1, where=present) / np.maximum(runs, 1)
        return cls(runs, mean, np.square(values - mean[..., None]).sum(axis=-1, where=present))

    def merge(self, other: "Moments") -> "Moments":
        runs, gap = self.runs + other.runs, other.mean - self.mean
        share = other.runs / np.maximum(runs, 1)
        return Moments(runs, self.mean + share * gap, self.squares + other.squares + self.runs * share * gap**2)

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.squares / np.maximum(self.runs - 1, 1))

    @property
    def error(self) -> Floats:
        """The standard error of the mean."""
        return self.sd / np.sqrt(np.maximum(self.runs, 1))
