"""Lists of outcomes to resample. Cutting them into strata lets a large cell be drawn without its units."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints

OCTAVES = 12  # strata on each side of the median, each half as far from it as the last
QUANTILES = 2**15  # that stand for a continuous distribution


class Pools(NamedTuple):
    values: Floats  # all the pools end to end, each around its own mean
    starts: Ints
    strata: Floats  # pools x strata x (chance given none of the earlier ones, mean, 2nd to 4th central moments)

    @classmethod
    def of(cls, samples: Sequence[Floats]) -> "Pools":
        centred = [np.sort(sample) - sample.mean() for sample in samples]
        strata = np.zeros((len(samples), 2 * OCTAVES + 1, 5))
        for table, values in zip(strata, centred, strict=True):
            _fill_strata(table, values)
        return cls(np.concatenate(centred), np.cumsum([0, *map(len, centred)]), strata)


def standard_pool(shape: str) -> Pools:
    """Evenly spaced quantiles of the "gumbel" or "normal" distribution, with mean 0 and variance 1."""
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
    values = (
        -np.log(-np.log(levels)) if shape == "gumbel" else np.array(list(map(NormalDist().inv_cdf, levels.tolist())))
    )
    return Pools.of([values / values.std()])


def given_none_before(shares: Floats) -> Floats:
    """Each share over itself and those after it. The last one above 0 becomes exactly 1."""
    return shares / np.maximum(np.cumsum(shares[..., ::-1], axis=-1)[..., ::-1], 1e-300)


def _fill_strata(table: Floats, values: Floats) -> None:
    """Rare large outcomes get strata of their own, and so does the median, which is often a heap of zeros."""
    median, halves = values[len(values) // 2], 0.5 ** np.arange(1, OCTAVES)
    lower, upper = median - (median - values[0]) * halves, median + (values[-1] - median) * halves[::-1]
    ends = np.searchsorted(values, [*lower, median]), np.searchsorted(values, [median, *upper], side="right")
    starts = np.unique(np.concatenate([[0], *ends, [len(values)]]))
    counts = np.diff(starts)
    means = np.add.reduceat(values, starts[:-1]) / counts
    gaps = values - np.repeat(means, counts)
    squares = gaps * gaps
    moments = [np.add.reduceat(power, starts[:-1]) / counts for power in (squares, squares * gaps, squares * squares)]
    table[: len(counts)] = np.column_stack([given_none_before(counts.astype(float)), means, *moments])
