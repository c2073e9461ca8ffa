"""The truth that policies never see: the arms' means, and how outcomes scatter around them. All in working units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.streams import child_key
from neyman_cli.policies.beliefs import Cells
from neyman_cli.policies.ranking import Mixture
from neyman_cli.simulation.best_arm.draws import normal

OCTAVES = 12  # strata on each side of the mean, which start at 1, 2, 4... sds from it
QUANTILES = 2**15  # that stand for a continuous distribution


class Pools(NamedTuple):
    """Lists of outcomes to resample. Cutting them into strata lets a large cell be drawn without its units."""

    values: Floats  # all the pools end to end, each around its own mean
    starts: Ints
    strata: Floats  # pools x strata x (chance given none of the earlier ones, mean, 2nd to 4th central moments)

    @classmethod
    def of(cls, samples: Sequence[Floats]) -> "Pools":
        centred = [np.sort(sample) - sample.mean() for sample in samples]
        tables = list(map(_strata, centred))
        strata = np.zeros((len(samples), max(map(len, tables)), 5))
        for room, table in zip(strata, tables, strict=True):
            room[: len(table)] = table
        return cls(np.concatenate(centred), np.cumsum([0, *map(len, centred)]), strata)


@cache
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


def _strata(values: Floats) -> Floats:
    """Rare large outcomes get strata of their own. The values are sorted."""
    reach = values.std() * 2.0 ** np.arange(OCTAVES)
    starts = np.unique([0, *np.searchsorted(values, [*-reach, *reach]), len(values)])
    counts = np.diff(starts)
    means = np.add.reduceat(values, starts[:-1]) / counts
    gaps = values - np.repeat(means, counts)
    squares = gaps * gaps
    moments = [np.add.reduceat(power, starts[:-1]) / counts for power in (squares, squares * gaps, squares * squares)]
    return np.column_stack([given_none_before(counts.astype(float)), means, *moments])


COUNTS, OUTCOMES, TIES = range(3)  # a run's streams


class Means(NamedTuple):
    """Each run's true means: `offset` + `factor` x a draw from a method of NumPy's generator, if one is named."""

    offset: Floats
    factor: Floats | float = 0.0
    distribution: str | None = None
    arguments: tuple[float, ...] = ()

    @property
    def by_rank(self) -> bool:
        """An arm's name says little about a drawn mean, so such arms are reported by rank."""
        return self.distribution is not None

    def draw(self, rng: "np.random.Generator", runs: int) -> Floats:
        shape = runs, len(self.offset)
        draws = getattr(rng, self.distribution)(*self.arguments, size=shape) if self.distribution else np.zeros(shape)
        return self.offset + self.factor * draws


@dataclass(frozen=True)
class LikelyMeans:
    """Each run's true means are a draw from the beliefs about one experiment."""

    mixture: Mixture
    binary: bool
    by_rank = False

    def draw(self, rng: "np.random.Generator", runs: int) -> Floats:
        spread = rng.choice(len(self.mixture.weight), runs, p=self.mixture.weight.ravel())
        means = rng.normal(self.mixture.mean[spread, 0], np.sqrt(self.mixture.apart[spread, 0]))
        return np.clip(means, 0, 1) if self.binary else means


class Drift(NamedTuple):
    """What is added to every arm's mean, in a file's batches."""

    sizes: Floats = np.ones(1)
    shifts: Floats = np.zeros(1)

    def over(self, sizes: Sequence[int]) -> Floats:
        """The shifts of other batches, with the file stretched to their length."""
        own, other = (np.cumsum([0.0, *each]) / np.sum(each, dtype=float) for each in (self.sizes, sizes))
        return np.diff(np.interp(other, own, np.cumsum([0, *(np.diff(own) * self.shifts)]))) / np.diff(other)


class BatchSums(NamedTuple):
    """A batch's cells, runs x arms, with the sums of the powers of the outcomes' distances from their means."""

    n: Floats
    mean: Floats
    squares: Floats
    cubes: Floats
    fourths: Floats

    @property
    def cells(self) -> Cells:
        return Cells(self.n, self.mean, self.squares, self.fourths)


class Batch(NamedTuple):
    """One batch of many runs."""

    keys: Ints
    number: int  # from 0
    size: int
    shares: Floats
    truth: Floats
    seen: Floats  # each arm's units in earlier batches

    def stream(self, purpose: int) -> Ints:
        return child_key(child_key(self.keys, [purpose]), [self.number])

    def counts(self) -> Floats:
        """Each unit draws its arm on its own."""
        from neyman_cli.simulation.best_arm.kernels import fill_counts

        counts = np.empty(self.shares.shape)
        fill_counts(self.stream(COUNTS), float(self.size), np.ascontiguousarray(given_none_before(self.shares)), counts)
        return counts


@dataclass(frozen=True)
class Resampled:
    """An outcome is the arm's mean, plus `spread` times a value from its pool."""

    pools: Pools
    spread: Floats

    def draw(self, batch: Batch) -> BatchSums:
        from neyman_cli.simulation.best_arm.kernels import fill_cells

        counts = batch.counts()
        mean, squares, cubes, fourths = sums = np.empty((4, *counts.shape))
        fill_cells(child_key(batch.keys, [OUTCOMES]), np.ascontiguousarray(batch.seen), counts, self.pools, sums)
        mean = (batch.truth + self.spread * mean) * (counts > 0)
        return BatchSums(counts, mean, squares * self.spread**2, cubes * self.spread**3, fourths * self.spread**4)

    def outcomes(self, rng: "np.random.Generator", arm: Ints, truth: Floats) -> Floats:
        values, starts, strata = self.pools
        pool = np.minimum(arm, len(strata) - 1)
        return truth[arm] + self.spread[arm] * values[rng.integers(starts[pool], starts[pool + 1])]


@dataclass(frozen=True)
class Binary:
    """An outcome is 1 with the arm's mean as its chance, and else 0."""

    def draw(self, batch: Batch) -> BatchSums:
        from neyman_cli.simulation.best_arm.kernels import fill_successes

        counts = batch.counts()
        successes = np.empty_like(counts)
        fill_successes(batch.stream(OUTCOMES), counts, batch.truth, successes)
        n, rate, squares, fourths = Cells.of_rates(counts, successes / np.maximum(counts, 1))
        return BatchSums(n, rate, squares, squares * (1 - 2 * rate), fourths)

    def outcomes(self, rng: "np.random.Generator", arm: Ints, truth: Floats) -> Floats:
        return (rng.random(len(arm)) < truth[arm]).astype(float)


@dataclass(frozen=True)
class NormalLimit:
    """Each arm gets exactly its fractional share of normal outcomes. A given prior needs no spreads of them."""

    spread: float

    def draw(self, batch: Batch) -> BatchSums:
        counts = batch.size * batch.shares
        shocks = normal(batch.stream(OUTCOMES)[:, None], np.arange(counts.shape[1]))
        mean = batch.truth + self.spread * shocks / np.sqrt(np.maximum(counts, 1e-100))
        return BatchSums(counts, mean * (counts > 0), *np.zeros((3, *counts.shape)))

    def outcomes(self, rng: "np.random.Generator", arm: Ints, truth: Floats) -> Floats:
        return rng.normal(truth[arm], self.spread)


class World(NamedTuple):
    means: Means | LikelyMeans
    noise: Resampled | Binary | NormalLimit
    drift: Drift = Drift()
    compared_with: int | None = None  # the arm that `analyze` would take as the control
