"""The compiled loops that draw a batch's counts and sums for many runs."""

import math

import numpy as np

from neyman_cli.core import streams
from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.compiling import compile_kernel
from neyman_cli.core.streams import child_key, uniform
from neyman_cli.simulation.best_arm import draws
from neyman_cli.simulation.best_arm.draws import binomial, normal

ONE_BY_ONE = 256  # the largest cell whose outcomes are drawn singly


def _counts(keys: Ints, size: float, chances: Floats, counts: Floats) -> None:
    """Multinomial counts; `chances` are each arm's given that a unit went to none of the earlier arms."""
    for run in range(len(keys)):
        left = size
        for arm in range(chances.shape[1]):
            counts[run, arm] = binomial(keys[run], arm, left, chances[run, arm])
            left -= counts[run, arm]


def _successes(keys: Ints, counts: Floats, rates: Floats, successes: Floats) -> None:
    for run in range(len(keys)):
        for arm in range(counts.shape[1]):
            successes[run, arm] = binomial(keys[run], arm, counts[run, arm], rates[run, arm])


def _cells(keys: Ints, seen: Floats, counts: Floats, pools: tuple[Floats, Ints, Floats], cells: Floats) -> None:
    """Each cell's mean and sums of second to fourth powers. With a single pool, all arms share it.

    An arm's outcomes come in one order under every policy, and `seen` is how far along it each arm is.
    """
    values, starts, strata = pools
    drawn = np.empty(max(ONE_BY_ONE, strata.shape[1]))
    for run in range(len(keys)):
        for arm in range(counts.shape[1]):
            n, pool, first = counts[run, arm], min(arm, len(strata) - 1), np.int64(seen[run, arm])
            key, total, squares, cubes, fourths = child_key(keys[run], arm), 0.0, 0.0, 0.0, 0.0
            if n <= ONE_BY_ONE:
                start, length = starts[pool], starts[pool + 1] - starts[pool]
                for unit in range(int(n)):
                    drawn[unit] = values[start + int(uniform(key, first + unit) * length)]
                    total += drawn[unit]
                mean = total / max(n, 1.0)
                for unit in range(int(n)):
                    gap = drawn[unit] - mean
                    squares, cubes, fourths = squares + gap**2, cubes + gap**3, fourths + gap**4
            else:  # the strata's counts are exact, and the sum of what varies within them is normal
                key, left, within = child_key(key, first), n, 0.0
                for layer in range(strata.shape[1]):
                    drawn[layer] = binomial(key, layer + 1, left, strata[pool, layer, 0])
                    left -= drawn[layer]
                    total += drawn[layer] * strata[pool, layer, 1]
                    within += drawn[layer] * strata[pool, layer, 2]
                mean = (total + math.sqrt(within) * normal(key, 0)) / n
                for layer in range(strata.shape[1]):
                    gap = strata[pool, layer, 1] - total / n
                    second, third, fourth = strata[pool, layer, 2], strata[pool, layer, 3], strata[pool, layer, 4]
                    squares += drawn[layer] * (gap**2 + second)
                    cubes += drawn[layer] * (gap**3 + 3.0 * gap * second + third)
                    fourths += drawn[layer] * (gap**4 + 6.0 * gap**2 * second + 4.0 * gap * third + fourth)
            cells[0, run, arm], cells[1, run, arm] = mean, squares
            cells[2, run, arm], cells[3, run, arm] = cubes, fourths


fill_counts = compile_kernel(_counts, [streams, draws])
fill_successes = compile_kernel(_successes, [streams, draws])
fill_cells = compile_kernel(_cells, [streams, draws])
