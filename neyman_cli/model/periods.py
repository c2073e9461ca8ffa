"""Batches that a log's probabilities imply, where no column names them."""

from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Ints
from neyman_cli.model.data import Labels, Log

STRETCHES = 20
UNITS_PER_ARM = 10  # in a stretch, at the least


def with_implied_batches(log: Log) -> Log:
    """Where an arm was dropped and no column names batches, start one wherever the probabilities change."""
    if log.probabilities is None or (log.batch and len(log.batch.names) > 1) or log.probabilities.min() > 0:
        return log
    codes = np.concatenate([[0], np.cumsum((log.probabilities[1:] != log.probabilities[:-1]).any(axis=1))])
    if not 0 < 2 * len(log.arms) * codes[-1] < len(codes):  # no change, or runs too short to compare arms in
        return log
    return _with_batches(log, codes, "runs of equal probabilities")


def with_some_batches(log: Log) -> Log:
    """For commands that do not weight: where the probabilities vary and no column names batches, find some."""
    if log.batch or log.p_drawn is None:
        return log
    lowest, highest = np.ones(len(log.arms)), np.zeros(len(log.arms))
    np.minimum.at(lowest, log.arm, log.p_drawn)
    np.maximum.at(highest, log.arm, log.p_drawn)
    if (highest <= lowest).all():
        return log
    rows, most = len(log.arm), len(log.arm) // (UNITS_PER_ARM * len(log.arms))
    if log.probabilities is not None:
        # Rows with the same probabilities can be compared wherever they stand.
        mixed = log.probabilities @ np.sqrt(np.arange(2, len(log.arms) + 2))
        distinct, first, codes = np.unique(mixed.round(12), return_index=True, return_inverse=True)
        if len(distinct) <= most:
            return _with_batches(log, np.argsort(np.argsort(first))[codes], "sets of rows with equal probabilities")
    stretches = min(STRETCHES, most)
    if stretches < 2 or np.count_nonzero(np.diff(log.arm)) < stretches * len(log.arms):  # too short, or sorted by arm
        return replace(log, notes=[*log.notes, "The probabilities are not used: the rows form no batches."])
    return _with_batches(log, np.arange(rows) * stretches // rows, "equal stretches of rows")


def _with_batches(log: Log, codes: Ints, what: str) -> Log:
    count = int(codes.max()) + 1
    note = f"The probabilities change and no column names batches, so {count:,} {what} stand in for them."
    return replace(log, batch=Labels(codes, tuple(map(str, range(1, count + 1)))), notes=[*log.notes, note])
