"""The small network behind `pg`, and its training by the pathwise policy gradient through whole experiments.

All arms share the network, and a softmax turns its scores into shares.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.policies.beliefs import Beliefs
from neyman_cli.policies.planning import boundary
from neyman_cli.policies.problem import Problem

WIDTHS = (8, 16, 16, 1)
SHAPES = [shape for fan_in, fan_out in pairwise(WIDTHS) for shape in ((fan_out, fan_in), (fan_out, 1))]

LEAST_VARIANCE = 1e-24  # over the noise variance; the features divide by it

Weights = list[Floats]  # each layer's matrix, then its bias


class Trace(NamedTuple):
    """What the adjoint needs from a forward pass."""

    rival: Ints
    z: Floats
    variance: Floats
    signal: Floats
    layers: list[Floats]  # each layer's input: features x (runs x arms)
    shares: Floats


def initial_weights(rng: "np.random.Generator") -> Weights:
    weights: Weights = [rng.normal(0, (columns > 1) / np.sqrt(columns), (rows, columns)) for rows, columns in SHAPES]
    weights[-2] *= 0.1  # start near equal shares
    return weights


def forward(weights: Weights, beliefs: Beliefs, label: Floats, sizes: Sequence[int], total: int, k: int) -> Trace:
    """No feature depends on the outcome's unit or origin. `total` is the units of the whole trained plan."""
    mean, variance, noise = beliefs
    inside, outside = boundary(mean, k)
    rival = np.where(mean >= np.take_along_axis(mean, inside, axis=1), outside, inside)
    z = (mean - np.take_along_axis(mean, rival, axis=1)) / np.sqrt(variance)
    signal = variance * sum(sizes) / noise
    features = np.empty((WIDTHS[0], *mean.shape), weights[0].dtype)
    features[0], features[1], features[2] = np.arcsinh(z), 1 / (1 + z**2), np.log1p(signal) / 2 - 1
    features[3], features[4] = _centred(np.log(variance)), _centred(np.log(noise))
    features[5], features[6], features[7] = 2 * sum(sizes) / total - 1, 2 * sizes[0] / sum(sizes) - 1, 2 * label - 1
    layers = [features.reshape(WIDTHS[0], -1)]
    for matrix, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        hidden = matrix @ layers[-1]
        hidden += bias
        layers.append(np.tanh(hidden, out=hidden))
    scores = (weights[-2] @ layers[-1] + weights[-1]).reshape(mean.shape).astype(float)
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -60))
    return Trace(rival, z, variance, signal, layers, odds / odds.sum(axis=1, keepdims=True))


def backward(weights: Weights, trace: Trace, by_shares: Floats, gradient: Weights) -> tuple[Floats, Floats]:
    """Add the weights' derivatives to `gradient`, and return those of the beliefs' means and variances."""
    rival, z, variance, signal, layers, shares = trace
    by_scores = shares * (by_shares - (shares * by_shares).sum(axis=1, keepdims=True))
    back = by_scores.reshape(1, -1).astype(weights[0].dtype)
    for depth in reversed(range(len(layers))):
        gradient[2 * depth] += back @ layers[depth].T
        gradient[2 * depth + 1] += back.sum(axis=1, keepdims=True)
        back = np.dot(weights[2 * depth].T, back)
        if depth:
            back *= 1 - np.square(layers[depth])
    by_feature = back.reshape(-1, *z.shape)
    by_z = by_feature[0] / np.sqrt(1 + z**2) - by_feature[1] * 2 * z / (1 + z**2) ** 2
    by_gap = by_z / np.sqrt(variance)
    places = rival + z.shape[1] * np.arange(len(z))[:, None]
    by_mean = by_gap - np.bincount(places.ravel(), by_gap.ravel(), z.size).reshape(z.shape)
    by_log_variance = -by_z * z / 2 + by_feature[2] * signal / (1 + signal) / 2 + _centred(by_feature[3])
    return by_mean, by_log_variance / variance


def _centred(values: Floats) -> Floats:
    return values - values.mean(axis=1, keepdims=True)


LEARNING_RATE = 0.02
ARMS_PER_STEP = 2560  # episodes x arms


def value_and_gradient(weights: Weights, problem: Problem, shocks: Floats, label: Floats) -> tuple[float, Weights]:
    """The objective's mean over episodes in the normal limit. Their normal `shocks` are batches x episodes x arms."""
    assert problem.prior is not None
    sizes, (k, weight) = problem.batch_sizes, problem.objective
    mean, variance, noise = (np.broadcast_to(part, label.shape) for part in problem.prior)
    variance = np.maximum(variance, LEAST_VARIANCE * noise)
    free, start, total = max(1 - problem.arms * problem.floor, 0), mean, sum(sizes)
    value, steps = 0.0, []
    for batch, size in enumerate(sizes):
        trace = forward(weights, Beliefs(mean, variance, noise), label, sizes[batch:], total, k)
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
        through_mean, through_variance = backward(weights, trace, free * by_shares, gradient)
        by_variance = (by_log_move / 2 + by_log_next + by_log_signal) / trace.variance + through_variance
        by_mean = by_mean + through_mean + earning * shares
    return float(value) / len(label), [part / len(label) for part in gradient]


def fit(problem: Problem, steps: int, rng: "np.random.Generator", advance: Callable[[float], None]) -> Weights:
    """Adam on fresh episodes, in single precision, with a rate that falls to 0."""
    weights = [part.astype(np.float32) for part in initial_weights(rng)]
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
