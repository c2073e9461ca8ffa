"""Any two-arm table as potential outcomes, with a sentence on how they came about."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.seeds import generator
from neyman_cli.model.data import ArmSummary, Log, PotentialOutcomes
from neyman_cli.model.dropped import left_out
from neyman_cli.simulation.imputation import ASSUMPTIONS, MAX_CELLS, Recipe, impute_log

DEFAULT_SUMMARY_UNITS = 1_000_000  # at most


class Outcomes(NamedTuple):
    values: Floats  # 2 x units
    origin: str  # empty if the file held both outcomes
    notes: list[str]


def both_outcomes(table: Log | ArmSummary | PotentialOutcomes, units: int | None, seed: int) -> Outcomes:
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
    return Outcomes(table.values, "", [])


def _from_log(log: Log, units: int, seed: int) -> Outcomes:
    outcome = log.outcome
    present = ~np.isnan(outcome)
    arm, seen = log.arm[present], outcome[present]
    unordered = _is_monotone(arm) or _is_monotone(seen)
    longer = units > len(seen)
    imputed = impute_log(log, Recipe(units=units if longer else None, shuffle=unordered, seed=seed))
    origin = f"Each unit's unseen outcome was imputed by the quantile method, assuming that {ASSUMPTIONS['quantile']}."
    origin += f" The trial was repeated to reach {units:,} units." * longer
    origin += " The file is sorted, so its rows were shuffled." * unordered
    return Outcomes(imputed.values, origin, left_out(log))


def _is_monotone(values: np.ndarray) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def _from_summary(summary: ArmSummary, units: int, seed: int) -> Outcomes:
    ranks = (generator(seed, "summary").permutation(units) + 0.5) / units
    normal = ndtri(ranks)
    values = np.empty((2, units))
    for arm, name in enumerate(summary.arms):
        n, mean, sd = summary.pooled(arm)
        if n < 2:
            raise NeymanError(f"{summary.source}: too few units. The arm '{name}' has {n} and needs at least 2.")
        values[arm] = ranks < mean if summary.binary else mean + sd * normal / normal.std()
    shape = "0/1 outcomes at each arm's rate" if summary.binary else "normal outcomes with each arm's mean and sd"
    return Outcomes(values, f"The summary was expanded to {shape}, assuming that {ASSUMPTIONS['quantile']}.", [])
