"""One design and one estimator over a block of runs, compiled, and one run in plain Python."""

import inspect
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core import streams
from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.compiling import compile_kernel
from neyman_cli.core.streams import uniform_pair
from neyman_cli.designs import arithmetic
from neyman_cli.designs.registry import Design
from neyman_cli.simulation.effect import lanes, tallies
from neyman_cli.simulation.effect.lanes import LANES, load, save
from neyman_cli.simulation.effect.tallies import RunningTally

PATH_POINTS = 100
_BUILDING = threading.Lock()


class Setup(NamedTuple):
    origins: tuple[float, ...]
    settings: Any
    first_state: Any
    first_sums: Any


class RunTotals(NamedTuple):
    """Sums over a run's units that no estimator affects."""

    p: float = 0.0
    gain: float = 0.0  # the expected outcome over treating nobody


class RunBlock(NamedTuple):
    """What the runs left; the last axis of every array is the run."""

    sums: Any
    totals: Any
    path: Floats  # the probability at the units that `path_units` names


def path_units(units: int) -> list[int]:
    points = min(units, PATH_POINTS)
    return [-(-point * units // points) for point in range(1, points + 1)]


def run_block(design: Design, tally: RunningTally, values: Floats, origins: tuple[float, ...], keys: Any) -> RunBlock:
    """Run once for each key."""
    rule = design.rule
    with _BUILDING:
        kernel = _kernel(rule.probability, rule.update, tally.add)
    y0, y1 = map(np.ascontiguousarray, values)  # any other layout would be compiled anew
    setup = Setup(origins, design.settings, rule.init(), tally.sums())
    points = min(len(y0), PATH_POINTS)
    edges = np.cumsum([len(setup.first_state), 2, len(setup.first_sums), len(RunTotals._fields)])
    store = lanes.aligned_store(edges[-1] + points)
    states, draws, sums, totals, path = np.split(store, edges)
    results = np.empty((len(store), len(keys)))
    for start in range(0, len(keys), LANES):
        part = keys[start : start + LANES]
        store[:], states[:] = 0.0, np.array(setup.first_state)[:, None]
        kernel(y0, y1, setup, part, states, draws, sums, totals, path)
        results[:, start : start + LANES] = store[:, : len(part)]
    _, _, sums, totals, path = np.split(results, edges)
    return RunBlock(tally.sums(*sums), RunTotals(*totals), path)


@cache
def _kernel(probability: Callable, update: Callable, add: Callable) -> Callable:
    def effect_kernel(
        y0: Floats,
        y1: Floats,
        setup: Setup,
        keys: Any,
        states: Floats,
        draws: Floats,
        sums: Floats,
        totals: Floats,
        path: Floats,
    ) -> None:
        origins, settings, first_state, first_sums = setup
        for unit in range(len(y0)):
            t, outcome0, outcome1 = unit + 1, y0[unit], y1[unit]
            centred0, centred1 = outcome0 - origins[0], outcome1 - origins[1]
            point = unit * len(path) // len(y0)
            # Runs are innermost, so the processor takes several at once, and short loops let it overlap more of them.
            if unit % 2 == 0:
                for run in range(len(keys)):
                    save(draws, run, uniform_pair(keys[run], unit // 2))
            for run in range(len(keys)):
                p = probability(load(states, run, first_state), settings, t)
                path[point, run] = p
                before = load(totals, run, (0.0, 0.0))
                save(totals, run, (before[0] + p, before[1] + p * (outcome1 - outcome0)))
            for run in range(len(keys)):
                p = path[point, run]
                treated = draws[unit % 2, run] < p
                state = load(states, run, first_state)
                save(states, run, update(state, settings, t, treated, outcome1 if treated else outcome0, p))
                save(sums, run, add(load(sums, run, first_sums), t, centred0, centred1, treated, p))

    homes = {inspect.getmodule(function) for function in (probability, update)}
    rules = sorted(filter(None, homes), key=lambda module: module.__name__)
    effect_kernel.__name__ += add.__name__  # a cache file of its own
    return compile_kernel(effect_kernel, [*rules, tallies, arithmetic, streams, lanes], inline=True)


def replay_run(design: Design, values: Floats, key: Any) -> tuple[Ints, Floats]:
    """Each unit's arm and probability of treatment, with the draws that the kernel takes for this key."""
    units = values.shape[1]
    draws = np.column_stack(uniform_pair(np.array([key]), np.arange((units + 1) // 2))).ravel()[:units]
    rule, settings = design.rule, design.settings
    state = rule.init()
    chances = np.empty(units)
    for t, (draw, y0, y1) in enumerate(zip(draws.tolist(), *values.tolist(), strict=True), 1):
        chances[t - 1] = p = rule.probability(state, settings, t)
        state = rule.update(state, settings, t, draw < p, y1 if draw < p else y0, p)
    return (draws < chances).astype(np.int32), chances
