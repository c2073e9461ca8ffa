"""Simulate two-arm designs on a table of both outcomes, to see how precisely each estimates the effect."""

import math
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from neyman_cli.core.errors import NeymanError, check_choice, check_range
from neyman_cli.core.files import Destination
from neyman_cli.core.seeds import generator
from neyman_cli.core.streams import run_keys
from neyman_cli.designs.registry import parse_design
from neyman_cli.model.data import ArmSummary, Log, PotentialOutcomes
from neyman_cli.options.simulate import MIN_UNITS, EffectOptions, SimulateOptions
from neyman_cli.results.effect import ArmMean, EffectResult
from neyman_cli.simulation.chunks import Runs
from neyman_cli.simulation.effect.jobs import Job, Tallied, path_row, plan_jobs, result_row, run_jobs
from neyman_cli.simulation.effect.kernel import replay_run
from neyman_cli.simulation.effect.lanes import LANES
from neyman_cli.simulation.effect.population import Population, both_outcomes
from neyman_cli.simulation.effect.recommendation import recommend
from neyman_cli.simulation.effect.tallies import TALLIES
from neyman_cli.simulation.imputation import swap_first_units
from neyman_cli.tables.writing import log_columns, write_table

DEFAULT_DESIGNS = ("bernoulli", "etc", "clip-ogd", "clip-ogd-auto", "guarded", "oracle")
DEFAULT_ESTIMATORS = ("ht", "hajek")

MAX_ROWS = 2000  # designs x estimators x horizons
# Work is counted in steps: one unit in one run of one design.
MAX_STEPS = 10**13
DEFAULT_STEPS = 6 * 10**8
CHUNK_STEPS = 5 * 10**7
SIMD_RUNS = 8


def simulate_effect(table: Log | ArmSummary | PotentialOutcomes, runs: Runs, options: SimulateOptions) -> EffectResult:
    specs = [parse_design(text) for text in dict.fromkeys(options.design or DEFAULT_DESIGNS)]
    estimators = list(dict.fromkeys(options.estimator or DEFAULT_ESTIMATORS))
    units, alpha, minimize, log_out = options.units, options.alpha, options.minimize, options.log_out
    for name in estimators:
        check_choice("--estimator", name, TALLIES)
    check_range("The number of designs x estimators x sizes", len(specs) * len(estimators) * len(units), 0, MAX_ROWS)
    if log_out and len(specs) > 1:
        raise NeymanError("--log-out writes the log of one design. Choose it with --design.")

    values, origin, notes = both_outcomes(table, max(units, default=None), runs.seed)
    _check_outcomes(values, table.source)
    if options.shuffle:
        values = generator(runs.seed, "shuffle").permutation(values, axis=1)
    values = swap_first_units(values, options.swap_first)
    populations = [Population(values[:, :horizon]) for horizon in sorted(set(units or [values.shape[1]]))]
    jobs = [job for each in populations for name in estimators for job in plan_jobs(specs, name, each, minimize)]
    reps, chunk_size = _size_of_runs(sum(job.population.units for job in jobs), runs.reps)
    tallied = reduce(_merge, runs.map(partial(run_jobs, jobs, runs.seed, alpha, minimize), reps, chunk_size))

    largest = populations[-1]
    if log_out:
        _write_log(log_out, jobs[-1], table.arms, runs.seed)
    rows = [result_row(job, part) for job, part in zip(jobs, tallied, strict=True)]
    resolved = {
        "goal": "effect",
        "design": [spec.text for spec in specs],
        "estimator": estimators,
        "units": [population.units for population in populations],
        "reps": reps,
    }
    return EffectResult(
        options=options.recorded(*EffectOptions.declared, "minimize", "seed") | resolved,
        notes=notes,
        results=rows,
        recommendation=recommend([row for row in rows if row.units == largest.units], largest.spreads(), alpha),
        arms=list(map(ArmMean, table.arms, largest.means)),
        population=[job.spreads for job in jobs[:: len(specs)]],
        imputation=origin or None,
        paths=[path_row(job, part) for job, part in zip(jobs, tallied, strict=True) if job.population is largest],
    )


def _check_outcomes(values: np.ndarray, source: str) -> None:
    if values.shape[1] < MIN_UNITS:
        raise NeymanError(f"{source}: too few rows. It has {values.shape[1]}, and a simulation needs {MIN_UNITS}.")
    if values.min() == values.max():
        raise NeymanError(
            f"{source}: every outcome is {values[0, 0]:g}, so there is no variance for a design to lower."
        )


def _size_of_runs(steps_per_run: int, reps: int | None) -> tuple[int, int]:
    """The number of runs, and the runs in a chunk: few enough to answer Ctrl-C and to keep all threads busy."""
    if reps is None:
        affordable = min(max(DEFAULT_STEPS // steps_per_run, 2 * SIMD_RUNS), 10_000)
        reps = round(affordable, 1 - int(math.log10(affordable)))
    if reps * steps_per_run > MAX_STEPS:
        raise NeymanError(
            f"Units x runs x designs comes to {reps * steps_per_run:.1e}, past the limit of {MAX_STEPS:.0e}. "
            "Lower --reps or --units."
        )
    size = min(max(CHUNK_STEPS // steps_per_run, 4 * SIMD_RUNS), 16 * LANES, math.ceil(reps / 2))
    step = LANES if size >= LANES else SIMD_RUNS
    return reps, max(size // step, 1) * step


def _merge(earlier: list[Tallied], later: list[Tallied]) -> list[Tallied]:
    return [first.merge(second) for first, second in zip(earlier, later, strict=True)]


def _write_log(destination: Destination, job: Job, arms: Sequence[str], seed: int) -> None:
    values = job.population.values
    arm, p = replay_run(job.design, values, run_keys(seed, range(1))[0])
    write_table(destination, log_columns(arms, arm, np.choose(arm, values), np.column_stack([1 - p, p])))
