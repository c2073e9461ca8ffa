"""What the arms show of a column of ids or places: whether its groups repeat, and whether each got one arm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neyman_cli.core.arrays import Ints
from neyman_cli.model.data import Labels, Repeats
from neyman_cli.model.groups import cross, mixed_groups, one_for_each, sum_by

BLANK = "(blank)"
STRAYS = 0.2  # of the groups with several rows, this share may hold two arms by mistake
MAX_ROUNDS = 8
PLACEHOLDER_FACTOR = 10


@dataclass(frozen=True)
class Nesting:
    labels: Labels  # without blanks
    arm: Ints

    @classmethod
    def of(cls, labels: Labels, arm: Ints) -> "Nesting":
        """A row without a label is a group of its own."""
        blank = np.flatnonzero(labels.codes < 0)
        if len(blank):
            codes = labels.codes.copy()
            codes[blank] = len(labels.names) + np.arange(len(blank))
            labels = Labels(codes, (*labels.names, *[BLANK] * len(blank)))
        return cls(labels, arm)

    @property
    def groups(self) -> int:
        return len(self.labels.names)

    @property
    def extra_rows(self) -> int:
        return len(self.arm) - self.groups

    @cached_property
    def sizes(self) -> Ints:
        return sum_by(self.labels.codes, self.groups).astype(np.int64)

    @cached_property
    def mixed(self) -> Ints:
        return mixed_groups(self.labels.codes, self.groups, self.arm)

    @cached_property
    def whole(self) -> bool:
        """Whether groups keep to one arm far more often than they would if arms were drawn by row."""
        shares, (size, times) = np.bincount(self.arm) / len(self.arm), np.unique(self.sizes, return_counts=True)
        by_chance = times @ (1 - np.sum(shares[:, None] ** size, axis=0))
        return self.extra_rows > 0 and len(self.mixed) <= STRAYS * max(by_chance, 0.0)

    @property
    def fewest_in_an_arm(self) -> int:
        counts = np.bincount(one_for_each(self.labels.codes, self.groups, self.arm), minlength=self.arm.max() + 1)
        return int(counts[np.bincount(self.arm) > 0].min())

    @property
    def repeats(self) -> Repeats | None:
        if not self.extra_rows:
            return None
        example = self.mixed[0] if len(self.mixed) else np.argmax(self.sizes > 1)
        return Repeats(self.extra_rows, self.labels.names[example], len(self.mixed), self.groups)

    @property
    def placeholder(self) -> int | None:
        """An id such as 0 or `guest`, which stands on far more rows than any other, in several arms."""
        if self.groups < PLACEHOLDER_FACTOR:
            return None
        second, largest = np.argpartition(self.sizes, -2)[-2:].tolist()
        return (
            largest if self.sizes[largest] > PLACEHOLDER_FACTOR * self.sizes[second] and largest in self.mixed else None
        )

    def spanning(self, other: Labels) -> float:
        """The share of the groups that lie in more than one of the other's."""
        return len(mixed_groups(self.labels.codes, self.groups, other.codes)) / self.groups

    def are_rounds(self, other: Labels, once_each: bool) -> bool:
        """Whether most groups come back under a few of the other's labels, with the same arm."""
        if not (1 < len(other.names) <= MAX_ROUNDS and self.spanning(other) > 0.5 and self.whole):
            return False
        cell, _ = cross(self.labels.codes, other.codes + 1, len(other.names) + 1)
        return not once_each or int(np.count_nonzero(np.bincount(cell))) > 0.95 * len(cell)


def with_blank_label(labels: Labels) -> Labels:
    """Rows without a label make one more group."""
    if labels.codes.min() >= 0:
        return labels
    return Labels(np.where(labels.codes < 0, len(labels.names), labels.codes), (*labels.names, BLANK))
