"""Everything that follows from the secret seed. Stored experiments depend on these bytes: never change them."""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from itertools import count

CHECK_LENGTH = 13


class Secret:
    def __init__(self, seed: str) -> None:
        self._key = blake2b(seed.encode(), digest_size=32).digest()
        self._draws = blake2b(key=self._key, digest_size=8, person=b"draw")
        self._checks = blake2b(key=self._key, digest_size=6, person=b"check")

    def draw(self, position: int, probabilities: Sequence[float]) -> int:
        """A coin's arm for the unit at this position, counted from 1."""
        return pick_arm(self._uniform(b"%d" % position), probabilities)

    def stream(self, position: int) -> Callable[[], float]:
        """As many uniform numbers as the draw at this position needs."""
        return (self._uniform(b"%d.%d" % (position, turn)) for turn in count()).__next__

    def roster_seed(self, position: int) -> int:
        """For the units that are drawn together, from this position on. It tells nothing about any other draw."""
        return int.from_bytes(blake2b(b"%d" % position, key=self._key, digest_size=16, person=b"roster").digest())

    def tie_seed(self, batch: int) -> int:
        """For a policy's tie-breaking, which tells nothing about the draws."""
        return int.from_bytes(blake2b(b"%d" % batch, key=self._key, digest_size=8, person=b"ties").digest()) >> 1

    def signer(self, text: str) -> blake2b:
        """A signature that starts with this text. `spell_check` ends it."""
        signer = self._checks.copy()
        signer.update(text.encode())
        return signer

    def check(self, text: str) -> str:
        return spell_check(self.signer(text))

    def _uniform(self, label: bytes) -> float:
        hasher = self._draws.copy()
        hasher.update(label)
        return (int.from_bytes(hasher.digest()) >> 11) * 2.0**-53


def spell_check(signer: blake2b) -> str:
    """The leading letter keeps a spreadsheet from reading it as a number."""
    return "x" + signer.hexdigest()


def pick_arm(uniform: float, probabilities: Sequence[float]) -> int:
    """The first arm whose cumulative probability exceeds `uniform`, which is never one at probability 0."""
    total = 0.0
    for arm, p in enumerate(probabilities):
        total += p
        if uniform < total:
            return arm
    return max(arm for arm, p in enumerate(probabilities) if p > 0)  # the sum was rounded to just under 1
