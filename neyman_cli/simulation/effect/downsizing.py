"""How much of a saving is left in the smaller trial that it promises.

Widths at one size give the saving only while they follow the root of the units. A trial of few units or clusters has
few degrees of freedom left after its blocks and covariates, so the advice is run again at the size that it names.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.seeds import generator
from neyman_cli.results.effect import DesignAdvice, DesignRow
from neyman_cli.simulation.effect.jobs import Job
from neyman_cli.simulation.effect.lineup import Lineup
from neyman_cli.simulation.effect.population import Population
from neyman_cli.simulation.effect.sources import kept_together
from neyman_cli.simulation.pilots import WORTHWHILE_SAVING

AMPLE_DRAWS = 200  # units or clusters in each arm, from which widths follow the root of the units
SAMPLES, RUNS = 12, 16  # of each smaller trial, and of each sample
HALVINGS = 3
WIDTH_NOISE = 1.02
MOST_WITHOUT_INTERVAL = 0.02

Simulate = Callable[[Sequence[Job], int], Sequence[DesignRow]]  # from jobs and a number of runs


def small_trial_loss(
    advice: DesignAdvice, plain: DesignRow, population: Population, lineup: Lineup, simulate: Simulate, seed: int
) -> float:
    """The share of the units that the advice needs beyond those that its widths at full size promise."""
    promised = 1 - (advice.interval_saving or 0.0)
    draws = len(population.cluster.names) if population.cluster else population.units
    if 1 - promised < WORTHWHILE_SAVING or promised * draws >= AMPLE_DRAWS * len(population.arms):
        return 0.0
    entry = next(entry for entry in lineup.entries if entry.spec.text == advice.design)
    advised = replace(lineup, entries=[entry._replace(estimators=[str(advice.estimator)])])

    def excess(share: float) -> float:
        """The log of the width with this share of the units, over the plain design's with all."""
        try:
            rows = simulate([job for each in _samples(population, share, seed) for job in advised.jobs(each)], RUNS)
        except NeymanError:  # too few for the design
            return math.inf
        if np.mean([row.no_interval for row in rows]) > MOST_WITHOUT_INTERVAL or any(r.ci_width is None for r in rows):
            return math.inf
        square = float(np.mean([((row.ci_width or 0.0) / (plain.ci_width or 1.0)) ** 2 for row in rows]))
        return math.log(square) / 2 if square else -math.inf

    low, high = min(max(promised, 2 * len(population.arms) / draws), 1.0), 1.0
    over, under = excess(low), math.log(max(promised, 1e-12)) / 2
    if over <= math.log(WIDTH_NOISE):
        return low - promised
    for _ in range(HALVINGS):
        found = excess(middle := math.sqrt(low * high))
        low, over, high, under = (middle, found, high, under) if found > 0 else (low, over, middle, found)
    between = over / (over - under) if math.isfinite(over - under) else 1.0
    return float(low * (high / low) ** between - promised)


def _samples(population: Population, share: float, seed: int) -> list[Population]:
    """Evenly spaced stretches of one random order, so that all units count about equally often."""
    groups = kept_together(population)
    codes, count = (groups.codes, len(groups.names)) if groups else (np.arange(population.units), population.units)
    place = generator(seed, "smaller").permutation(count)[codes]
    starts = np.arange(SAMPLES) * count // SAMPLES
    return [population.take(np.flatnonzero((place - start) % count < max(round(share * count), 1))) for start in starts]
