"""What the simulator asks of a design on one population, and the row that sums up its runs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.streams import run_keys
from neyman_cli.results.effect import DesignRow, PopulationRow
from neyman_cli.results.result import finite
from neyman_cli.simulation.effect.population import Population, ratio
from neyman_cli.simulation.moments import Moments


class Tallied(NamedTuple):
    """The runs of one design under one estimator."""

    names: tuple[str, ...]
    figures: Moments
    path: Moments  # of the probability of treatment over time

    @classmethod
    def of(cls, figures: dict[str, Floats], path: Floats | None = None) -> "Tallied":
        values = np.array(list(figures.values()))
        return cls(tuple(figures), Moments.of(values), Moments.of(values[:0] if path is None else path))

    def merge(self, other: "Tallied") -> "Tallied":
        return Tallied(self.names, self.figures.merge(other.figures), self.path.merge(other.path))


class Job(Protocol):
    """One design on one population, under one or more estimators. It must pickle."""

    @property
    def label(self) -> str: ...

    @property
    def population(self) -> Population: ...

    @property
    def yardsticks(self) -> Sequence[PopulationRow]:
        """One for each estimator."""

    @property
    def shares(self) -> Sequence[float] | None:
        """The arms', where the design fixes them."""

    def run(self, keys: Any, alpha: float) -> list[Tallied]:
        """Once for each key, and a tally for each estimator."""

    def log(self, key: Any) -> dict[str, Any]:
        """The columns of the log of the run with this key."""


def run_jobs(jobs: Sequence[Job], seed: int, alpha: float, runs: range) -> list[Tallied]:
    keys = run_keys(seed, runs)
    return [tallied for job in jobs for tallied in job.run(keys, alpha)]


def interval_figures(error: Floats, low: Floats, high: Floats, effects: Floats) -> dict[str, Floats]:
    """For each run, from runs x contrasts of the estimate's and the interval's distances from the true effects."""
    figures = {
        "bias": error,
        "coverage": (low <= 0) & (high >= 0),  # a run with no interval counts as a miss
        "ci_width": np.square(high - low),
        "power": (low + effects > 0) | (high + effects < 0),
        "no_interval": np.isnan(low),
    }
    means = {name: values.mean(axis=1) for name, values in figures.items()}
    return means | {"ci_width": np.sqrt(means["ci_width"])}


def result_row(job: Job, yardstick: PopulationRow, tallied: Tallied) -> DesignRow:
    population, moments = job.population, tallied.figures
    means = np.where(moments.runs > 0, moments.mean, np.nan)
    figures = dict(zip(tallied.names, zip(means.tolist(), moments.error.tolist(), strict=True), strict=True))
    t_var, t_var_se = _steadier(figures.pop("t_var"), figures.pop("plain_t_var", None))
    rmse = math.sqrt(t_var / population.units)
    row: dict[str, Any] = {"t_var": t_var, "t_var_se": t_var_se, "neyman_regret": None, "neyman_regret_se": None}
    row |= {"rmse": rmse, "rmse_se": t_var_se / (2 * population.units * rmse) if rmse else 0.0}
    closed = len(population.arms) == 2 and not population.cluster and yardstick.estimator != "lin"
    for name, bottom in {
        "vs_plain": population.plain_t_vars[0],
        "vs_coin": yardstick.coin_t_var * closed,
        "vs_oracle": yardstick.oracle_t_var * closed,
    }.items():
        row |= {name: ratio(t_var, bottom), f"{name}_se": ratio(t_var_se, bottom)}
    for name, (mean, error) in figures.items():
        row |= {name: finite(mean), f"{name}_se": error}
    return DesignRow(design=job.label, estimator=yardstick.estimator, units=population.units, ate=population.ate, **row)


def _steadier(conditional: tuple[float, float], plain: tuple[float, float] | None) -> tuple[float, float]:
    """Of two unbiased means, each with its error. A linearised error goes wild where probabilities near 0 or 1."""
    if plain is None:
        return conditional
    agrees = conditional[0] > 0 and abs(conditional[0] - plain[0]) <= 6 * plain[1]
    return conditional if agrees and conditional[1] <= plain[1] else plain
