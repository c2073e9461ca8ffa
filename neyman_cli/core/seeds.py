"""NumPy generators from the user's seed."""

import numpy as np

from neyman_cli.core.errors import check_range

MAX_SEED = 2**63 - 1


def check_seed(seed: int) -> None:
    check_range("--seed", seed, 0, MAX_SEED)


def generator(seed: int, purpose: str) -> "np.random.Generator":
    """Each purpose gets a stream of its own, so that two uses of one seed are unrelated."""
    check_seed(seed)
    return np.random.default_rng([seed, *purpose.encode()])
