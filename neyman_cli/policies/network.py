"""The small network behind `pg`, with its adjoint. All arms share it, and a softmax turns its scores into shares."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.policies.planning import boundary
from neyman_cli.policies.problem import Beliefs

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
