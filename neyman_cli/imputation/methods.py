"""Four ways to fill in the outcomes that a trial did not see. Each returns an arms x units array."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from neyman_cli.arrays import Floats, Ints, is_binary
from neyman_cli.errors import NeymanError
from neyman_cli.estimators.lin import Regression, predictions
from neyman_cli.estimators.regressors import Regressors
from neyman_cli.estimators.tally import rows_by


@dataclass(frozen=True)
class Trial:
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


def by_quantile(trial: Trial, rows: Ints, copy: Ints, rng: Generator) -> Floats:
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


def by_resampling(trial: Trial, rows: Ints, rng: Generator) -> Floats:
    return np.array([trial.outcome[_draw(trial, members, len(rows), rng)] for members in trial.members])


def by_constant(trial: Trial, rows: Ints, effects: Sequence[float], noise: float, rng: Generator) -> Floats:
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


def by_regression(trial: Trial, rows: Ints, regressors: Regressors, rng: Generator) -> Floats:
    """Each arm's prediction plus one of its residuals; for 0/1 outcomes, a draw at the predicted rate."""
    regression = Regression(
        trial.outcome, 0.0 if trial.binary else trial.outcome[0], regressors, None, 1 / trial.weight
    )
    values = np.empty((len(trial.arms), len(rows)))
    for arm, members in enumerate(trial.members):
        predicted, rank = predictions(regression, members)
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


def _draw(trial: Trial, members: Ints, size: int, rng: Generator) -> Ints:
    weights = trial.weight[members]
    return rng.choice(members, size, p=weights / weights.sum() if np.ptp(weights) else None)
