"""From a log to a table of potential outcomes: choose the rows, fill them in, then rearrange and rescale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neyman_cli.arrays import Floats, Ints
from neyman_cli.errors import NeymanError, check_choice, check_range, listing
from neyman_cli.imputation import methods
from neyman_cli.imputation.methods import Trial
from neyman_cli.seeds import generator
from neyman_cli.tables.numbers import MAX_MAGNITUDE
from neyman_cli.tables.shapes import Dropped, Log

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
    dropped: list[Dropped]


def impute_log(log: Log, recipe: Recipe) -> Imputed:
    trial, seen_rows, dropped = _seen(log)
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
    return Imputed(swap_first_units(values, recipe.swap_first), seen_rows[rows], copy, dropped)


def swap_first_units(values: Floats, count: int) -> Floats:
    """Exchange the two outcomes of the first units, to mislead a design that learns early."""
    check_range("--swap-first", count, 0, values.shape[1])
    if not count:
        return values
    if len(values) != 2:
        raise NeymanError(f"--swap-first needs two arms, not {len(values)}.")
    return np.concatenate([values[::-1, :count], values[:, count:]], axis=1)


def describe_dropped(dropped: Sequence[Dropped]) -> list[str]:
    """A note on the rows left out, if there are any."""
    parts = (f"{rows:,} with a {reason}" + (f" in '{arm}'" if arm else "") for reason, arm, rows in dropped)
    return [f"Rows left out: {listing(parts)}."] if dropped else []


def _seen(log: Log) -> tuple[Trial, Ints, list[Dropped]]:
    if len(log.outcomes) > 1:
        raise NeymanError("Give one --outcome here.")
    (outcome,) = log.outcomes.values()
    missing = np.isnan(outcome)
    rows = np.flatnonzero(~missing)
    arm = log.arm[rows].astype(np.int16)  # narrow enough for a radix sort
    for name, count in zip(log.arms, np.bincount(arm, minlength=len(log.arms)), strict=True):
        if count < 2:
            raise NeymanError(
                f"{log.source}: too few rows. The arm '{name}' has {count} outcomes and needs at least 2."
            )
    lost = zip(log.arms, np.bincount(log.arm[missing], minlength=len(log.arms)).tolist(), strict=True)
    dropped = [*log.dropped, *(Dropped("missing outcome", name, count) for name, count in lost if count)]
    weight = np.ones(len(rows)) if log.p_drawn is None else 1 / log.p_drawn[rows]
    return Trial(log.arms, arm, outcome[rows], weight), rows, dropped


def _effects(trial: Trial, given: Sequence[float]) -> list[float]:
    others = len(trial.arms) - 1
    if len(given) not in (0, 1, others):
        raise NeymanError(f"--effect takes one number, or one for each of: {listing(trial.arms[1:])}.")
    return [0.0, *np.broadcast_to(given, others)] if given else list(trial.effects)


def _covariates(log: Log, rows: Ints) -> Floats:
    if not log.covariates:
        raise NeymanError("--method regression needs --covariates.")
    raise NotImplementedError


def _normalized(values: Floats) -> Floats:
    low, high = values.min(), values.max()
    if low == high:
        raise NeymanError(f"--normalize needs outcomes that vary, and all are {low:g}.")
    return (values - low) / (high - low)
