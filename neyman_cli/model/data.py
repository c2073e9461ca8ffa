"""The typed tables that the rest of the package works on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.outcomes import Outcome
from neyman_cli.model.groups import compact, cross

OUTSIDE = "value outside --where"  # the reason of rows that were filtered out, and so not lost

# Draws an adaptive rule again on given outcomes: each row's arm, and every arm's probability there.
Replay = Callable[[np.random.Generator, Floats], tuple[Ints, Floats]]


class Labels(NamedTuple):
    """A text column: `codes` index `names`, and -1 is a missing value."""

    codes: Ints
    names: tuple[str, ...]

    def take(self, rows: Ints | slice) -> "Labels":
        """Select rows, and forget the labels that are left with none."""
        codes, kept = compact(self.codes[rows], len(self.names))
        return Labels(
            codes, self.names if len(kept) == len(self.names) else tuple(self.names[k] for k in kept.tolist())
        )


def crossed(columns: Sequence[Labels], joint: str = " / ") -> Labels:
    """A label for each combination that occurs. It is missing where any of the columns is."""
    first, *others = columns
    for second in others:
        missing, size = (first.codes < 0) | (second.codes < 0), max(len(second.names), 1)
        cells, keys = cross(np.where(missing, 0, first.codes), np.where(missing, 0, second.codes), size)
        codes, kept = compact(np.where(missing, -1, cells), len(keys))
        pairs = zip(*(part.tolist() for part in np.divmod(keys[kept], size)), strict=True)
        first = Labels(codes, tuple(f"{first.names[one]}{joint}{second.names[other]}" for one, other in pairs))
    return first


class Dropped(NamedTuple):
    reason: str
    arm: str | None
    rows: int


class Repeats(NamedTuple):
    rows: int  # whose unit id stands on an earlier row too
    example: str
    in_two_arms: int = 0  # the units that have rows in more than one arm
    units: int = 0  # all different ones


@dataclass(frozen=True, kw_only=True)
class Dataset:
    source: str = "data"  # the input's name, for messages
    notes: list[str] = field(default_factory=list)
    columns: dict[str, Any] = field(default_factory=dict)  # the options that would read it the same way
    found: dict[str, str] = field(default_factory=dict)  # the column of each part that was recognised without one
    titles: dict[str, str] = field(default_factory=dict)  # the labels that the file gives its columns
    dropped: list[Dropped] = field(default_factory=list)
    control_known: bool = False  # by its label or an option, and not merely as the first arm


@dataclass(frozen=True, kw_only=True)
class Units(Dataset):
    """What is known of each row's unit, apart from its arm and its outcomes."""

    batch: Labels | None = None  # names in time order
    block: Labels | None = None
    cluster: Labels | None = None
    covariates: dict[str, Floats | Labels] = field(default_factory=dict)
    balance: dict[str, Floats | Labels] = field(default_factory=dict)
    by: dict[str, Labels] = field(default_factory=dict)
    weights: Floats | None = None  # of sampling
    unit: Any = None  # the ids as Arrow text, where they were asked for

    def take(self, rows: Ints) -> Self:
        return replace(self, **{each.name: self._picked(each.name, rows) for each in fields(self)})

    def _picked(self, name: str, rows: Ints) -> Any:
        value = getattr(self, name)
        if name == "unit" and value is not None:
            return value.take(rows)
        if name == "values":
            return value[:, rows]
        if isinstance(value, dict):
            return {key: rows_of(column, rows) for key, column in value.items()}
        return rows_of(value, rows)


def rows_of(column: Any, rows: Ints | slice) -> Any:
    """Some rows of an array or of labels. Anything else is the same for all rows."""
    return (
        column.take(rows) if isinstance(column, Labels) else column[rows] if isinstance(column, np.ndarray) else column
    )


@dataclass(frozen=True, kw_only=True)
class Log(Units):
    """One row per unit or event.

    Rows without an arm, batch, block or cluster are counted in `dropped`. Rows without an outcome stay, as NaN.
    """

    arms: tuple[str, ...]  # the control first; an arm that has only a probability column has no rows
    arm: Ints
    outcomes: dict[str, Floats]
    asked: list[Outcome] = field(default_factory=list)  # empty stands for the plain mean of each of `outcomes`
    numbers: dict[str, Floats] = field(default_factory=dict)  # denominators, baselines and the parts of indices
    received: Floats | None = None
    p_drawn: Floats | None = None  # set whenever the log holds probabilities of any kind
    probabilities: Floats | None = None  # rows x arms; set when every arm's probability is known
    factors: dict[str, tuple[str | None, ...]] = field(default_factory=dict)  # each arm's level; None is the control's
    repeats: Repeats | None = None
    replay: Replay | None = None
    unfinished: bool = False  # an export of an experiment whose plan is not complete
    is_survey: bool = False  # the file has no arm column, and all rows stand in one arm

    @property
    def outcome(self) -> Floats:
        """For the commands that take one outcome."""
        if len(self.outcomes) > 1:
            raise NeymanError("Give one --outcome here.")
        for asked in self.asked:
            if asked.text != asked.column:
                raise NeymanError(f"--outcome takes a plain column here, not '{asked.text}'.")
        return next(iter(self.outcomes.values()))


@dataclass(frozen=True, kw_only=True)
class PotentialOutcomes(Units):
    arms: tuple[str, ...]  # the control first
    values: Floats  # arms x units
    seen_arm: Ints | None = None  # where the other arms' outcomes were imputed
    copy: Ints | None = None  # from 0, where units were repeated


@dataclass(frozen=True, kw_only=True)
class ArmSummary(Dataset):
    """One row per arm, or per batch and arm. `successes` are read as the mean and sd of 0/1 outcomes."""

    arms: tuple[str, ...]  # the control first
    arm: Ints
    n: Ints
    mean: Floats  # NaN where n is 0
    sd: Floats  # the sample sd; 0 where n is under 2
    binary: bool
    asked: list[Outcome] = field(default_factory=list)  # one, where the file or an option names the outcome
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
class BeliefTable(Dataset):
    arms: tuple[str, ...]  # in the file's order
    mean: Floats
    sd: Floats
    noise_sd: Floats


def dropped_rows(log: Log) -> list[Dropped]:
    """The rows that a command with one outcome cannot use."""
    if not log.outcomes:
        return log.dropped
    lost = np.bincount(log.arm[np.isnan(log.outcome)], minlength=len(log.arms)).tolist()
    missing = [Dropped("missing outcome", arm, rows) for arm, rows in zip(log.arms, lost, strict=True) if rows]
    return [*log.dropped, *missing]


def left_out(table: Dataset) -> list[str]:
    """A note on them, if there are any."""
    dropped = dropped_rows(table) if isinstance(table, Log) else table.dropped
    parts = (f"{rows:,} with a {reason}" + (f" in '{arm}'" if arm else "") for reason, arm, rows in dropped)
    return [f"Rows left out: {listing(parts)}."] if dropped else []
