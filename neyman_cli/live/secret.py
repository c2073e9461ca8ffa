"""Everything that follows from the secret seed. Stored experiments depend on these bytes: never change them."""

from collections.abc import Sequence
from hashlib import blake2b

CHECK_LENGTH = 13


class Secret:
    def __init__(self, seed: str) -> None:
        self._key = blake2b(seed.encode(), digest_size=32).digest()
        self._draws = blake2b(key=self._key, digest_size=8, person=b"draw")
        self._checks = blake2b(key=self._key, digest_size=6, person=b"check")

    def draw(self, position: int, probabilities: Sequence[float]) -> int:
        """The arm of the unit at this position."""
        hasher = self._draws.copy()
        hasher.update(b"%d" % position)
        return pick_arm((int.from_bytes(hasher.digest()) >> 11) * 2.0**-53, probabilities)

    def check(self, text: str) -> str:
        """A short signature. The leading letter keeps a spreadsheet from reading it as a number."""
        hasher = self._checks.copy()
        hasher.update(text.encode())
        return "x" + hasher.hexdigest()

    def tie_seed(self, batch: int) -> int:
        """A seed for a policy's tie-breaking, which tells nothing about the draws."""
        return int.from_bytes(blake2b(b"%d" % batch, key=self._key, digest_size=8, person=b"ties").digest()) >> 1


def pick_arm(uniform: float, probabilities: Sequence[float]) -> int:
    """The first arm whose cumulative probability exceeds `uniform`, which is never one at probability 0."""
    total = 0.0
    for arm, p in enumerate(probabilities):
        total += p
        if uniform < total:
            return arm
    return max(arm for arm, p in enumerate(probabilities) if p > 0)  # the sum was rounded to just under 1
