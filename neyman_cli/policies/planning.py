"""Residual Horizon Optimization: the split that would be best if kept for a whole budget of units."""

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.policies.beliefs import Beliefs, tiebroken_mean
from neyman_cli.policies.chances import challengers
from neyman_cli.policies.problem import Decision
from neyman_cli.policies.quadrature import Integral

MOST_MOVES = 40
FARTHEST = 4.0  # in sds; past it the gain from any split drowns in the quadrature's error
MOST_SIGNAL = 300.0  # for each arm; past it the value is flat, and the best split no longer moves


def plan(decision: Decision, budget: float, earning_units: float, rough: bool = False) -> Floats:
    """Plan for `budget` more units. Under the mixed objective, the outcomes of `earning_units` units count too.

    A `rough` plan is one that will be adjusted anyway. It leaves out the floor, and the search among sets of arms.
    """
    problem, history = decision.problem, decision.history
    all_units = history.units.sum(axis=1, keepdims=True) + sum(decision.sizes)
    weight = problem.objective.weight * earning_units / all_units
    beliefs = decision.beliefs._replace(mean=tiebroken_mean(decision.beliefs, decision.ties))
    floor, moves = (0.0, 1) if rough else (problem.floor, MOST_MOVES)
    shares = best_split(beliefs, budget, floor, problem.objective.k, weight, moves)
    if problem.prior is None and not problem.objective.weight:
        return _keep_a_comparison(shares, beliefs)
    return shares


def best_split(
    beliefs: Beliefs,
    budget: float,
    floor: float = 0.0,
    k: int = 1,
    weight: Floats | float = 0.0,
    moves: int = MOST_MOVES,
) -> Floats:
    """Maximise the expected sum of the `k` best final means, plus `weight` times the split's own mean."""
    from neyman_cli.policies.kernels import fill_plans

    runs, arms = beliefs.mean.shape
    rows = np.arange(runs)[:, None]
    variance = np.maximum(beliefs.variance, 1e-60 * beliefs.noise)
    signal = variance * budget / beliefs.noise
    leader = beliefs.mean.argmax(axis=1)[:, None]
    reward = weight * (beliefs.mean - beliefs.mean[rows, leader])

    inside, outside = boundary(beliefs.mean, k)
    mean = beliefs.mean - beliefs.mean[rows, inside]
    rival = np.where(mean >= 0, outside, inside)  # the arm that it would have to trade places with
    half = variance * signal / (2 + signal)  # the variance of the final mean, given half of the budget
    rivals = half[rows, rival]
    if not np.any(weight):
        nearest = (np.abs(mean - mean[rows, rival]) / np.sqrt(half + rivals)).min(axis=1, keepdims=True)
        mean *= FARTHEST / np.maximum(nearest, FARTHEST)
    order = _by_promise(leader, np.abs(mean - mean[rows, rival]), variance, signal, rivals)
    if not np.any(weight):
        signal *= np.minimum(1, MOST_SIGNAL * arms / signal[rows, order[:, :2]].max(axis=1, keepdims=True))
    settled = 100 * np.sqrt(variance.max(axis=1, keepdims=True))  # a greater distance would only cost digits

    parts = np.clip(mean, -settled, settled), variance, signal, reward
    states = np.array([part[rows, order] for part in parts], order="C")
    roots, shares = np.empty((2, runs, arms))
    fill_plans(states, float(floor), moves, Integral.empty(arms, k), np.zeros((6, arms)), roots)
    shares[rows, order] = roots**2 / np.square(roots).sum(axis=1, keepdims=True)
    return floor + max(1 - arms * floor, 0) * shares


def boundary(mean: Floats, k: int) -> tuple[Ints, Ints]:
    """The k-th best arm and the next one, as columns of indexes."""
    ranked = np.argpartition(-mean, (k - 1, k), axis=1)
    return ranked[:, k - 1 : k], ranked[:, k : k + 1]


def _by_promise(leader: Ints, gap: Floats, variance: Floats, signal: Floats, rivals: Floats) -> Ints:
    """The leader, then the best partner for a well-measured leader, then the rest by their own promise.

    Promise is roughly the log of an arm's expected improvement per unit, at the share where that peaks.
    """
    rows = np.arange(len(gap))[:, None]
    share = np.minimum((1 + gap**2 / variance) / (2 * signal), 1)
    own = variance * signal * share / (1 + signal * share)
    both = own + np.array([0.3, 2.5])[:, None, None] * rivals
    squared = gap**2 / both
    promise = np.log(own / share / np.sqrt(both) / (1 + squared * (own / both))) - squared / 2
    alone, as_partner = promise - 0.01 * np.sqrt(squared)  # a gap that only breaks a tie is lost in its square
    as_partner[rows, leader] = -np.inf
    alone[rows, as_partner.argmax(axis=1)[:, None]] = 1e300
    alone[rows, leader] = np.inf
    return np.argsort(-alone, axis=1, kind="stable")


def _keep_a_comparison(shares: Floats, beliefs: Beliefs) -> Floats:
    """Where each batch has its own baseline, an arm is measured only against the others in that batch.

    No comparison gains from giving one arm more than its Neyman share against the quietest other arm.
    """
    rows = np.arange(len(shares))[:, None]
    largest = shares.argmax(axis=1)[:, None]
    others = np.sqrt(beliefs.noise)
    own = others[rows, largest]
    others[rows, largest] = np.inf
    excess = np.maximum(shares[rows, largest] - own / (own + others.min(axis=1, keepdims=True)), 0)
    shares[rows, largest] -= excess
    return shares + excess * challengers(beliefs, largest)
