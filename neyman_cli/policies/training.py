"""The pathwise policy gradient: differentiate whole experiments in the normal limit, where mean' = mean + tau Z."""

import math
from collections.abc import Callable

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.policies import network
from neyman_cli.policies.network import Weights
from neyman_cli.policies.problem import Beliefs, Problem

LEARNING_RATE = 0.02
ARMS_PER_STEP = 2560  # episodes x arms


def value_and_gradient(weights: Weights, problem: Problem, shocks: Floats, label: Floats) -> tuple[float, Weights]:
    """The objective's mean over episodes, whose standard normal `shocks` are batches x episodes x arms."""
    assert problem.prior is not None
    sizes, (k, weight) = problem.batch_sizes, problem.objective
    mean, variance, noise = (np.broadcast_to(part, label.shape) for part in problem.prior)
    variance = np.maximum(variance, network.LEAST_VARIANCE * noise)
    free, start, total = max(1 - problem.arms * problem.floor, 0), mean, sum(sizes)
    value, steps = 0.0, []
    for batch, size in enumerate(sizes):
        trace = network.forward(weights, Beliefs(mean, variance, noise), label, sizes[batch:], total, k)
        shares = problem.floor + free * trace.shares
        kept = 1 / (1 + variance * size * shares / noise)
        move = variance * np.sqrt(kept * size * shares / noise) * shocks[batch]
        value += weight * size / total * (shares * mean).sum()
        steps.append((trace, shares, mean, kept, move, weight * size / total))
        mean, variance = mean + move, variance * kept

    picked = np.zeros_like(mean)
    np.put_along_axis(picked, np.argsort(-mean, axis=1)[:, :k], 1, axis=1)
    # The means are martingales, so taking off their average change costs nothing and quiets the gradient.
    by_mean, by_variance = picked - k / problem.arms, np.zeros_like(mean)
    value += (picked * mean).sum() - k / problem.arms * (mean - start).sum()
    gradient = [np.zeros_like(part) for part in weights]
    for trace, shares, mean, kept, move, earning in reversed(steps):
        by_log_move, by_log_next = by_mean * move, by_variance * trace.variance * kept
        by_log_signal = by_log_move * kept / 2 - by_log_next * (1 - kept)
        by_shares = by_log_signal / shares + earning * mean
        through_mean, through_variance = network.backward(weights, trace, free * by_shares, gradient)
        by_variance = (by_log_move / 2 + by_log_next + by_log_signal) / trace.variance + through_variance
        by_mean = by_mean + through_mean + earning * shares
    return float(value) / len(label), [part / len(label) for part in gradient]


def fit(problem: Problem, steps: int, rng: "np.random.Generator", advance: Callable[[float], None]) -> Weights:
    """Adam on fresh episodes, in single precision, with a rate that falls to 0."""
    weights = [part.astype(np.float32) for part in network.initial_weights(rng)]
    first, second = ([np.zeros_like(part) for part in weights] for _ in range(2))
    shape = max(ARMS_PER_STEP // problem.arms, 32), problem.arms
    usual = math.inf
    for step in range(1, steps + 1):
        shocks = rng.standard_normal((len(problem.batch_sizes), *shape))
        _, gradient = value_and_gradient(weights, problem, shocks, rng.random(shape))
        # A rare episode has a huge gradient. Measured against the usual length, the outcome's unit drops out too.
        length = math.sqrt(sum(np.square(part, dtype=float).sum() for part in gradient)) + 1e-30
        usual = length if step == 1 else 0.9 * usual + 0.1 * min(length, 2 * usual)
        rate = LEARNING_RATE * (1 + math.cos(math.pi * step / (steps + 1))) / 2
        rate *= math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        for part, slope, mean, square in zip(weights, gradient, first, second, strict=True):
            slope /= max(usual, length / 2)
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            part += rate * mean / (np.sqrt(square) + 1e-5)
        advance(1)
    return [part.astype(float) for part in weights]
