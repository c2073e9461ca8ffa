"""Everything that follows from the secret seed. Stored experiments depend on these bytes: never change them."""

from bisect import bisect_right
from collections.abc import Sequence
from hashlib import blake2b
from itertools import accumulate

CHECK_LENGTH = 13


class Secret:
    def __init__(self, seed: str) -> None:
        key = blake2b(seed.encode(), digest_size=32).digest()
        self._draws = blake2b(key=key, digest_size=8, person=b"draw")
        self._checks = blake2b(key=key, digest_size=6, person=b"check")
        self._ties = blake2b(key=key, digest_size=8, person=b"ties")

    def draw(self, position: int, probabilities: Sequence[float]) -> int:
        """The arm of the unit at this position."""
        uniform = (int.from_bytes(_digest(self._draws, str(position))) >> 11) / 2**53
        return pick_arm(uniform, probabilities)

    def check(self, text: str) -> str:
        """A short signature. The leading letter keeps a spreadsheet from reading it as a number."""
        return "x" + _digest(self._checks, text).hex()

    def tie_seed(self, batch: int) -> int:
        """A seed for a policy's tie-breaking, which tells nothing about the draws."""
        return int.from_bytes(_digest(self._ties, str(batch))) >> 1


def pick_arm(uniform: float, probabilities: Sequence[float]) -> int:
    """The first arm whose cumulative probability exceeds `uniform`, which is never one at probability 0."""
    arm = bisect_right(list(accumulate(probabilities)), uniform)
    if arm < len(probabilities):
        return arm
    return max(index for index, p in enumerate(probabilities) if p > 0)  # the sum was rounded to just under 1


def _digest(keyed: blake2b, text: str) -> bytes:
    hasher = keyed.copy()
    hasher.update(text.encode())
    return hasher.digest()
