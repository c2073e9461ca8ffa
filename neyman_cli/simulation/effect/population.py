"""Any two-arm table as both outcomes of every unit, and the closed forms that follow from them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.seeds import generator
from neyman_cli.designs.arithmetic import neyman_split
from neyman_cli.model.data import ArmSummary, Log, PotentialOutcomes, left_out
from neyman_cli.options.impute import ASSUMPTIONS, MAX_CELLS, Recipe
from neyman_cli.results.effect import PopulationRow
from neyman_cli.results.result import finite
from neyman_cli.simulation.imputation import impute_log

DEFAULT_SUMMARY_UNITS = 1_000_000  # at most


@dataclass(frozen=True)
class Population:
    values: Floats  # 2 x units

    @property
    def units(self) -> int:
        return self.values.shape[1]

    @cached_property
    def means(self) -> tuple[float, float]:
        mean0, mean1 = self.values[:, 0] + (self.values - self.values[:, :1]).mean(axis=1)
        return float(mean0), float(mean1)

    @cached_property
    def ate(self) -> float:
        return float(np.mean(self.values[1] - self.values[0]))

    def spreads(self, estimator: str = "hajek", centred: bool = True) -> PopulationRow:
        y0, y1 = self.values - np.array(self.means)[:, None] * centred
        square0, square1, cross = (float(np.mean(a * b)) for a, b in ((y0, y0), (y1, y1), (y0, y1)))
        s0, s1 = math.sqrt(square0), math.sqrt(square1)
        return PopulationRow(
            estimator,
            self.units,
            neyman_split(s0**2, s1**2),
            s0,
            s1,
            rho=min(max(cross / (s0 * s1), -1.0), 1.0) if s0 * s1 else None,
            kurtosis0=ratio(float(np.mean(np.square(y0 * y0))), square0**2),
            kurtosis1=ratio(float(np.mean(np.square(y1 * y1))), square1**2),
            coin_t_var=float(np.mean(np.square(y0 + y1))),
            oracle_t_var=float(np.mean(np.square(y0 * s1 + y1 * s0))) / (s0 * s1) if s0 * s1 else 0.0,
        )


def ratio(top: float, bottom: float) -> float | None:
    return finite(top / bottom) if bottom else None


class BothOutcomes(NamedTuple):
    values: Floats  # 2 x units
    origin: str  # empty if the file held both outcomes
    notes: list[str]


def both_outcomes(table: Log | ArmSummary | PotentialOutcomes, units: int | None, seed: int) -> BothOutcomes:
    """At least `units` units, where that many are asked for."""
    if len(table.arms) != 2:
        raise NeymanError(
            f"Effect designs compare two arms, and {table.source} has {len(table.arms)}: {listing(table.arms)}. "
            "Use --goal best-arm, or run `neyman impute` and choose two of its columns with --outcomes."
        )
    if units and 2 * units > MAX_CELLS:
        raise NeymanError(f"--units must be at most {MAX_CELLS // 2:,}, not {units:,}.")
    if isinstance(table, Log):
        return _from_log(table, units or 0, seed)
    if isinstance(table, ArmSummary):
        return _from_summary(table, units or min(int(table.n.sum()), DEFAULT_SUMMARY_UNITS), seed)
    if units and units > table.values.shape[1]:
        raise NeymanError(
            f"--units {units:,} is more than the {table.values.shape[1]:,} rows of {table.source}. "
            "`neyman impute --units` makes a longer table from a log."
        )
    return BothOutcomes(table.values, "", [])


def _from_log(log: Log, units: int, seed: int) -> BothOutcomes:
    outcome = log.outcome
    present = ~np.isnan(outcome)
    arm, seen = log.arm[present], outcome[present]
    unordered = _is_monotone(arm) or _is_monotone(seen)
    longer = units > len(seen)
    imputed = impute_log(log, Recipe(units=units if longer else None, shuffle=unordered, seed=seed))
    origin = f"Each unit's unseen outcome was imputed by the quantile method, assuming that {ASSUMPTIONS['quantile']}."
    origin += f" The trial was repeated to reach {units:,} units." * longer
    origin += " The file is sorted, so its rows were shuffled." * unordered
    return BothOutcomes(imputed.values, origin, left_out(log))


def _is_monotone(values: np.ndarray) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def _from_summary(summary: ArmSummary, units: int, seed: int) -> BothOutcomes:
    ranks = (generator(seed, "summary").permutation(units) + 0.5) / units
    normal = ndtri(ranks)
    values = np.empty((2, units))
    for arm, name in enumerate(summary.arms):
        n, mean, sd = summary.pooled(arm)
        if n < 2:
            raise NeymanError(f"{summary.source}: too few units. The arm '{name}' has {n} and needs at least 2.")
        values[arm] = ranks < mean if summary.binary else mean + sd * normal / normal.std()
    shape = "0/1 outcomes at each arm's rate" if summary.binary else "normal outcomes with each arm's mean and sd"
    return BothOutcomes(values, f"The summary was expanded to {shape}, assuming that {ASSUMPTIONS['quantile']}.", [])
