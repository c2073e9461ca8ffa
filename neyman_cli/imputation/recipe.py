"""From a log to a table of potential outcomes: choose the rows, fill them in, then rearrange and rescale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neyman_cli.arrays import Floats, Ints
from neyman_cli.errors import NeymanError, check_choice, check_range, listing
from neyman_cli.estimators.regressors import Regressors
from neyman_cli.imputation import methods
from neyman_cli.imputation.methods import Trial
from neyman_cli.seeds import generator
from neyman_cli.tables.covariates import regressors_of
from neyman_cli.tables.logs import select_rows
from neyman_cli.tables.numbers import MAX_MAGNITUDE
from neyman_cli.tables.shapes import Log

MAX_CELLS = 100_000_000  # units x arms

ASSUMPTIONS = {
    "quantile": "a unit keeps its rank: one that did well in its own arm would have done as well in any other",
    "constant": "the effect is the same for every unit",
    "resample": "a unit's outcomes in different arms are unrelated",
    "regression": "a unit's outcomes in different arms are related only through its covariates",
}


@dataclass(frozen=True)
class Recipe:
    method: str = "quantile"
    effect: Sequence[float] = ()  # of each arm but the control
    noise: float = 0.0
    copies: int | None = None
    units: int | None = None
    shuffle: bool = False
    normalize: bool = False
    swap_first: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("--method", self.method, ASSUMPTIONS)
        if self.method != "constant" and (self.effect or self.noise):
            raise NeymanError(f"--effect and --noise belong to --method constant, not {self.method}.")
        if self.copies is not None and self.units is not None:
            raise NeymanError("Give either --copies or --units, not both.")
        for effect in self.effect:
            check_range("--effect", effect, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        check_range("--noise", self.noise, 0, MAX_MAGNITUDE)
        for option, size in ("--copies", self.copies), ("--units", self.units):
            if size is not None:
                check_range(option, size, 1, MAX_CELLS)


class Imputed(NamedTuple):
    values: Floats  # arms x units
    rows: Ints  # the row of the log behind each unit
    copy: Ints  # counted from 0


def impute_log(log: Log, recipe: Recipe) -> Imputed:
    trial, seen_rows = _seen(log)
    units = recipe.units or (recipe.copies or 1) * len(seen_rows)
    if units * len(log.arms) > MAX_CELLS:
        raise NeymanError(f"{units:,} units x {len(log.arms):,} arms is past the limit of {MAX_CELLS:,} outcomes.")
    rng = generator(recipe.seed, "impute")
    whole, rest = divmod(units, len(seen_rows))
    # A part of a copy is a random part: the first rows of a sorted file are no fair sample.
    part = np.sort(rng.choice(len(seen_rows), rest, replace=False))
    rows = np.concatenate([np.tile(np.arange(len(seen_rows)), whole), part])
    copy = np.arange(units) // len(seen_rows)
    if recipe.method == "quantile":
        values = methods.by_quantile(trial, rows, copy, rng)
    elif recipe.method == "resample":
        values = methods.by_resampling(trial, rows, rng)
    elif recipe.method == "constant":
        values = methods.by_constant(trial, rows, _effects(trial, recipe.effect), recipe.noise, rng)
    else:
        values = methods.by_regression(trial, rows, _covariates(log, seen_rows), rng)
    values[trial.arm[rows], np.arange(units)] = trial.outcome[rows]
    if recipe.shuffle:
        order = rng.permutation(units)
        values, rows, copy = values[:, order], rows[order], copy[order]
    if recipe.normalize:
        values = _normalized(values)
    return Imputed(swap_first_units(values, recipe.swap_first), seen_rows[rows], copy)


def swap_first_units(values: Floats, count: int) -> Floats:
    """Exchange the two outcomes of the first units, to mislead a design that learns early."""
    check_range("--swap-first", count, 0, values.shape[1])
    if not count:
        return values
    if len(values) != 2:
        raise NeymanError(f"--swap-first needs two arms, not {len(values)}.")
    return np.concatenate([values[::-1, :count], values[:, count:]], axis=1)


def _seen(log: Log) -> tuple[Trial, Ints]:
    rows = np.flatnonzero(~np.isnan(log.outcome))
    arm = log.arm[rows]
    for name, count in zip(log.arms, np.bincount(arm, minlength=len(log.arms)), strict=True):
        if count < 2:
            raise NeymanError(
                f"{log.source}: too few rows. The arm '{name}' has {count} outcomes and needs at least 2."
            )
    weight = np.ones(len(rows)) if log.p_drawn is None else 1 / log.p_drawn[rows]
    return Trial(log.arms, arm, log.outcome[rows], weight), rows


def _effects(trial: Trial, given: Sequence[float]) -> list[float]:
    others = len(trial.arms) - 1
    if len(given) not in (0, 1, others):
        raise NeymanError(f"--effect takes one number, or one for each of: {listing(trial.arms[1:])}.")
    return [0.0, *np.broadcast_to(given, others)] if given else list(trial.effects)


def _covariates(log: Log, rows: Ints) -> Regressors:
    if not log.covariates:
        raise NeymanError("--method regression needs --covariates.")
    return regressors_of(select_rows(log, rows).covariates, len(log.arms))


def _normalized(values: Floats) -> Floats:
    low, high = values.min(), values.max()
    if low == high:
        raise NeymanError(f"--normalize needs outcomes that vary, and all are {low:g}.")
    return (values - low) / (high - low)
