"""Simulate designs on a table of every arm's outcomes, to see how precisely each estimates the effects."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.core.streams import run_keys
from neyman_cli.model.data import Log, left_out
from neyman_cli.options.simulate import MIN_UNITS, EffectOptions, SimulateOptions
from neyman_cli.results.effect import ArmMean, DesignRow, EffectResult, ProbabilityPath
from neyman_cli.simulation.chunks import Runs
from neyman_cli.simulation.effect.downsizing import small_trial_loss
from neyman_cli.simulation.effect.jobs import Job, Tallied, result_row, run_jobs
from neyman_cli.simulation.effect.kernel import path_units
from neyman_cli.simulation.effect.lanes import LANES
from neyman_cli.simulation.effect.lineup import PLAIN, Lineup, line_up
from neyman_cli.simulation.effect.population import Population
from neyman_cli.simulation.effect.recommendation import Judge
from neyman_cli.simulation.effect.sources import Source, populate, shuffled, units_in
from neyman_cli.simulation.imputation import swap_first_units
from neyman_cli.simulation.pilots import Pilot, read_pilot
from neyman_cli.tables.writing import write_table

MAX_ROWS = 2000  # designs x estimators x sizes
MAX_ARMS = 200
# Work is counted in steps: one unit in one run of a two-arm rule.
MAX_STEPS = 10**13
DEFAULT_STEPS = 6 * 10**8
CHUNK_STEPS = 5 * 10**7
SIMD_RUNS = 8
# Designs that draw whole rosters
ROSTER_UNITS = 10_000  # of a larger table, unless --units says otherwise
ROSTER_CLUSTERS = 100  # at the least, of those
ROSTER_RUNS = 100, 4000
CHUNK_CELLS = 200_000  # runs x units


def simulate_effect(table: Source, runs: Runs, options: SimulateOptions) -> EffectResult:
    arms, pilot = _arms_of(table, options), read_pilot(table)
    lineup = line_up(options, table, pilot, arms)
    if options.log_out and len(lineup.entries) > 1:
        raise NeymanError("--log-out writes the log of one design. Choose it with --design.")
    options, notes = _with_sizes(options, table, lineup)
    reps, chunk_size = _size_of_runs(lineup, options)
    populations, origin = _populations(table, pilot, arms, options)

    largest = populations[-1]
    jobs = [job for population in populations for job in lineup.jobs(population)]
    shown = sum(len(job.yardsticks) for job in jobs)
    if options.log_out:
        write_table(options.log_out, jobs[-1].log(run_keys(runs.seed, range(1))[0]))
    if lineup.from_roster and not any(each.spec == PLAIN and "hajek" in each.estimators for each in lineup.entries):
        jobs.append(lineup.plain_job(largest))
    tallied = reduce(_merge, runs.map(partial(run_jobs, jobs, runs.seed, options.alpha), reps, chunk_size))
    cells = [(job, yardstick) for job in jobs for yardstick in job.yardsticks]
    rows = [result_row(*cell, part) for cell, part in zip(cells, tallied, strict=True)]

    last = [row for row in rows if row.units == largest.units]
    judge = Judge(last, largest, pilot, lineup, table.found | table.columns, options.alpha)
    if lineup.from_roster:
        plain = next(row for row in last if (row.design, row.estimator) == (PLAIN.text, "hajek"))
        advice = judge.advise_roster(plain)
        again = partial(_rows_of, runs, options.alpha)
        if loss := small_trial_loss(advice, plain, largest, lineup, again, runs.seed):
            advice.small_trial_loss, advice.interval_saving = loss, (advice.interval_saving or 0.0) - loss
    else:
        advice = judge.advise_two_arms()
    resolved = {
        "goal": "effect",
        "design": [entry.spec.text for entry in lineup.entries],
        "estimator": list(dict.fromkeys(row.estimator for row in rows[:shown])),
        "reps": reps,
    }
    return EffectResult(
        options=options.recorded(*EffectOptions.declared, "batches", "arms", "minimize", "seed") | resolved,
        notes=left_out(table) + notes,
        results=rows[:shown],
        recommendation=advice,
        arms=list(map(ArmMean, arms, largest.means)),
        population=list({(each.units, each.estimator): each for _, each in cells[:shown]}.values()),
        imputation=" ".join(origin) or None,
        paths=[
            ProbabilityPath(row.design, row.estimator, path_units(row.units), path.mean.tolist(), path.sd.tolist())
            for row, (*_, path) in zip(rows, tallied, strict=True)
            if row.units == largest.units and len(path.mean)
        ],
        clusters=len(largest.cluster.names) if largest.cluster else None,
        waves=lineup.waves if lineup.from_roster else None,
    )


def _rows_of(runs: Runs, alpha: float, jobs: Sequence[Job], reps: int) -> list[DesignRow]:
    """For jobs of one estimator each."""
    tallied = reduce(_merge, runs.map(partial(run_jobs, jobs, runs.seed, alpha), reps, reps))
    return [result_row(job, job.yardsticks[0], part) for job, part in zip(jobs, tallied, strict=True)]


def _arms_of(table: Source, options: SimulateOptions) -> tuple[str, ...]:
    if not (isinstance(table, Log) and table.is_survey):
        options.refuse("arms", because=f"{table.source} has its own arms")
        check_range("The number of arms", len(table.arms), 2, MAX_ARMS)
        return table.arms
    if isinstance(options.split, dict) and options.arms in (None, len(options.split)):
        return tuple(options.split)
    arms = options.arms if options.arms is not None else len(options.split) or 2
    check_range("--arms", arms, 2, MAX_ARMS)
    return ("control", "treatment") if arms == 2 else ("control", *(f"treatment_{arm}" for arm in range(1, arms)))


def _with_sizes(options: SimulateOptions, table: Source, lineup: Lineup) -> tuple[SimulateOptions, list[str]]:
    """The options with `units` filled in. Savings are shares, so a sample of a large roster shows them as well."""
    if options.units:
        return options.replace(units=tuple(sorted(set(options.units)))), []
    units, cluster = units_in(table), getattr(table, "cluster", None)
    if units < MIN_UNITS:
        raise NeymanError(f"{table.source}: too few rows. It has {units}, and a simulation needs {MIN_UNITS}.")
    enough = max(ROSTER_UNITS, ROSTER_CLUSTERS * units // len(cluster.names) if cluster else 0, 50 * len(table.arms))
    if not lineup.from_roster or units <= 2 * enough:
        return options.replace(units=(units,)), []
    note = f"A random {enough:,} of the {units:,} units stand for them all. For another size, give --units."
    return options.replace(units=(enough,), shuffle=True), [note]


def _populations(
    table: Source, pilot: Pilot, arms: tuple[str, ...], options: SimulateOptions
) -> tuple[list[Population], list[str]]:
    population, origin = populate(table, pilot, arms, max(options.units), options.seed)
    if population.values.min() == population.values.max():
        raise NeymanError(
            f"{table.source}: every outcome is {population.values[0, 0]:g}, so no design can lower the variance."
        )
    if options.shuffle:
        population = shuffled(population, options.seed)
    population = replace(population, values=swap_first_units(population.values, options.swap_first))
    populations = [population.take(slice(units)) for units in options.units]
    smallest, least = populations[0], 2 * len(arms)
    draws, what = (len(smallest.cluster.names), "clusters") if smallest.cluster else (smallest.units, "units")
    if draws < least:
        raise NeymanError(f"{len(arms)} arms need at least {least} {what}, and {table.source} gives {draws} here.")
    return populations, origin


def _size_of_runs(lineup: Lineup, options: SimulateOptions) -> tuple[int, int]:
    """The number of runs, and the runs in a chunk: few enough to answer Ctrl-C and to keep all threads busy."""
    rows = sum(len(entry.estimators) for entry in lineup.entries) * len(options.units)
    check_range("The number of designs x estimators x sizes", rows, 0, MAX_ROWS)
    steps, reps = lineup.steps * sum(options.units), options.reps
    if reps is None:
        fewest, most = ROSTER_RUNS if lineup.from_roster else (2 * SIMD_RUNS, 10_000)
        affordable = min(max(DEFAULT_STEPS * (1 + lineup.from_roster) // steps, fewest), most)
        reps = round(affordable, 1 - int(math.log10(affordable)))
    if reps * steps > MAX_STEPS:
        raise NeymanError(
            f"Units x runs x designs comes to {reps * steps:.1e} steps, past the limit of {MAX_STEPS:.0e}. "
            "Lower --reps or --units."
        )
    if lineup.from_roster:
        return reps, max(min(CHUNK_CELLS // max(options.units), math.ceil(reps / 4)), 1)
    size = min(max(CHUNK_STEPS // steps, 4 * SIMD_RUNS), 16 * LANES, math.ceil(reps / 2))
    step = LANES if size >= LANES else SIMD_RUNS
    return reps, max(size // step, 1) * step


def _merge(earlier: list[Tallied], later: list[Tallied]) -> list[Tallied]:
    return [first.merge(second) for first, second in zip(earlier, later, strict=True)]
