"""The log shape: one row per unit or event."""

from collections import Counter
from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.core.errors import NeymanError, check_choice
from neyman_cli.core.outcomes import Outcome
from neyman_cli.model.data import Dropped, Labels, Log
from neyman_cli.model.rollup import ROLLUPS, rolled_up
from neyman_cli.model.timing import SAMPLE, as_batches
from neyman_cli.tables.batches import kind_of_time, read_when
from neyman_cli.tables.columns import RECOGNISED, Columns, matching
from neyman_cli.tables.date_clues import DateClues
from neyman_cli.tables.design_columns import UnitColumns, given, one_or_list
from neyman_cli.tables.factors import Arms, read_arms
from neyman_cli.tables.filters import Loading
from neyman_cli.tables.group_clues import GroupClues
from neyman_cli.tables.labels import label_key, read_labels
from neyman_cli.tables.numbers import read_numbers
from neyman_cli.tables.probabilities import Probabilities, probability_columns, read_probabilities
from neyman_cli.tables.sheet import Sheet

TOO_RECENT = "{}_too_recent"  # an export's mark on outcomes that have not had time to come
TOO_EARLY = "outcome too recent to count"
SURVEY_ARM = "all"


class LogReader:
    """Finds every column that matters from the header, loads them in one pass, and then reads them."""

    def __init__(self, sheet: Sheet, columns: Columns, *, outcomes: bool, survey: bool, ids: bool) -> None:
        self.sheet, self.columns, self.loading = sheet, columns, Loading(sheet, columns)
        self.arms = columns.find_all(sheet, "arm", required=not survey)
        if not self.arms:
            columns.refuse("control", "p_treat", "p_drawn", "batch", because=f"{sheet.name} has no arm column")
        if columns.rollup:
            check_choice("--rollup", columns.rollup, ROLLUPS)
        usual = columns.find_all(sheet, "outcome", required=True) if outcomes and columns.open("outcome") else []
        self.asked = columns.asked(sheet) or list(map(Outcome, usual))
        self.outcomes = list(dict.fromkeys(each.column for each in self.asked))
        self.numbers = [name for each in self.asked for name in each.extra_columns]
        self.marks = {name: mark for name in self.outcomes for mark in matching(sheet.header, TOO_RECENT.format(name))}
        self.received = columns.find(sheet, "received")
        self.batch = columns.find(sheet, "batch") if self.arms else None
        self.named = UnitColumns(self.loading, columns)
        self._refuse_conflicts()

        measured = {*self.outcomes, *self.numbers, *self.marks.values(), *filter(None, [self.received])}
        taken = {*self.arms, *measured, *self.named.balance, *columns.taken(sheet.header)}
        self.chances = probability_columns(sheet, columns, taken) if self.arms else []
        self.groups = GroupClues(self.loading, columns, self.arms, measured | set(self.chances))
        undated = bool(self.arms) and columns.open("batch") and not self.batch
        self.dates = DateClues(
            self.loading, undated, {*self.arms, *measured, *self.chances, *self.named.blocks, *self.groups.ids}
        )
        self.ids = self.groups.unit if ids else None
        self.loading.want("labels", self.arms)
        self.loading.want("numbers", [*sorted(measured), *self.chances])
        self.loading.want("texts", [self.ids])
        if self.batch:
            self.loading.want(kind_of_time(sheet, self.batch), [self.batch])
        elif sheet.dates and not self.dates.ranks and not any(each.kind == "times" for each in self.loading.filters):
            raise NeymanError(f"--dates has no effect here: no dates of {sheet.name} are read.")

    def _refuse_conflicts(self) -> None:
        named, weights = self.named, self.columns.find_all(self.sheet, "weights")
        covariates = [*named.covariates, *named.balance]
        _check_distinct({"the arm": self.arms, "an outcome": self.outcomes, "a covariate": covariates})
        _check_distinct({"the arm": self.arms, "a subgroup": named.by, "the weight": weights})
        moved = [*self.outcomes, *(each.per for each in self.asked), self.received]
        self.loading.refuse_filters_on(list(filter(None, moved)) if self.arms else [])

    def read(self, min_arms: int) -> Log:
        summed = next(iter(self.groups.ids), None) if self.columns.rollup in ("sum", "max") else None
        filtered = self.loading.load(self.arms[0] if len(self.arms) == 1 else None, summed)
        log = self._as_it_stands(min_arms)
        spelled = {label_key(arm): arm for arm in log.arms}
        for reason, arm, rows in filtered:
            log.dropped.append(Dropped(reason, arm and spelled.get(label_key(arm), arm), rows))
        early = self._too_recent()
        self.groups.read()
        self.dates.read()
        self.sheet.release()
        log = self.groups.applied(self._placed(log, early))
        if log.p_drawn is None:  # else the probabilities allow for any ramp
            log = self._placed(self.dates.applied(log, self.groups.survey_rounds))
        log = self._in_arrival_order(log)
        return self._rolled_up(log, self.columns.rollup) if self.columns.rollup else log

    def _rolled_up(self, log: Log, how: str) -> Log:
        log = self._placed(log, {"missing unit": self.groups.rollup_unit().codes < 0})
        log = rolled_up(log, self.groups.rollup_unit(), how)
        if log.cluster:
            return log
        return replace(log, repeats=None, found={part: name for part, name in log.found.items() if part != "cluster"})

    def _as_it_stands(self, min_arms: int) -> Log:
        sheet, columns = self.sheet, self.columns
        if self.arms:
            arms = read_arms(sheet, self.arms, columns, min_arms)
            chances = read_probabilities(sheet, columns, self.chances, arms.labels)
        else:
            everyone = Labels(np.zeros(len(next(iter(sheet.cells.values()))), np.int32), (SURVEY_ARM,))
            arms, chances = Arms(everyone, False, {}), Probabilities((SURVEY_ARM,))
        arm = arms.labels
        values = {name: self._read_values(name) for name in dict.fromkeys([*self.outcomes, *self.numbers])}
        options = {
            "arm": one_or_list(self.arms),
            "outcome": [each.text for each in self.asked],
            "unit": self.groups.unit,
            "control": arm.names[0] if self.arms and arms.control_known else None,
            "batch": self.batch,
            "received": self.received,
            **self.named.options,
            **dict(chances.options),
            **{part: "none" for part in RECOGNISED if columns.declined(sheet.header, part)},
        }
        return Log(
            **self.named.read(),
            columns={"unit": None, "covariates": None} | given(options),
            control_known=arms.control_known,
            arms=chances.arms,
            arm=arm.codes,
            factors=arms.factors,
            unfinished=bool(self.marks),
            is_survey=not self.arms,
            asked=self.asked,
            outcomes={name: values[name] for name in self.outcomes},
            numbers={name: values[name] for name in self.numbers},
            received=_read_received(sheet, self.received, arm) if self.received else None,
            p_drawn=chances.drawn,
            probabilities=chances.every,
            batch=self._read_batch(self.batch, arm, chances.drawn is not None) if self.batch else None,
            unit=sheet.cells[self.ids] if self.ids else None,
        )

    def _read_values(self, column: str) -> Floats:
        values = read_numbers(self.sheet, column)
        return (
            np.where(read_numbers(self.sheet, self.marks[column]) == 1, np.nan, values)
            if column in self.marks
            else values
        )

    def _too_recent(self) -> dict[str, Mask]:
        """The rows on which no outcome has had time to come. Where only some have not, those count as blank."""
        marked = {mark: read_numbers(self.sheet, mark) == 1 for mark in self.marks.values()}
        if not marked:
            return {}
        early = np.logical_and.reduce(list(marked.values())) & (len(marked) == len(self.outcomes))
        for mark, recent in marked.items():
            if blank := np.count_nonzero(recent & ~early):
                self.sheet.note(
                    f"'{mark}' marks {blank:,} outcomes that have not had time to come. They count as blank."
                )
        return {TOO_EARLY: early}

    def _read_batch(self, column: str, arm: Labels, weighable: bool) -> Labels:
        when = read_when(self.sheet, column)
        if isinstance(when, Labels) and (weighable or 2 * len(when.names) <= len(when.codes)):
            return when
        batch = as_batches(when, arm.codes, len(arm.names), 2)
        values = when.names if isinstance(when, Labels) else np.unique(when[batch.codes >= 0][:SAMPLE])
        if len(batch.names) < len(values):
            self.sheet.notes.append(
                f"'{column}' is too fine to compare arms in, so it is grouped into {len(batch.names):,} batches."
            )
        return batch

    def _placed(self, log: Log, others: dict[str, Mask] | None = None) -> Log:
        """Count and remove the rows that lack an arm, batch, block, cluster or weight, and `others`, by reason."""
        groups = {"batch": log.batch, "block": log.block, "cluster": log.cluster}
        codes = {"arm": log.arm} | {part: labels.codes for part, labels in groups.items() if labels}
        unusable = {f"missing {part}": each < 0 for part, each in codes.items() if each.min() < 0}
        unusable |= {} if log.weights is None else {"missing weight": np.isnan(log.weights)}
        unusable |= others or {}
        if not any(rows.any() for rows in unusable.values()):
            return log
        keep, dropped = np.ones(len(log.arm), dtype=bool), list(log.dropped)
        for reason, rows in unusable.items():
            lost = Counter(log.arm[keep & rows].tolist())
            dropped += [Dropped(reason, (*log.arms, None)[arm], count) for arm, count in sorted(lost.items())]
            keep &= ~rows
            if not keep.any():
                raise self.sheet.error(f"no row is left once some are left out for this reason: {reason}.")
        return replace(self._take(log, np.flatnonzero(keep)), dropped=dropped)

    def _in_arrival_order(self, log: Log) -> Log:
        """Methods that weight by probabilities learn from earlier rows. Others need only the batches."""
        column, time = (self.batch, log.batch.codes) if log.batch else self.dates.arrival() or (None, None)
        if time is None or (log.p_drawn is None and not log.batch) or not (time[1:] < time[:-1]).any():
            return log
        if not (time[1:] > time[:-1]).any():
            log.notes.append("The newest rows come first, so they were read from the bottom up.")
            return self._take(log, np.arange(len(time))[::-1])
        if log.p_drawn is None:
            return log
        log.notes.append(f"The rows were put in the order of '{column}'.")
        return self._take(log, np.argsort(time, kind="stable"))

    def _take(self, log: Log, rows: Ints) -> Log:
        self.groups.take(rows)
        self.dates.take(rows)
        return log.take(rows)


def _check_distinct(parts: dict[str, list[str]]) -> None:
    seen: dict[str, str] = {}
    for part, columns in parts.items():
        for column in columns:
            if seen.setdefault(column, part) != part:
                raise NeymanError(f"The column '{column}' cannot be both {seen[column]} and {part}.")


def _read_received(sheet: Sheet, column: str, arm: Labels) -> Floats:
    """Numbers, yes and no, or the label of the arm whose treatment the unit got."""
    try:
        return read_numbers(sheet, column)
    except NeymanError:
        got = read_labels(sheet, column)
        if len(arm.names) > 2 or not set(map(label_key, got.names)) <= set(map(label_key, arm.names)):
            raise
        return np.array([*(label_key(name) != label_key(arm.names[0]) for name in got.names), np.nan])[got.codes]
