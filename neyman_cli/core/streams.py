"""Counter-based random numbers (SplitMix64): a draw depends only on the seed, the run and its own counter.

Threads and workers therefore cannot change an answer, and rival methods meet the same draws. The functions take
`np.uint64` scalars in a kernel, and arrays of them in NumPy.
"""

from typing import Any

import numpy as np

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
EXPONENT_OF_ONE = np.uint64(0x3FF0000000000000)


def child_key(key: Any, counter: Any) -> Any:
    """64 random bits, which also serve as the key of a stream of their own."""
    bits = key + GOLDEN_GAMMA * (np.uint64(counter) + np.uint64(1))
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def uniform(key: Any, counter: Any) -> Any:
    """A draw from [0, 1)."""
    return _fraction(child_key(key, counter))


def uniform_pair(key: Any, counter: Any) -> tuple[Any, Any]:
    """Two draws of 32 bits each for the price of one, which is plenty for tossing coins."""
    bits = child_key(key, counter)
    return _fraction(bits >> np.uint64(32) << np.uint64(32)), _fraction(bits << np.uint64(32))


def _fraction(bits: Any) -> Any:
    """Filling a mantissa vectorises, where converting a 64-bit integer does not."""
    return np.uint64((bits >> np.uint64(12)) | EXPONENT_OF_ONE).view(np.float64) - 1.0


def run_keys(seed: int, runs: range) -> Any:
    """One key for each run."""
    root = child_key(np.array([seed], dtype=np.uint64), np.zeros(1, dtype=np.uint64))
    return child_key(root, np.arange(runs.start, runs.stop, dtype=np.uint64))
