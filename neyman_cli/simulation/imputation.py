"""Four ways to fill in the outcomes that a trial did not see. Each returns an arms x units array."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neyman_cli.core.arrays import Floats, Ints, is_binary
from neyman_cli.core.errors import NeymanError, check_range, listing
from neyman_cli.core.seeds import generator
from neyman_cli.inference.regression import predictions
from neyman_cli.inference.regressors import Regressors, regressors_of
from neyman_cli.model.data import Log
from neyman_cli.model.groups import rows_by
from neyman_cli.options.impute import MAX_CELLS, Recipe


@dataclass(frozen=True)
class SeenOutcomes:
    """The rows of a log that have an outcome."""

    arms: tuple[str, ...]
    arm: Ints
    outcome: Floats
    weight: Floats  # 1/q, so that each arm stands for all units

    @cached_property
    def members(self) -> list[Ints]:
        return rows_by(self.arm, len(self.arms))

    @cached_property
    def binary(self) -> bool:
        return is_binary(self.outcome)

    @cached_property
    def effects(self) -> Floats:
        """Each arm's mean minus the control's."""
        means = [np.average(self.outcome[rows] - self.outcome[0], weights=self.weight[rows]) for rows in self.members]
        return np.array(means) - means[0]


def by_quantile(trial: SeenOutcomes, rows: Ints, copy: Ints, rng: Generator) -> Floats:
    """Each arm's value at the unit's rank in its own arm. Every copy breaks ties anew."""
    rank = np.empty((copy[-1] + 1, len(trial.arm)))
    ladders = []
    for members in trial.members:
        shuffled = rng.permuted(np.broadcast_to(members, (len(rank), len(members))), axis=1)
        ranked = np.take_along_axis(shuffled, np.argsort(trial.outcome[shuffled], axis=1, kind="stable"), axis=1)
        widths = trial.weight[ranked] / trial.weight[members].sum()
        tops = np.cumsum(widths, axis=1)
        # Anywhere in the unit's own slice, as a midpoint could step over the other arm's largest values.
        np.put_along_axis(rank, ranked, tops - widths * rng.random(ranked.shape), axis=1)
        ladders.append((trial.outcome[ranked[0]], tops[0]))
    ranks = rank[copy, rows]
    order = np.argsort(ranks)  # searching in order is several times faster
    values = np.empty((len(ladders), len(rows)))
    for arm, (outcomes, tops) in enumerate(ladders):
        values[arm, order] = outcomes[np.searchsorted(tops[:-1], ranks[order])]
    return values


def by_resampling(trial: SeenOutcomes, rows: Ints, rng: Generator) -> Floats:
    return np.array([trial.outcome[_draw(trial, members, len(rows), rng)] for members in trial.members])


def by_constant(trial: SeenOutcomes, rows: Ints, effects: Sequence[float], noise: float, rng: Generator) -> Floats:
    """The seen outcome, shifted. `effects` start with the control's 0."""
    shift = np.subtract.outer(effects, effects)  # to an arm, from an arm
    seen, arm = trial.outcome[rows], trial.arm[rows]
    if not trial.binary:
        return seen + shift[:, arm] + (rng.normal(0, noise, (len(effects), len(rows))) if noise else 0)
    if noise:
        raise NeymanError("--noise would take 0/1 outcomes off 0 and 1. Leave it out.")
    rates = np.array([np.average(trial.outcome[members], weights=trial.weight[members]) for members in trial.members])
    room = np.where(shift > 0, 1 - rates, rates)
    if (np.abs(shift) > room + 1e-12).any():
        raise NeymanError("--effect would take a rate outside 0 to 1. For 0/1 outcomes, two points are 0.02.")
    # The fewest flips that move the rate by the effect.
    flipped = rng.random(len(rows)) * room[:, arm] < np.abs(shift[:, arm])
    return np.where(flipped, shift[:, arm] > 0, seen)


def by_regression(trial: SeenOutcomes, rows: Ints, regressors: Regressors, rng: Generator) -> Floats:
    """Each arm's prediction plus one of its residuals; for 0/1 outcomes, a draw at the predicted rate."""
    values = np.empty((len(trial.arms), len(rows)))
    for arm, members in enumerate(trial.members):
        predicted, rank = predictions(
            trial.outcome - (0.0 if trial.binary else trial.outcome[0]), regressors, members, trial.weight
        )
        if rank >= len(members):
            raise NeymanError(
                f"The arm '{trial.arms[arm]}' has {len(members)} outcomes, too few to fit {regressors.terms} "
                "coefficients and leave residuals. Use fewer covariates, or --method quantile."
            )
        if trial.binary:
            values[arm] = rng.random(len(rows)) < predicted[rows]
        else:
            donors = _draw(trial, members, len(rows), rng)
            values[arm] = trial.outcome[donors] + (predicted[rows] - predicted[donors])
    return values


def _draw(trial: SeenOutcomes, members: Ints, size: int, rng: Generator) -> Ints:
    weights = trial.weight[members]
    return rng.choice(members, size, p=weights / weights.sum() if np.ptp(weights) else None)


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
        values = by_quantile(trial, rows, copy, rng)
    elif recipe.method == "resample":
        values = by_resampling(trial, rows, rng)
    elif recipe.method == "constant":
        values = by_constant(trial, rows, _effects(trial, recipe.effect), recipe.noise, rng)
    else:
        values = by_regression(trial, rows, _covariates(log, seen_rows), rng)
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


def _seen(log: Log) -> tuple[SeenOutcomes, Ints]:
    rows = np.flatnonzero(~np.isnan(log.outcome))
    arm = log.arm[rows]
    for name, count in zip(log.arms, np.bincount(arm, minlength=len(log.arms)), strict=True):
        if count < 2:
            raise NeymanError(
                f"{log.source}: too few rows. The arm '{name}' has {count} outcomes and needs at least 2."
            )
    weight = np.ones(len(rows)) if log.p_drawn is None else 1 / log.p_drawn[rows]
    return SeenOutcomes(log.arms, arm, log.outcome[rows], weight), rows


def _effects(trial: SeenOutcomes, given: Sequence[float]) -> list[float]:
    others = len(trial.arms) - 1
    if len(given) not in (0, 1, others):
        raise NeymanError(f"--effect takes one number, or one for each of: {listing(trial.arms[1:])}.")
    return [0.0, *np.broadcast_to(given, others)] if given else list(trial.effects)


def _covariates(log: Log, rows: Ints) -> Regressors:
    if not log.covariates:
        raise NeymanError("--method regression needs --covariates.")
    return regressors_of(log.take(rows).covariates, len(log.arms))


def _normalized(values: Floats) -> Floats:
    low, high = values.min(), values.max()
    if low == high:
        raise NeymanError(f"--normalize needs outcomes that vary, and all are {low:g}.")
    return (values - low) / (high - low)
