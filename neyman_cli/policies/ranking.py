"""The beliefs that are reported, and by which arms are ranked. This needs only NumPy.

Planning keeps its prior wide, so that it explores, and that overstates a leader's lead. Here the arms' means are normal
around a common level, and their unknown spread has a half-Cauchy prior whose scale is the error of one arm's mean.
"""

import math
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.model.data import ArmSummary, Log
from neyman_cli.policies.beliefs import Beliefs, Posterior, update
from neyman_cli.policies.evidence import Frame, from_table

LEAST_SPREAD, MOST_SPREAD = 0.1, 10.0  # over the prior's scale; the top grows with the range of the means


class Mixture(NamedTuple):
    """Normal beliefs for each spread on a grid: spreads x runs x arms."""

    weight: Floats  # the spread's probability; one column
    mean: Floats
    apart: Floats  # the variance without what all arms share, which no comparison feels
    variance: Floats

    def average(self, values: Floats) -> Floats:
        return (self.weight * values).sum(axis=0)

    def likely(self) -> "Mixture":
        """Without the spreads that every run rules out."""
        kept = self.weight.max(axis=(1, 2)) > 1e-9
        return Mixture(self.weight[kept] / self.weight[kept].sum(axis=0), *(part[kept] for part in self[1:]))

    @property
    def expected(self) -> Floats:
        return self.average(self.mean)

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.average(self.variance + np.square(self.mean - self.expected)))

    def matched(self, noise: Floats) -> Beliefs:
        """One normal for each arm, fit for comparing them."""
        mean = self.expected
        return Beliefs(mean, self.average(self.apart + np.square(self.mean - mean)), noise)


class Ranking(NamedTuple):
    """Of one experiment, in the outcome's own units."""

    order: Ints  # the arms, best first
    mean: Floats
    sd: Floats
    effect: Floats  # each arm's mean less the first arm's
    effect_sd: Floats


def calibrated(posterior: Posterior) -> Mixture:
    """A given prior is taken at its word."""
    mean, variance, _ = posterior.beliefs
    if posterior.precision is None:
        return Mixture(np.ones((1, len(mean), 1)), mean[None], variance[None], variance[None])
    return shrink(posterior.sample_mean, posterior.precision)


def expected_means(posterior: Posterior) -> Floats:
    """`calibrated(posterior).expected`, at half the cost."""
    if posterior.precision is None:
        return posterior.beliefs.mean
    fit = _fit(posterior.sample_mean, posterior.precision)
    return posterior.sample_mean - np.einsum("sr,sra,sra->ra", fit.weight[..., 0], fit.pull, fit.residual)


def shrink(means: Floats, precision: Floats) -> Mixture:
    """From independent estimates, runs x arms. An arm without data has a precision of 0."""
    weight, between, pull, residual, level_precision = _fit(means, precision)
    shared = (precision * pull * pull).sum(axis=2, keepdims=True) / level_precision
    return Mixture(
        weight=weight,
        mean=means - pull * residual,
        apart=between * pull + np.square(pull - shared) / level_precision,
        variance=between * pull + np.square(pull) / level_precision,
    )


class _SpreadFit(NamedTuple):
    weight: Floats
    between: Floats  # the variance of the arms' true means
    pull: Floats  # how far each estimate moves to the common level
    residual: Floats  # its distance from that level
    level_precision: Floats


def _fit(means: Floats, precision: Floats) -> _SpreadFit:
    precision = precision + ~precision.any(axis=1, keepdims=True)
    all_precision = precision.sum(axis=1, keepdims=True)
    gaps = means - (precision * means).sum(axis=1, keepdims=True) / all_precision
    scale = np.sqrt(np.count_nonzero(precision, axis=1, keepdims=True) / all_precision)
    spread, prior = _spreads(np.abs(gaps * (precision > 0)).max(axis=1, keepdims=True) / scale, means.shape[1])

    between = np.square(spread * scale)
    pull = np.multiply(between.mT, precision.T, order="C").mT  # keeps the runs adjacent; see `History`
    pull += 1
    np.reciprocal(pull, out=pull)
    level_precision = np.einsum("sra,ra->sr", pull, precision)[..., None]
    residual = np.empty_like(pull)
    np.subtract(gaps, np.einsum("sra,ra->sr", pull, precision * gaps)[..., None] / level_precision, out=residual)
    misfit = np.einsum("sra,ra,sra,sra->sr", pull, precision, residual, residual)[..., None]
    fit = (np.log(pull).sum(axis=2, keepdims=True) - misfit - np.log(level_precision)) / 2
    odds = prior * np.exp(fit - fit.max(axis=0))
    return _SpreadFit(odds / odds.sum(axis=0), between, pull, residual, level_precision)


def _spreads(reach: Floats, arms: int) -> tuple[Floats, Floats]:
    """A geometric grid, finer where many arms pin the spread down, and the prior's mass around each point."""
    points = 10 + 2 * math.isqrt(arms)
    step = np.log(np.maximum(MOST_SPREAD, 4 * reach) / LEAST_SPREAD) / points
    edges = LEAST_SPREAD * np.exp(step * np.arange(points + 1)[:, None, None])
    above = np.arctan(1 / edges)
    above[0] = np.pi / 2
    return np.sqrt(edges[1:] * edges[:-1]), above[:-1] - above[1:]


def arms_differ(posterior: Posterior, critical_z: float = 1.645) -> bool:
    """Cochran's test that one experiment's arms are alike, with Wilson and Hilferty's normal form of chi-squared."""
    assert posterior.precision is not None
    means, precision = posterior.sample_mean[0], posterior.precision[0]
    freedom = np.count_nonzero(precision) - 1
    ratio = (precision * np.square(means - np.average(means, weights=precision))).sum() / freedom
    variance = 2 / (9 * freedom)
    return bool(np.cbrt(ratio) > 1 - variance + critical_z * math.sqrt(variance))


def rank_arms(table: Log | ArmSummary, outcome: Floats | None = None, minimize: bool = False) -> Ranking | None:
    """As `allocate` ranks them, or None if there is nothing to go by. `outcome` stands in for a log's own."""
    arms = len(table.arms)
    evidence = from_table(table, np.arange(arms), Frame(arms, minimize), outcome)
    posterior = update(None, evidence.history)
    return _ranking(calibrated(posterior), *evidence.scale) if posterior.informed[0] else None


def shrink_effects(estimates: Floats, errors: Floats, control_error: float, minimize: bool = False) -> Ranking:
    """From effects against a control, which comes first in the answer. Its error is part of theirs. NaN is no data."""
    variance = np.append(control_error**2, np.maximum(errors**2 - control_error**2, errors**2 / 100))
    unit = (-1 if minimize else 1) * float(np.sqrt(np.nanmax(variance)))
    means = np.append(0, estimates) / unit
    precision = np.where(np.isnan(means + variance), 0, 1 / np.maximum(variance / unit**2, 1e-12))
    return _ranking(shrink(np.nan_to_num(means)[None], precision[None]), 0.0, unit)


def _ranking(mixture: Mixture, origin: float, unit: float) -> Ranking:
    mean, gaps = mixture.expected[0], mixture.mean - mixture.mean[..., :1]
    effect = mean - mean[0]
    variance = mixture.average(mixture.apart + mixture.apart[..., :1] + np.square(gaps - effect))[0]
    variance[0] = 0
    order = np.argsort(-mean, kind="stable")
    return Ranking(order, origin + unit * mean, abs(unit) * mixture.sd[0], unit * effect, abs(unit) * np.sqrt(variance))
