"""Dates that no option names, and that make batches if the arms' shares changed over them."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.model.data import Labels, Log, rows_of
from neyman_cli.model.groups import mixed_groups
from neyman_cli.model.timing import RAMP_LEVEL, When, drifts, ends_even, tested_batches, undated
from neyman_cli.tables.batches import kind_of_time, read_when
from neyman_cli.tables.filters import Loading
from neyman_cli.tables.labels import read_labels
from neyman_cli.tables.names import (
    ARRIVAL_TIME,
    PLAIN_TIME,
    UNSURE_TIME,
    may_number_time,
    time_rank,
)
from neyman_cli.tables.sheet import Sheet

MAX_SNIFFED_COLUMNS = 300  # in wider tables, only names can point to dates
MAX_DATES = 3
MAX_UNDATED = 0.02
REFUSAL_LEVEL, SLOW_RAMP_LEVEL = 1e-4, 0.2

_WEEKDAY = re.compile(r"\s*([0-7]|(mon|tue|wed|thu|fri|sat|sun)[a-z]*)\s*", re.IGNORECASE)


class DateClues:
    """Where no column names batches: the dates on which units were assigned."""

    def __init__(self, loading: Loading, wanted: bool, taken: set[str]) -> None:
        sheet = self.sheet = loading.sheet
        ranks = {
            column: rank
            for column in (sheet.header if wanted else ())
            if column
            and column not in taken
            and (rank := time_rank(column)) is not None
            and _is_time(sheet, column, rank)
        }
        # Days of the week come round again, so any real date goes first.
        weekly = {column for column in ranks if all(map(_WEEKDAY.fullmatch, sheet.first_cells(column)))}
        if any(rank <= ARRIVAL_TIME for column, rank in ranks.items() if column not in weekly):
            ranks |= dict.fromkeys(weekly, ARRIVAL_TIME)
        varying = [rank for column, rank in ranks.items() if len(set(sheet.first_cells(column))) > 1]
        lowest = max(min(varying, default=UNSURE_TIME), ARRIVAL_TIME)
        surest = sorted(ranks, key=lambda column: (ranks[column], column in weekly))[:MAX_DATES]
        self.ranks = {column: ranks[column] for column in surest if ranks[column] <= lowest}
        for column in self.ranks:
            loading.want(kind_of_time(sheet, column), [column])
        self.when: dict[str, When] = {}
        self._faults: dict[str, NeymanError] = {}

    def read(self) -> None:
        """A column that cannot be put in order is a fault only if it turns out to matter."""
        notes = len(self.sheet.notes)
        for column in self.ranks:
            try:
                self.when[column] = read_when(self.sheet, column)
            except NeymanError as fault:
                self.when[column], self._faults[column] = read_labels(self.sheet, column), fault
        del self.sheet.notes[notes:]
        self.when = {column: when for column, when in self.when.items() if _varies(when)}

    def take(self, rows: Ints) -> None:
        self.when = {column: rows_of(when, rows) for column, when in self.when.items()}

    def arrival(self) -> tuple[str, np.ndarray] | None:
        """A column that orders the rows in time, with a number for each row."""
        for column, when in self.when.items():
            if self.ranks[column] < UNSURE_TIME and column not in self._faults and not undated(when).any():
                return column, when.codes if isinstance(when, Labels) else when
        return None

    def applied(self, log: Log, rounds: Collection[str]) -> Log:
        """Dates become batches only if the arms' shares changed over them. Otherwise they change nothing.

        If the surest kind of date shows no change and another does, only the user can say which one counts.
        """
        dates = {column: when for column, when in self.when.items() if column not in rounds}
        surest = min(map(self.ranks.__getitem__, dates), default=0)
        for column, when in dates.items():
            batch, p_value = tested_batches(log, when)
            blank = float(np.mean(batch.codes < 0))
            sure = self.ranks[column] == surest < UNSURE_TIME and blank <= MAX_UNDATED
            level = RAMP_LEVEL if sure else REFUSAL_LEVEL
            # A ramp too slow to be proved still misleads where the outcome drifts with it.
            slow = sure and level < p_value < SLOW_RAMP_LEVEL and column not in self._faults
            slow = slow and any(drifts(values, batch) for values in log.outcomes.values())
            if (p_value > level and not slow) or (self.ranks[column] > PLAIN_TIME and blank > MAX_UNDATED):
                continue
            if not sure:
                raise self._open_question(column)
            if column in self._faults:
                raise self._faults[column]
            if not len(mixed_groups(batch.codes + 1, len(batch.names) + 1, log.arm)):
                raise self.sheet.error(
                    "no two arms ran at the same time, so a trend cannot be told from an effect. If whole days were "
                    f"assigned at random, name a column of days with --cluster, as in --cluster {column}.",
                    column=column,
                )
            # Under a fixed split, only a date that the treatment moved can have shares that change.
            if self.ranks[column] == PLAIN_TIME and p_value < REFUSAL_LEVEL and ends_even(log):
                raise self._open_question(column)
            change = "The outcome drifts, and the arms' shares may change," if slow else "The arms' shares change"
            log.notes.append(
                f"{change} over '{column}', so it makes {len(batch.names):,} batches. If it is not when units were "
                "assigned, and the treatment can move it, give --batch none."
            )
            return replace(log, batch=batch, found={**log.found, "batch": column})
        return log

    def _open_question(self, column: str) -> NeymanError:
        return self.sheet.error(
            "the arms' shares change over these dates. If units were assigned on them, a trend can pass for an "
            f"effect: give --batch {column}. If the treatment can move them, give --batch none.",
            column=column,
        )


def _varies(when: When) -> bool:
    return len(when.names) > 1 if isinstance(when, Labels) else bool(np.fmax.reduce(when) > np.fmin.reduce(when))


def _is_time(sheet: Sheet, column: str, rank: int) -> bool:
    if rank == UNSURE_TIME:
        return len(sheet.header) <= MAX_SNIFFED_COLUMNS and kind_of_time(sheet, column) == "times"
    return may_number_time(column) or kind_of_time(sheet, column) != "labels"
