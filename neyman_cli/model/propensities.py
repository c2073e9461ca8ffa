"""Which reading of a column of probabilities fits the arms that two-arm units got."""

from collections.abc import Mapping

import numpy as np

from neyman_cli.core.arrays import Floats, Ints

MIN_PROBABILITY = 1e-12  # of an arm that was drawn
PLAUSIBLE_Z = 4.0


def fitting_reading(readings: Mapping[str, tuple[Floats, int]], arm: Ints, margin: float = 2) -> str | None:
    """Of two readings, each the probabilities of one arm with its code, the only one whose weights average 1."""
    (low, best), (high, _) = sorted((_misfit(*reading, arm), name) for name, reading in readings.items())
    return best if low < PLAUSIBLE_Z < high and high - low > margin else None


def _misfit(p_treated: Floats, treated: int, arm: Ints) -> float:
    """How many standard errors the other arm's mean weight lies from 1."""
    drawn = np.maximum(1 - p_treated[arm == 1 - treated], MIN_PROBABILITY)
    if (drawn == MIN_PROBABILITY).any():
        return np.inf
    return float(abs(np.sum(1 / drawn) - np.sum(arm >= 0)) / np.sqrt(max(np.sum((1 - drawn) / drawn**2), 1.0)))
