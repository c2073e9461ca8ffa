"""Names for the array types in signatures, and small helpers on arrays."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]


def is_binary(values: Floats) -> bool:
    """The first few values settle it for most other outcomes."""
    return all(((part == 0) | (part == 1)).all() for part in (values[..., :100], values))


def largest(sizes: Floats, most: int) -> Ints:
    """The indices of the `most` largest sizes, in their own order. Ties go to the earlier one."""
    return np.sort(np.argsort(-sizes, kind="stable")[:most])
