"""What to simulate: the truth and the policies' prior, from a table, from beliefs or from a scenario."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats, is_binary
from neyman_cli.core.errors import NeymanError, check_choice, listing
from neyman_cli.model.data import ArmSummary, BeliefTable, Log, PotentialOutcomes, left_out
from neyman_cli.options.best_arm import Rehearsing, Searching
from neyman_cli.policies.beliefs import Beliefs
from neyman_cli.policies.evidence import Frame, Scale, in_order, in_working_units, numbered, working_units
from neyman_cli.policies.problem import Problem, parse_objective
from neyman_cli.simulation.best_arm.worlds import Binary, Means, Noise, NormalLimit, Pools, Resampled, standard_pool

SCENARIOS = ("gumbel", "bernoulli", "gaussian")
SCENARIO_PLAN = 10, 100  # batches and their size, as in the paper
SCENARIO_ARMS = 10
USUAL_BATCHES, MOST_USUAL_BATCHES = 5, 10

Table = Log | ArmSummary | PotentialOutcomes


@dataclass(frozen=True)
class Setting:
    arms: tuple[str, ...]
    means: Means
    noise: Noise
    scale: Scale
    prior: Beliefs | None
    truth: str  # where the truth comes from, in words
    beta_prior: Floats | None = None
    options: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def problem(self, sizes: tuple[int, ...], options: Searching) -> Problem:
        arms, binary = len(self.arms), isinstance(self.noise, Binary)
        objective = parse_objective(options.objective or "simple", arms)
        return Problem(arms, sizes, options.floor or 0.0, objective, self.prior, binary, self.beta_prior)


def check_sources(options: Rehearsing, has_data: bool) -> None:
    has_file = has_data or options.beliefs is not None
    if options.scenario is None and not has_file:
        raise NeymanError(f"Name a data file, a --beliefs file or a --scenario: {listing(SCENARIOS)}.")
    if options.scenario is not None and has_file:
        raise NeymanError("A --scenario has its own arms and prior. Leave out either the scenario or the file.")
    if has_file:
        options.refuse("arms", "noise_var", because="a file sets its own arms and noise, unlike a --scenario")


def choose(
    options: Rehearsing, table: Table | None, prior: BeliefTable | None, sizes: tuple[int, ...], minimize: bool
) -> Setting:
    if table is not None:
        frame = Frame(len(table.arms), minimize, prior and in_order(prior, table.arms, table.source))
        return _from_summary(table, frame) if isinstance(table, ArmSummary) else _from_outcomes(table, frame)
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
    noise: Noise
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
    return Setting(names, means, noise, scale, prior, truth, beta_prior, options)


def from_beliefs(beliefs: BeliefTable, minimize: bool) -> Setting:
    if len(beliefs.arms) < 2:
        raise NeymanError(f"{beliefs.source} has only one arm. Add a row for each of the others.")
    scale, prior = working_units(np.zeros(0), 0, False, Frame(len(beliefs.arms), minimize, beliefs))
    assert prior is not None
    means = Means(prior.mean[0], np.sqrt(prior.variance[0]), "standard_normal")
    noise = Resampled(standard_pool("normal"), np.sqrt(prior.noise[0]))
    truth = "Each run draws new true means from the beliefs, and normal outcomes around them."
    return Setting(beliefs.arms, means, noise, scale, prior, truth)


def _from_outcomes(table: Log | PotentialOutcomes, frame: Frame) -> Setting:
    if isinstance(table, Log):
        outcome = table.outcome
        seen = ~np.isnan(outcome)
        counts = np.bincount(table.arm[seen], minlength=frame.arms)
        values = outcome[seen][np.argsort(table.arm[seen].astype(np.uint16), kind="stable")]
    else:
        counts, values = np.full(frame.arms, table.values.shape[1]), table.values.ravel()
    _refuse_empty(table, counts)
    binary = is_binary(values)
    scale, prior = working_units(values, 0, binary, frame)
    samples = np.split(in_working_units(scale, values), np.cumsum(counts)[:-1])
    means = Means(np.array([sample.mean() for sample in samples]))
    noise = Binary() if binary else Resampled(Pools.of(samples), np.ones(frame.arms))
    truth = "Outcomes are resampled from each arm's own, so the arms' means in the file count as the truth."
    return Setting(table.arms, means, noise, scale, prior, truth, notes=left_out(table))


def _from_summary(table: ArmSummary, frame: Frame) -> Setting:
    seen = table.n > 0
    arm, n = table.arm[seen], table.n[seen].astype(float)
    units = np.bincount(arm, n, frame.arms)
    _refuse_empty(table, units)
    scale, prior = working_units(table.mean[seen], table.sd.max(), table.binary, frame)
    means = Means(np.bincount(arm, n * in_working_units(scale, table.mean[seen])) / units)
    if table.binary:
        return Setting(table.arms, means, Binary(), scale, prior, "Outcomes are 0 or 1, at the rates in the file.")
    freedom = np.bincount(arm, n - 1)
    if thin := [name for name, count in zip(table.arms, freedom, strict=True) if not count]:
        raise NeymanError(f"{table.source} has no sd for {listing(thin)}. Give each arm a row of at least two units.")
    spread = np.sqrt(np.bincount(arm, (n - 1) * (table.sd[seen] / scale.unit) ** 2) / freedom)
    noise = Resampled(standard_pool("normal"), spread)
    return Setting(table.arms, means, noise, scale, prior, "Outcomes are normal, with the means and sds in the file.")


def _refuse_empty(table: Table, counts: Any) -> None:
    if empty := [name for name, count in zip(table.arms, counts, strict=True) if not count]:
        raise NeymanError(
            f"{table.source} has no outcomes for the arm {listing(empty)}, so its truth is unknown. "
            "Remove the arm, or simulate from --beliefs alone."
        )
