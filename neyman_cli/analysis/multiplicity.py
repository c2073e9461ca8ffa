"""Allowing for many comparisons: adjusted p-values, and the level at which each interval must then be made."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from neyman_cli.core.arrays import Floats

DRAWS = 4096
THRESHOLDS = np.array([0.0, 0.5, 1.0, 1.5, 2.0, 2.4, 2.8, 3.2, 3.7, 4.5, 6.0, 9.0])
QUICK_CORRELATED, MAX_CORRELATED = 200, 1000  # comparisons; the work grows with their square


class Family(NamedTuple):
    p_values: Floats  # NaN for a comparison that has no interval
    alpha: float
    correlation: Callable[[], Floats]  # of the estimates that have a p-value; worked out only if it is needed


class Adjustment(NamedTuple):
    p_values: Floats
    alpha: float  # for each interval


def unadjusted(family: Family) -> Adjustment:
    return Adjustment(family.p_values, family.alpha)


def bonferroni(family: Family) -> Adjustment:
    count = len(family.p_values)
    return Adjustment(np.minimum(count * family.p_values, 1.0), family.alpha / count)


def holm(family: Family) -> Adjustment:
    """Holm's test has no useful intervals of its own, so they are Bonferroni's."""
    order, count = np.argsort(family.p_values), len(family.p_values)
    stepped = np.maximum.accumulate(family.p_values[order] * np.arange(count, 0, -1))
    return Adjustment(np.minimum(stepped, 1.0)[np.argsort(order)], family.alpha / count)


def false_discovery(family: Family) -> Adjustment:
    """Benjamini and Hochberg's (1995) test, and the intervals of Benjamini and Yekutieli (2005) that agree with it."""
    order, count = np.argsort(family.p_values), len(family.p_values)
    scaled = family.p_values[order] * count / np.arange(1, count + 1)
    p_values = np.minimum(np.fmin.accumulate(scaled[::-1])[::-1], 1.0)[np.argsort(order)]
    return Adjustment(p_values, family.alpha * max(int(np.sum(p_values < family.alpha)), 1) / count)


def max_t(family: Family) -> Adjustment:
    """The chance that the smallest of all the p-values is as small as each, for jointly normal estimates."""
    tested = np.count_nonzero(~np.isnan(family.p_values))
    if tested < 2:
        return unadjusted(family)
    single = np.log(2 * ndtr(-THRESHOLDS[::-1]))
    anywhere = np.minimum(single + np.log(_separate_tests(family.correlation())[::-1]), 0.0)
    # The last stretch keeps its factor, down to the smallest p-value that a float holds.
    single, anywhere = (np.append(each[0] - 800, np.maximum.accumulate(each)) for each in (single, anywhere))
    with np.errstate(divide="ignore"):
        p_values = np.exp(np.interp(np.log(family.p_values), single, anywhere))
    return Adjustment(p_values, float(np.exp(np.interp(np.log(family.alpha), anywhere, single))))


def _separate_tests(correlation: Floats) -> Floats:
    """For each threshold, the chance that any statistic passes it over the chance that a given one does.

    Each draw makes one statistic pass and counts how many others then do (Owen, Maximov and Chertkov 2019). The
    result lies between 1 and Bonferroni's factor, and is as precise far in the tail as near the centre.
    """
    count = len(correlation)
    each = -(-DRAWS // count)
    forced, depth = np.repeat(np.arange(count), each), np.tile((np.arange(each) + 0.5) / each, count)
    values, vectors = np.linalg.eigh(correlation)
    root = (vectors * np.sqrt(np.maximum(values, 0.0))) @ vectors.T  # the one root that no sign or rotation changes
    free = root.astype(np.float32) @ np.random.default_rng(0).standard_normal((count, len(forced)), np.float32)
    slopes = correlation.astype(np.float32)[:, forced]
    rest = free - slopes * free[forced, np.arange(len(forced))]
    beyond = ndtri(depth * ndtr(-THRESHOLDS[:, None])).astype(np.float32)
    passing = (
        (abs(rest - slopes * value) >= z).sum(axis=0) for z, value in zip(THRESHOLDS.tolist(), beyond, strict=True)
    )
    return np.array([count * np.mean(1 / np.maximum(passed, 1)) for passed in passing])


class Correction(NamedTuple):
    adjust: Callable[[Family], Adjustment]
    simultaneous: bool  # whether its intervals all hold at once
    sentence: str  # for the methods section, with a place for the number of comparisons


_ALL_AT_ONCE = "The intervals hold for all of them at once, and so also for an arm that was picked because it leads."
METHODS = {
    "max-t": Correction(
        max_t, True, "Adjusted figures allow for all {:,} comparisons and their correlation (max-t). " + _ALL_AT_ONCE
    ),
    "holm": Correction(
        holm,
        True,
        "Adjusted p-values use Holm's rule over {:,} comparisons, and intervals Bonferroni's. " + _ALL_AT_ONCE,
    ),
    "bonferroni": Correction(
        bonferroni, True, "Adjusted figures use Bonferroni's rule over {:,} comparisons. " + _ALL_AT_ONCE
    ),
    "fdr": Correction(
        false_discovery,
        False,
        "Adjusted figures limit the expected share of false findings among the {:,} comparisons that are called "
        "clear (Benjamini and Hochberg).",
    ),
    "none": Correction(
        unadjusted, False, "Each of the {:,} intervals holds on its own, with no allowance for the others."
    ),
}
