"""Columns that no option names, and that would change a log's answer: ids, places, blocks and rounds.

Names say which columns are worth loading. The arms then show what each one is.
"""

import re
from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Ints
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.model.data import Labels, Log, crossed
from neyman_cli.model.nesting import Nesting, with_blank_label
from neyman_cli.tables.buffers import all_differ, fingerprints, is_text
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.filters import Loading
from neyman_cli.tables.labels import label_key, read_blocks, read_labels
from neyman_cli.tables.names import (
    IDS,
    Group,
    group_named,
    round_named,
)
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import MISSING_LABELS, is_number

MANY_IDS = 30  # with fewer different values, `customer` or `device` is a trait
FEW_IDS = 10
EVIDENCE_ROWS = 10  # that must repeat a place and its arm, before chance is ruled out
OTHER_IDS_PER_ARM = 10

_LATE_ROUND = re.compile("post|end|after|follow|final", re.IGNORECASE)


class GroupClues:
    """Ids, places, blocks and survey rounds."""

    def __init__(self, loading: Loading, columns: Columns, arm_columns: list[str], measured: set[str]) -> None:
        self.sheet, self.columns = loading.sheet, columns
        header = self.sheet.header
        named = columns.find_all(self.sheet, "unit") if not columns.open("unit") else None
        taken = {*arm_columns, *measured, *columns.taken(header, ("batch", "block"))}
        kinds = {column: kind for column in header if column not in taken and (kind := group_named(column))}
        traits = [column for column, kind in kinds.items() if kind is Group.ID_OR_TRAIT]
        self.ids = [column for column in columns.ids(header) + traits if column in kinds] if named is None else named
        self.unit = next((column for column in self.ids if named or kinds[column] in IDS), None)
        self.kinds = {
            column: Group.UNIT if column in (named or ()) else kinds[column]
            for column in dict.fromkeys([*self.ids, *kinds])
            if column in self.ids or self._may_group(column, kinds[column], arm_columns, bool(loading.filters))
        }
        self.rounds = [each for each in header if self.ids and round_named(each) is not False]
        self.rounds = [column for column in self.rounds if column not in {*arm_columns, *measured}]
        for column, kind in self.kinds.items():
            loading.want("keys" if kind in (*IDS, Group.OTHER_ID) and not columns.rollup else "labels", [column])
        metrics = [column for column in columns.candidates(header, "metric") if column not in measured]
        self.metrics = [column for column in metrics if not all(map(is_number, self.sheet.first_cells(column)))]
        loading.want("labels", self.rounds + self.metrics)
        self.survey_rounds: set[str] = set()
        self.labels: dict[str, Labels] = {}

    def _may_group(self, column: str, kind: Group, arm_columns: list[str], filtered: bool) -> bool:
        if kind in (Group.BLOCK, Group.CLUSTER):
            return self.columns.open("block" if kind is Group.BLOCK else "cluster")
        if kind not in (Group.PLACE, Group.OTHER_ID) or not self.columns.open("cluster") or not arm_columns:
            return False
        return filtered or not _plainly_mixed(self.sheet, column, arm_columns)

    def read(self) -> None:
        for column, kind in self.kinds.items():
            try:
                if self.columns.rollup or _may_repeat(self.sheet, column):
                    self.labels[column] = _quietly(self.sheet, column, kind)
            except NeymanError as fault:
                part = "cluster" if kind is Group.CLUSTER else "unit"
                if kind is Group.CLUSTER or column == self.unit or (self.columns.rollup and column in self.ids):
                    raise NeymanError(f"{fault} If the column does not matter, give --{part} none.") from None
        self.labels |= {column: _quietly(self.sheet, column, Group.BLOCK) for column in self.metrics}
        if any(column in self.labels for column in self.ids):
            self.labels |= {column: _quietly(self.sheet, column, Group.BLOCK) for column in self.rounds}

    def take(self, rows: Ints) -> None:
        self.labels = {column: labels.take(rows) for column, labels in self.labels.items()}

    def _nesting(self, column: str, log: Log) -> Nesting:
        labels = self.labels[column]
        nesting = Nesting.of(labels, log.arm)
        if column not in self.ids or (code := nesting.placeholder) is None:
            return nesting
        log.notes.append(f"Took '{labels.names[code]}' in '{column}' as no id: it is on many rows of several arms.")
        self.labels[column] = labels._replace(codes=np.where(labels.codes == code, -1, labels.codes)).take(slice(None))
        return Nesting.of(self.labels[column], log.arm)

    def applied(self, log: Log) -> Log:
        self._refuse_metrics(log)
        groups = {column: self._nesting(column, log) for column in self.kinds if column in self.labels}
        groups = {column: nesting for column, nesting in groups.items() if nesting.extra_rows}
        traits = [column for column in self.ids if column in groups and self._is_trait(column, groups[column], log)]
        ids = [column for column in self.ids if column in groups and column not in traits]
        for column in ids:
            log = self._without_rounds(log, column, groups[column])
        unit = next(
            (each for each in self.ids if each in ids or (each not in traits and self.kinds[each] in IDS)), None
        )
        if self.unit in traits:
            log = replace(log, columns={**log.columns, "unit": None})
        if self.columns.open("cluster") and (cluster := self._cluster(log, groups, ids, unit)):
            log = self._with_cluster(log, cluster, groups[cluster], cluster in ids)
        if unit in ids:
            nesting = groups[unit]
            if log.cluster and nesting.spanning(log.cluster) > 0.5:  # the ids start anew in each cluster
                nesting = Nesting.of(crossed([log.cluster, self.labels[unit]]), log.arm)
            log = replace(log, repeats=nesting.repeats)
        return self._with_blocks(log, groups)

    def _is_trait(self, column: str, nesting: Nesting, log: Log) -> bool:
        """A few values on many rows are kinds of unit, such as new and returning visitors."""
        if not self.columns.open("unit"):
            return False
        if self.kinds[column] is Group.ID_OR_TRAIT:
            return nesting.groups < MANY_IDS
        few = nesting.groups < FEW_IDS < len(log.arm) / nesting.groups
        return few and not (nesting.whole and nesting.groups > len(log.arms))

    def rollup_unit(self) -> Labels:
        if not self.ids:
            raise self.sheet.error("--rollup needs each row's unit. Name the column of its ids with --unit.")
        for column in self.ids:
            labels = self.labels[column]
            if np.count_nonzero(labels.codes >= 0) > len(labels.names):
                return labels
        raise self.sheet.error(
            f"--rollup has no effect: no id stands on two rows of '{self.ids[0]}'. Name another with --unit."
        )

    def _refuse_metrics(self, log: Log) -> None:
        for column in self.metrics:
            if len(names := self.labels[column].names) > 1 and column not in log.by:
                raise self.sheet.error(
                    f"the rows hold different metrics ({listing(names)}), which cannot be pooled. Choose one, as with "
                    f"--where '{column}=={names[0]}'.",
                    column=column,
                )

    def _without_rounds(self, log: Log, unit: str, nesting: Nesting) -> Log:
        for column in self.rounds:
            labels = self.labels[column]
            if not nesting.are_rounds(labels, once_each=not round_named(column)):
                continue
            self.survey_rounds.add(column)
            if column not in log.by and not self.columns.rollup:
                last = next(filter(_LATE_ROUND.search, labels.names[::-1]), labels.names[-1])
                raise self.sheet.error(
                    f"each '{unit}' comes back under several of its values ({listing(labels.names)}), so these are "
                    "rounds of a survey, and one from before the treatment would hide the effect. Choose one, as with "
                    f"--where '{column}=={last}'. `analyze` also takes --by {column}, or --rollup mean to "
                    "pool them.",
                    column=column,
                )
            if log.columns.get("batch") == column:
                log = replace(log, batch=None, columns={**log.columns, "batch": None})
        return log

    def _cluster(self, log: Log, groups: dict[str, Nesting], ids: list[str], unit: str | None) -> str | None:
        """The largest groups that were assigned whole, else the unit where it repeats."""
        whole = []
        for column, nesting in groups.items():
            kind = self.kinds[column]
            if kind is Group.CLUSTER and nesting.groups > 1:
                if not nesting.whole:
                    raise self.sheet.error(
                        f"'{nesting.labels.names[nesting.mixed[0]]}' and others hold several arms, so they were not "
                        f"assigned whole. Give --block {column} if units were assigned within them, --cluster {column} "
                        "to allow for them in the errors alone, or --cluster none.",
                        column=column,
                    )
                whole.append(column)
            elif column in ids and nesting.whole and nesting.groups > len(log.arms):
                whole.append(column)
            elif not log.is_survey and nesting.extra_rows >= EVIDENCE_ROWS and nesting.whole:
                least = OTHER_IDS_PER_ARM if kind is Group.OTHER_ID else 2
                whole += [column] if nesting.fewest_in_an_arm >= least else []
        if whole:
            return min(whole, key=lambda column: groups[column].groups)
        return unit if unit in ids and groups[unit].groups > len(log.arms) else None

    def _with_cluster(self, log: Log, column: str, nesting: Nesting, is_id: bool) -> Log:
        if is_id:
            note = f"'{column}' repeats, so the {len(log.arm):,} rows count as {nesting.groups:,} clusters."
        else:
            note = f"Took the {nesting.groups:,} groups of '{column}' as clusters that were assigned whole."
        if len(nesting.mixed):
            note += f" {len(nesting.mixed):,} of them have rows in more than one arm; each row counts in its own."
        if not (self.columns.rollup and is_id):
            log.notes.append(f"{note} If the rows are independent, give --cluster none.")
        return replace(log, cluster=nesting.labels, found={**log.found, "cluster": column})

    def _with_blocks(self, log: Log, groups: dict[str, Nesting]) -> Log:
        blocks = {}
        for column, nesting in groups.items():
            if self.kinds[column] is not Group.BLOCK or column == log.found.get("cluster") or nesting.groups == 1:
                continue
            block = with_blank_label(self.labels[column])
            if not log.is_survey and not len(nesting.mixed):
                log.notes.append(f"'{column}' is not taken as the block: none of its groups holds two arms.")
            elif log.cluster and Nesting(log.cluster, log.arm).spanning(block) > 0.5:
                log.notes.append(f"'{column}' is not taken as the block: the clusters lie in several of its groups.")
            else:
                blocks[column] = block
        if not blocks:
            return log
        log.notes.append(f"Took {listing(map(repr, blocks))} as the block. If it is not, give --block none.")
        return replace(log, block=crossed(list(blocks.values())), found={**log.found, "block": ",".join(blocks)})


def _plainly_mixed(sheet: Sheet, column: str, arm_columns: list[str]) -> bool:
    """Whether the first rows already show that its groups were not assigned whole, so that it need not be loaded."""
    first_arm: dict[str, list[str]] = {}
    repeats = []
    for group, *cells in zip(*map(sheet.first_cells, [column, *arm_columns]), strict=False):
        arm = list(map(label_key, cells))
        if group in first_arm:
            repeats.append(first_arm[group] != arm)
        elif group.strip() not in MISSING_LABELS:
            first_arm[group] = arm
    return len(repeats) >= EVIDENCE_ROWS and sum(repeats) > 0.3 * len(repeats)


def _may_repeat(sheet: Sheet, column: str) -> bool:
    """The sheet does not keep ids that are all different, unless they are wanted for themselves."""
    cells = sheet.cells.get(column)
    return cells is not None and not (is_text(cells.type) and all_differ(fingerprints(cells)))


def _quietly(sheet: Sheet, column: str, kind: Group) -> Labels:
    """Read a column that may turn out to play no part, without notes on its spellings."""
    notes = len(sheet.notes)
    labels = (
        read_blocks(sheet, column) if kind in (Group.BLOCK, Group.PLACE) else read_labels(sheet, column, exact=True)
    )
    del sheet.notes[notes:]
    return labels
