"""Whether a log was plainly sorted, so that its rows no longer stand in the order in which units arrived."""

import math

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.model.data import Log

MIN_STEPS = 7  # so many outcomes in order, by chance, are rarer than 1 in 1,000


def sorted_by(log: Log, expected_changes: float, stretches: int) -> str | None:
    """The word arm, or an outcome's name. Sorting within each of `stretches` batches counts too."""
    changes = np.count_nonzero(log.arm[1:] != log.arm[:-1])
    few = changes <= max(stretches * len(log.arms) - 1, expected_changes / 10)
    if few and expected_changes - changes > 3 * math.sqrt(expected_changes / 2):
        return "arm"
    return next((name for name, values in log.outcomes.items() if _in_order(values, stretches)), None)


def _in_order(values: Floats, stretches: int) -> bool:
    if min(_ups_and_downs(values[: 100 * stretches + 10_000])) >= stretches:
        return False  # settled at once for most logs
    values = values[~np.isnan(values)]
    if min(_ups_and_downs(values)) >= stretches:
        return False
    commonest = np.unique(values, return_counts=True)[1].max(initial=0)
    return len(values) - commonest >= MIN_STEPS * stretches


def _ups_and_downs(values: Floats) -> tuple[int, int]:
    return int(np.count_nonzero(values[1:] > values[:-1])), int(np.count_nonzero(values[1:] < values[:-1]))
