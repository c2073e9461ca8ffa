"""One design and one estimator over a block of runs, compiled."""

import inspect
import threading
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.arrays import Floats
from neyman_cli.compiling import compile_kernel
from neyman_cli.designs import Design, arithmetic
from neyman_cli.simulation import streams
from neyman_cli.simulation.effect import lanes
from neyman_cli.simulation.effect.lanes import LANES, load, save
from neyman_cli.simulation.effect.tallies import conditional
from neyman_cli.simulation.streams import uniform_pair

PATH_POINTS = 100

_BUILDING = threading.Lock()


class Setup(NamedTuple):
    origins: tuple[float, float]
    settings: Any
    first_state: Any
    first_sums: Any


class Totals(NamedTuple):
    """Sums over a run's units that no estimator affects."""

    p: float = 0.0
    gain: float = 0.0  # the expected outcome over treating nobody


class Block(NamedTuple):
    """What the runs left; the last axis of every array is the run."""

    sums: Any
    totals: Any
    path: Floats  # the probability at the units that `path_units` names


def path_units(units: int) -> list[int]:
    points = min(units, PATH_POINTS)
    return [-(-point * units // points) for point in range(1, points + 1)]


def run_block(design: Design, tally: ModuleType, values: Floats, origins: tuple[float, float], keys: Any) -> Block:
    """Run once for each key."""
    rule = design.rule
    with _BUILDING:
        kernel = _kernel(rule.probability, rule.update, tally)
    fields = len(tally.Sums._fields)
    y0, y1 = map(np.ascontiguousarray, values)  # any other layout would be compiled anew
    setup = Setup(origins, design.settings, rule.init(), tally.Sums())
    parts = []
    for start in range(0, len(keys), LANES):
        part = keys[start : start + LANES]
        states = np.repeat(rule.init(), LANES)
        tallies = np.zeros((fields + len(Totals._fields), LANES))
        path = np.empty((min(values.shape[1], PATH_POINTS), len(part)))
        kernel(y0, y1, setup, part, states, tallies.ravel(), path)
        parts.append(np.concatenate([tallies[:, : len(part)], path]))
    whole = np.concatenate(parts, axis=1)
    sums, totals, path = np.split(whole, [fields, len(tallies)])
    return Block(tally.Sums(*sums), Totals(*totals), path)


@cache
def _kernel(probability: Callable, update: Callable, tally: ModuleType) -> Callable:
    add, totals_start = tally.add, len(tally.Sums._fields) * LANES

    def effect_kernel(
        y0: Floats, y1: Floats, setup: Setup, keys: Any, states: Floats, tallies: Floats, path: Floats
    ) -> None:
        origins, settings, first_state, first_sums = setup
        draws = np.empty((2, LANES))
        for unit in range(len(y0)):
            t, outcome0, outcome1 = unit + 1, y0[unit], y1[unit]
            centred0, centred1 = outcome0 - origins[0], outcome1 - origins[1]
            point = unit * len(path) // len(y0)
            if unit % 2 == 0:
                for run in range(len(keys)):
                    draws[0, run], draws[1, run] = uniform_pair(keys[run], unit // 2)
            # Runs are innermost, so the processor takes several at once, and short loops let it overlap more of them.
            for run in range(len(keys)):
                path[point, run] = probability(load(states, run, first_state), settings, t)
            for run in range(len(keys)):
                p = path[point, run]
                treated = draws[unit % 2, run] < p
                state = load(states, run, first_state)
                save(states, run, update(state, settings, t, treated, outcome1 if treated else outcome0, p))
                save(tallies, run, add(load(tallies, run, first_sums), t, centred0, centred1, treated, p))
                tallies[totals_start + run] += p
                tallies[totals_start + LANES + run] += p * (outcome1 - outcome0)

    homes = {inspect.getmodule(function) for function in (probability, update)}
    rules = sorted(filter(None, homes), key=lambda module: module.__name__)
    return compile_kernel(effect_kernel, [*rules, tally, arithmetic, conditional, streams, lanes], inline=True)
