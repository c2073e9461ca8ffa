"""The typed tables that the rest of the package works on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.model.groups import cross


class Labels(NamedTuple):
    """A text column: `codes` index `names`, and -1 is a missing value."""

    codes: Ints
    names: tuple[str, ...]


def crossed(columns: Sequence[Labels], joint: str = " / ") -> Labels:
    """A label for each combination of complete columns."""
    first, *others = columns
    for second in others:
        codes, keys = cross(first.codes, second.codes, len(second.names))
        pairs = zip(*np.divmod(keys, len(second.names)), strict=True)
        first = Labels(codes, tuple(f"{first.names[one]}{joint}{second.names[other]}" for one, other in pairs))
    return first


class Dropped(NamedTuple):
    reason: str
    arm: str | None
    rows: int


class Repeats(NamedTuple):
    """Rows whose unit id stands on an earlier row too."""

    rows: int
    example: str


@dataclass(frozen=True, kw_only=True)
class Table:
    source: str = "data"  # the input's name, for messages
    notes: list[str] = field(default_factory=list)
    columns: dict[str, Any] = field(default_factory=dict)  # the columns that were used, by option name


@dataclass(frozen=True, kw_only=True)
class Log(Table):
    """One row per unit, in the file's order.

    Rows without an arm, batch, block or cluster are counted in `dropped`. Rows without an outcome stay, as NaN.
    """

    arms: tuple[str, ...]  # the control first; an arm that has only a probability column has no rows
    arm: Ints
    outcomes: dict[str, Floats]
    p_drawn: Floats | None = None  # set whenever the log holds probabilities of any kind
    probabilities: Floats | None = None  # rows x arms; set when every arm's probability is known
    batch: Labels | None = None  # names in time order
    block: Labels | None = None
    cluster: Labels | None = None
    covariates: dict[str, Floats | Labels] = field(default_factory=dict)
    unit: Any = None  # the ids, as Arrow text
    repeats: Repeats | None = None
    dropped: list[Dropped] = field(default_factory=list)

    @property
    def outcome(self) -> Floats:
        """For the commands that take one outcome."""
        if len(self.outcomes) > 1:
            raise NeymanError("Give one --outcome here.")
        return next(iter(self.outcomes.values()))


@dataclass(frozen=True, kw_only=True)
class PotentialOutcomes(Table):
    arms: tuple[str, ...]  # the control first
    values: Floats  # arms x units


@dataclass(frozen=True, kw_only=True)
class ArmSummary(Table):
    """One row per arm, or per batch and arm. `successes` are read as the mean and sd of 0/1 outcomes."""

    arms: tuple[str, ...]  # the control first
    arm: Ints
    n: Ints
    mean: Floats  # NaN where n is 0
    sd: Floats  # the sample sd; 0 where n is under 2
    binary: bool
    batch: Labels | None = None
    weight: Floats | None = None  # of each row when batches are pooled; by default its n

    def pooled(self, arm: int) -> tuple[int, float, float]:
        """An arm's units, mean and sd over all batches. Under two units, the last two are NaN and 0."""
        cells = (self.arm == arm) & (self.n > 0)
        n, means, units = self.n[cells], self.mean[cells], int(self.n[cells].sum())
        if units < 2:
            return units, np.nan, 0.0
        weights = n if self.weight is None else self.weight[cells]
        mean = float(np.average(means, weights=weights))
        variance = np.average((1 - 1 / n) * self.sd[cells] ** 2 + (means - mean) ** 2, weights=weights)
        return units, mean, float(np.sqrt(variance * units / (units - 1)))


@dataclass(frozen=True, kw_only=True)
class BeliefTable(Table):
    arms: tuple[str, ...]  # in the file's order
    mean: Floats
    sd: Floats
    noise_sd: Floats


def dropped_rows(log: Log) -> list[Dropped]:
    """The rows that a command with one outcome cannot use."""
    lost = np.bincount(log.arm[np.isnan(log.outcome)], minlength=len(log.arms)).tolist()
    missing = [Dropped("missing outcome", arm, rows) for arm, rows in zip(log.arms, lost, strict=True) if rows]
    return [*log.dropped, *missing]


def left_out(table: Table) -> list[str]:
    """A note on them, if there are any."""
    dropped = dropped_rows(table) if isinstance(table, Log) else []
    parts = (f"{rows:,} with a {reason}" + (f" in '{arm}'" if arm else "") for reason, arm, rows in dropped)
    return [f"Rows left out: {listing(parts)}."] if dropped else []
