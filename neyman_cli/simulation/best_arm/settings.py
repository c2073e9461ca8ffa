"""What to simulate: the truth and the policies' prior, from a table, from beliefs or from a scenario."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats, is_binary
from neyman_cli.core.errors import NeymanError, check_choice, listing
from neyman_cli.model.data import ArmSummary, BeliefTable, Log, PotentialOutcomes, left_out
from neyman_cli.options.best_arm import Scenarios, Searching
from neyman_cli.policies.beliefs import Beliefs, History, Posterior, update
from neyman_cli.policies.evidence import Frame, Scale, from_table, in_order, in_working_units, numbered, working_units
from neyman_cli.policies.problem import Problem, parse_objective
from neyman_cli.policies.ranking import arms_differ, calibrated
from neyman_cli.simulation.best_arm.worlds import (
    Binary,
    Drift,
    LikelyMeans,
    Means,
    NormalLimit,
    Pools,
    Resampled,
    World,
    standard_pool,
)

SCENARIOS = ("gumbel", "bernoulli", "gaussian")
SCENARIO_PLAN = 10, 100  # batches and their size, as in the paper
SCENARIO_ARMS = 10
USUAL_BATCHES, MOST_USUAL_BATCHES = 5, 10

Table = Log | ArmSummary | PotentialOutcomes


@dataclass(frozen=True)
class Setting:
    arms: tuple[str, ...]
    world: World
    scale: Scale
    prior: Beliefs | None
    truth: str  # where the truth comes from, in words
    beta_prior: Floats | None = None
    arms_differ: bool = True  # False where the file's arms may well be all alike
    options: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def problem(self, sizes: tuple[int, ...], options: Searching) -> Problem:
        arms, binary = len(self.arms), isinstance(self.world.noise, Binary)
        objective = parse_objective(options.objective, arms)
        return Problem(arms, sizes, options.floor or 0.0, objective, self.prior, binary, self.beta_prior)


def check_sources(options: Scenarios, has_data: bool) -> None:
    has_file = has_data or options.beliefs is not None
    if options.scenario is None and not has_file:
        raise NeymanError(f"Name a data file, a --beliefs file or a --scenario: {listing(SCENARIOS)}.")
    if options.scenario is not None and has_file:
        raise NeymanError("A --scenario has its own arms and prior. Leave out either the scenario or the file.")
    if has_file:
        options.refuse("arms", "noise_var", because="a file sets its own arms and noise, unlike a --scenario")


def choose(
    options: Scenarios, table: Table | None, prior: BeliefTable | None, sizes: tuple[int, ...], minimize: bool
) -> Setting:
    if table is not None:
        frame = Frame(len(table.arms), minimize, prior and in_order(prior, table.arms, table.source))
        return _from_potential(table, frame) if isinstance(table, PotentialOutcomes) else _from_trial(table, frame)
    if prior is not None:
        return from_beliefs(prior, minimize)
    return from_scenario(str(options.scenario), options.arms, options.noise_var, fmean(sizes), minimize)


def usual_plan(table: Table | None) -> tuple[int, int]:
    """As many units as the table has, in as many batches."""
    if table is None:
        return SCENARIO_PLAN
    if isinstance(table, PotentialOutcomes):
        units, seen = table.values.shape[1], 1
    else:
        units = len(table.arm) if isinstance(table, Log) else int(table.n.sum())
        seen = len(table.batch.names) if table.batch else 1
    batches = min(seen, MOST_USUAL_BATCHES) if seen > 1 else USUAL_BATCHES
    return batches, max(round(units / batches), 2 * len(table.arms))


def from_scenario(name: str, arms: int | None, noise_var: float | None, size: float, minimize: bool) -> Setting:
    """The settings of Che and Namkoong, where the gaps between arms shrink with the batch `size`."""
    check_choice("--scenario", name, SCENARIOS)
    names = numbered(SCENARIO_ARMS if arms is None else arms)
    if name == "bernoulli" and noise_var not in (None, 0.25):
        raise NeymanError("The bernoulli scenario has a noise variance of 0.25. Leave out --noise-var.")
    noise_var = 0.25 if name == "bernoulli" else 1.0 if noise_var is None else noise_var
    scale, ones, sd = Scale.of(np.zeros(0), 0, minimize), np.ones(len(names)), math.sqrt(noise_var)
    offset, sign = scale.to_work(0 * ones), scale.unit
    noise: Resampled | Binary | NormalLimit
    if name == "gumbel":
        means, centre, variance = Means(offset, sign, "gamma", (size, 1 / size)), 1.0, 1 / size
        noise = Resampled(standard_pool("gumbel"), sign * sd * ones)
    elif name == "bernoulli":
        means, centre, variance, noise = Means(offset, sign, "beta", (size, size)), 0.5, 0.1 / size, Binary()
    else:
        means, centre, variance, noise = Means(offset, sign, "normal", (0, size**-0.5)), 0.0, 1 / size, NormalLimit(sd)
    prior = scale.beliefs(centre * ones, math.sqrt(variance) * ones, sd * ones)
    beta_prior = np.full((2, len(names)), size) if name == "bernoulli" else None
    truth = f"Each run draws new true means from the {name} scenario, with a noise variance of {noise_var:g}."
    options = {"scenario": name, "arms": len(names), "noise_var": noise_var}
    return Setting(names, World(means, noise), scale, prior, truth, beta_prior, options=options)


def from_beliefs(beliefs: BeliefTable, minimize: bool) -> Setting:
    if len(beliefs.arms) < 2:
        raise NeymanError(f"{beliefs.source} has only one arm. Add a row for each of the others.")
    scale, prior = working_units(np.zeros(0), 0, False, Frame(len(beliefs.arms), minimize, beliefs))
    assert prior is not None
    means = Means(prior.mean[0], np.sqrt(prior.variance[0]), "standard_normal")
    noise = Resampled(standard_pool("normal"), np.sqrt(prior.noise[0]))
    truth = "Each run draws new true means from the beliefs, and normal outcomes around them."
    return Setting(beliefs.arms, World(means, noise), scale, prior, truth)


def _from_potential(table: PotentialOutcomes, frame: Frame) -> Setting:
    """Every unit's outcome under every arm is given, so the means are known."""
    binary = is_binary(table.values)
    scale, prior = working_units(table.values.ravel(), 0, binary, frame)
    values = in_working_units(scale, table.values)
    noise = Binary() if binary else Resampled(Pools.of(list(values)), np.ones(frame.arms))
    truth = "Outcomes are resampled from each arm's own, and the arms' means in the file are the truth."
    return Setting(table.arms, World(Means(values.mean(axis=1)), noise, compared_with=0), scale, prior, truth)


def _from_trial(table: Log | ArmSummary, frame: Frame) -> Setting:
    """A trial's own means hold its noise and its drift, so the truth is drawn from the beliefs that it supports."""
    history, prior, scale, binary = from_table(table, np.arange(frame.arms), frame)
    if empty := [name for name, count in zip(table.arms, history.units[0], strict=True) if not count]:
        raise NeymanError(
            f"{table.source} has no outcomes for the arm {listing(empty)}, so its truth is unknown. "
            "Remove the arm, or simulate from --beliefs alone."
        )
    posterior = learned(table, history)
    shifts = _shifts(history, posterior)
    noise: Resampled | Binary
    if binary:
        noise, outcomes = Binary(), "Outcomes are 0 or 1"
    elif isinstance(table, Log):
        noise, outcomes = _own_residuals(table, scale, shifts), "Outcomes scatter as each arm's own do"
    else:
        noise, outcomes = _normal_noise(table, history), "Outcomes are normal, with the file's sds"
    sizes = history.n[0].sum(axis=1)
    world = World(LikelyMeans(calibrated(posterior), binary), noise, Drift(sizes[sizes > 0], shifts[sizes > 0]), 0)
    drift = ", and the baseline drifts as it does in the file" if shifts.any() else ""
    truth = f"Each run draws true means from those that the file makes likely. {outcomes}{drift}."
    return Setting(table.arms, world, scale, prior, truth, arms_differ=arms_differ(posterior), notes=left_out(table))


def learned(table: Log | ArmSummary, history: History) -> Posterior:
    posterior = update(None, history)
    if not posterior.informed[0]:
        raise NeymanError(
            f"No batch of {table.source} holds two arms and outcomes that differ. Use --beliefs in its place."
        )
    return posterior


def _shifts(history: History, posterior: Posterior) -> Floats:
    """Each batch's baseline less the overall one, shrunk by as much as noise explains (James and Stein)."""
    n, sizes = history.n[0], history.n[0].sum(axis=1)
    shifts = (n * (history.mean[0] - posterior.sample_mean)).sum(axis=1) / np.maximum(sizes, 1)
    shifts -= np.average(shifts, weights=sizes)
    noise = np.average(posterior.beliefs.noise[0], weights=history.units[0])
    freedom, spread = np.count_nonzero(sizes) - 1, (sizes * shifts**2).sum() / noise
    return shifts * (1 - freedom / spread) if spread > freedom > 0 else 0 * shifts


def _own_residuals(log: Log, scale: Scale, shifts: Floats) -> Resampled:
    seen = ~np.isnan(log.outcome)
    values = in_working_units(scale, log.outcome[seen]) - (shifts[log.batch.codes[seen]] if log.batch else 0)
    arm = log.arm[seen].astype(np.uint16)
    samples = np.split(values[np.argsort(arm, kind="stable")], np.cumsum(np.bincount(arm))[:-1])
    return Resampled(Pools.of(samples), np.ones(len(samples)))


def _normal_noise(table: ArmSummary, history: History) -> Resampled:
    freedom = history.units[0] - np.count_nonzero(history.n[0], axis=0)
    if thin := [name for name, count in zip(table.arms, freedom, strict=True) if not count]:
        raise NeymanError(f"{table.source} has no sd for {listing(thin)}. Give each arm a row of at least two units.")
    return Resampled(standard_pool("normal"), np.sqrt(history.squares[0] / freedom))
