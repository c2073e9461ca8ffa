"""Plan for the confirmed win: that the pick is the best arm, and that `analyze` shows it to beat the control.

`analyze` adds up each batch's z-score for an arm against the control, weighted by the root of the batch's size. That
sum so far is known, and what a split would add to it can be foreseen from the beliefs.
"""

from statistics import NormalDist

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.policies.beliefs import History
from neyman_cli.policies.chances import chance_of_best
from neyman_cli.policies.problem import Decision

ALPHA = 0.025  # one side of the usual interval
CONTENDERS = 3
CONTROL_SHARES = np.array([0.04, 0.12, 0.22, 0.32, 0.42, 0.5])
FOCUS = np.array([0.0, 0.45, 0.9])  # the part of the treatments' units that leaves the search for the likely winners
SEARCH_WORTH = 0.3  # how the log chance of the right pick grows with the log of the search's units, in full doubt
SMOOTHING = 0.003  # splits whose log chances are this close are averaged, so that shares move smoothly with the data


def critical_z(alpha: float, arms: int) -> float:
    """One-sided, by Bonferroni's rule over the treatments."""
    return -NormalDist().inv_cdf(alpha / (arms - 1))


def scores(history: History, noise: Floats, arms: Ints, control: int) -> tuple[Floats, Floats]:
    """For `arms` (runs x any), the weighted sum of z-scores so far, and its variance."""
    sizes = history.n.sum(axis=2, keepdims=True)
    n, mean = (np.take_along_axis(part, arms[:, None], axis=2) for part in (history.n, history.mean))
    base_n, base_mean = history.n[..., [control]], history.mean[..., [control]]
    scatter = np.take_along_axis(noise, arms, axis=1)[:, None] * base_n + noise[:, None, [control]] * n
    precision = n * base_n / np.maximum(scatter, 1e-300)
    return (np.sqrt(sizes * precision) * (mean - base_mean)).sum(axis=1), (sizes * (precision > 0)).sum(axis=1)


def with_confirmation(search: Floats, decision: Decision, control: int) -> Floats:
    """Take from the `search` for the best arm what the control and the likely winners need, and no more."""
    problem, (mean, variance, noise) = decision.problem, decision.beliefs
    rows, left = np.arange(len(search))[:, None], float(sum(decision.sizes))
    chance = chance_of_best(decision.beliefs) + 1e-12 * (1 + decision.ties)
    chance[:, control] = 0
    chance = _normalised(chance)
    likely = _normalised(chance**2)
    others = search + 1e-9 * likely
    others[:, control] = 0
    others = _normalised(others)

    # The candidates lie along two new first axes.
    focus = FOCUS[:, None, None] if problem.objective.is_simple else np.zeros((1, 1, 1))
    kept = CONTROL_SHARES[:, None, None, None]
    top = np.argsort(-chance, axis=1)[:, : min(CONTENDERS, problem.arms - 1)]
    share = (1 - kept) * (focus * likely[rows, top] + (1 - focus) * others[rows, top]) + 1e-12
    gain = left / np.sqrt(noise[rows, top] / share + noise[:, [control]] / kept)

    # Were a contender the best arm, its mean would be about the leader's, and better known than it is now.
    effect = mean[rows, top].max(axis=1, keepdims=True) - mean[:, [control]]
    effect_variance = variance[rows, top] / 2 + variance[:, [control]]
    so_far, seen = scores(decision.history, noise, top, control)
    wanting = critical_z(ALPHA, problem.arms) * np.sqrt(seen + left) - so_far
    z = (gain * effect - wanting) / np.sqrt(left + gain**2 * effect_variance)
    confirmed = (chance[rows, top] * _normal_below(z)).sum(axis=-1, keepdims=True)
    doubt = 1 - chance.max(axis=1, keepdims=True)
    value = np.log(confirmed) + SEARCH_WORTH * doubt * np.log((1 - kept) * (1 - focus / 2))

    odds = np.exp((value - value.max(axis=(0, 1))) / SMOOTHING)
    odds /= odds.sum(axis=(0, 1))
    chosen_focus, chosen_share = (odds * focus).sum(axis=(0, 1)), (odds * kept).sum(axis=(0, 1))
    chosen_share = np.maximum(chosen_share, search[:, [control]])
    shares = (1 - chosen_share) * (chosen_focus * likely + (1 - chosen_focus) * others)
    shares[:, [control]] = chosen_share
    return shares


def _normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=1, keepdims=True)


def _normal_below(z: Floats) -> Floats:
    """Within 0.0002 of the normal distribution function (Page 1977)."""
    z = np.clip(z, -6, 6)
    return 1 / (1 + np.exp(-z * (1.5976 + 0.070566 * z * z)))
