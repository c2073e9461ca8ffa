"""One design under one estimator on one population: its runs, and the row that sums them up."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.specs import Spec
from neyman_cli.core.streams import run_keys
from neyman_cli.designs.problem import Problem, Truth
from neyman_cli.designs.registry import Design, configure_design
from neyman_cli.results.effect import DesignRow, PopulationRow, ProbabilityPath
from neyman_cli.results.result import finite
from neyman_cli.simulation.effect.kernel import path_units, run_block
from neyman_cli.simulation.effect.population import Population, ratio
from neyman_cli.simulation.effect.tallies import TALLIES
from neyman_cli.simulation.moments import Moments


class Job(NamedTuple):
    label: str
    design: Design
    estimator: str
    population: Population
    spreads: PopulationRow


class Tallied(NamedTuple):
    names: tuple[str, ...]
    figures: Moments
    path: Moments

    def merge(self, other: "Tallied") -> "Tallied":
        return Tallied(self.names, self.figures.merge(other.figures), self.path.merge(other.path))


def plan_jobs(specs: Sequence[Spec], estimator: str, population: Population, minimize: bool) -> list[Job]:
    centred = TALLIES[estimator].centred
    spreads = population.spreads(estimator, centred)
    worst, best = sorted(map(float, (population.values.min(), population.values.max())), reverse=minimize)
    problem = Problem(population.units, centred, Truth(spreads.best_p, worst, best))
    return [Job(spec.text, configure_design(spec, problem), estimator, population, spreads) for spec in specs]


def run_jobs(jobs: Sequence[Job], seed: int, alpha: float, minimize: bool, runs: range) -> list[Tallied]:
    keys = run_keys(seed, runs)
    return [_run_job(job, keys, alpha, minimize) for job in jobs]


def _run_job(job: Job, keys: np.ndarray, alpha: float, minimize: bool) -> Tallied:
    tally, population = TALLIES[job.estimator], job.population
    block = run_block(job.design, tally, population.values, tally.origins(population.means), keys)
    measured = tally.measure(block.sums, population, alpha)
    total_effect, gain = (
        value * (-1 if minimize else 1) for value in (population.units * population.ate, block.totals.gain)
    )
    figures = {
        "t_var": measured.t_var,
        "neyman_regret": block.sums.variance - population.units * job.spreads.oracle_t_var,
        "outcome_regret": max(total_effect, 0) - gain,
        "bias": measured.error,
        "coverage": np.abs(measured.error) <= measured.radius,  # a run with no interval counts as a miss
        "ci_width": 2 * measured.radius,
        "power": np.abs(population.ate + measured.error) > measured.radius,
        "no_interval": np.isnan(measured.radius),
        "mean_p": block.totals.p / population.units,
        **measured.extras,
    }
    return Tallied(tuple(figures), Moments.of(np.array(list(figures.values()))), Moments.of(block.path))


def result_row(job: Job, tallied: Tallied) -> DesignRow:
    units, moments = job.population.units, tallied.figures
    means = np.where(moments.runs > 0, moments.mean, np.nan)
    figures = dict(zip(tallied.names, zip(means.tolist(), moments.error.tolist(), strict=True), strict=True))
    t_var, t_var_se = _steadier(figures.pop("t_var"), figures.pop("plain_t_var", None))
    rmse = math.sqrt(t_var / units)
    every = {
        "t_var": (t_var, t_var_se),
        "vs_coin": (ratio(t_var, job.spreads.coin_t_var), ratio(t_var_se, job.spreads.coin_t_var)),
        "vs_oracle": (ratio(t_var, job.spreads.oracle_t_var), ratio(t_var_se, job.spreads.oracle_t_var)),
        "rmse": (rmse, t_var_se / (2 * units * rmse) if rmse else 0.0),
        **figures,
    }
    row: dict[str, Any] = {}
    for name, (mean, error) in every.items():
        row |= {name: finite(mean), f"{name}_se": error}
    return DesignRow(design=job.label, estimator=job.estimator, units=units, ate=job.population.ate, **row)


def _steadier(conditional: tuple[float, float], plain: tuple[float, float] | None) -> tuple[float, float]:
    """Of two unbiased means, each with its error. A linearised error goes wild where probabilities near 0 or 1."""
    if plain is None:
        return conditional
    agrees = conditional[0] > 0 and abs(conditional[0] - plain[0]) <= 6 * plain[1]
    return conditional if agrees and conditional[1] <= plain[1] else plain


def path_row(job: Job, tallied: Tallied) -> ProbabilityPath:
    units, path = path_units(job.population.units), tallied.path
    return ProbabilityPath(job.label, job.estimator, units, path.mean.tolist(), path.sd.tolist())
