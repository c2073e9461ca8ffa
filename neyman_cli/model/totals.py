"""Whether the rows of a summary are separate batches, or running totals that each hold the earlier ones."""

import math

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.model.data import ArmSummary

CORRECTION = 0.01  # a running total may fall by this share, as when bots are removed
ACCRUAL = 0.02  # of a mean's variance, for earlier units whose outcomes still change
TAIL = 4  # degrees of freedom: an effect that changes in time must not pass for fresh noise
ODDS_PER_RISE = 1.5
SURELY, PERHAPS = math.log(50), math.log(5)
STEADY_GROWTH, MOST_STEPS, FEW_STEPS = 1.25, 0.75, 3


def are_running_totals(summary: ArmSummary, batch: Ints, block: Ints) -> bool | None:
    """None where the figures do not settle it.

    Totals never fall. And from one total to the next the gaps between arms move far less than between separate
    batches, since most units are the same. What all arms share, such as a trend, is left out of that comparison.
    """
    series = block * np.int64(len(summary.arms)) + summary.arm
    order = np.lexsort((batch, series))
    same = series[order][1:] == series[order][:-1]
    before, after = order[:-1][same], order[1:][same]
    n = summary.n.astype(float)
    counts = [n, np.round(n * np.nan_to_num(summary.mean))] if summary.binary else [n]
    if any((each[after] < (1 - CORRECTION) * each[before]).any() for each in counts):
        return False
    steps = len(np.unique(batch)) - 1
    rises = float(np.mean(n[after] > n[before])) if len(after) else 0.0
    grown = n[batch == batch.max()].sum() >= STEADY_GROWTH * n[batch == batch.min()].sum()
    if not rises or (steps <= FEW_STEPS and not grown):  # batches of about one size often rise a little by chance
        return False
    evidence = (rises * steps - 1) * math.log(ODDS_PER_RISE)
    usable = (n[before] > 0) & (summary.sd[after] > 0)
    before, after = before[usable], after[usable]
    _, step = np.unique(batch[after] * np.int64(block.max() + 1) + block[after], return_inverse=True)
    change, variance = summary.mean[after] - summary.mean[before], summary.sd[after] ** 2
    as_totals = variance * (np.maximum(1 / n[before] - 1 / n[after], 0) + ACCRUAL / n[after])
    as_batches = variance * (1 / n[before] + 1 / n[after])
    evidence += _log_likelihood(change, as_totals, step) - _log_likelihood(change, as_batches, step)
    if evidence > SURELY:
        return True
    # Totals move as much as batches if the effect changes in time, so steady growth is never cleared by this test.
    return None if evidence > PERHAPS or (grown and rises >= MOST_STEPS) else False


def _log_likelihood(change: Floats, variance: Floats, step: Ints) -> float:
    """Of the changes about their step's mean, under Student's distribution, up to a constant."""
    precision, arms = np.bincount(step, 1 / variance), np.bincount(step)
    gaps = change - (np.bincount(step, change / variance) / precision)[step]
    misfit = (TAIL + arms - 1) * np.log1p(np.bincount(step, gaps**2 / variance) / TAIL)
    return -float(np.log(variance).sum() + np.log(precision).sum() + misfit.sum()) / 2
