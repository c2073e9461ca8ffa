"""A log's arms: from one column, or from a column for each treatment."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.errors import listing
from neyman_cli.model.data import Labels, crossed
from neyman_cli.model.groups import one_for_each
from neyman_cli.tables.arms import check_arm_count, check_log_arms, named_control, with_control_first
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.labels import read_labels, relabel
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import NO, YES

Levels = dict[str, tuple[str | None, ...]]


class Arms(NamedTuple):
    labels: Labels  # the control first
    control_known: bool
    factors: Levels  # for each of several columns, each arm's level


def read_arms(sheet: Sheet, names: list[str], columns: Columns, min_arms: int) -> Arms:
    arm, levels = _combinations(sheet, names) if len(names) > 1 else (read_labels(sheet, names[0]), {})
    column = names[0] if len(names) == 1 else None
    if column:
        check_log_arms(sheet, arm, column, named=not columns.open("arm"))
    check_arm_count(sheet, arm.names, min_arms, column)
    return with_control(sheet, arm, names[0], columns.control, levels)


def with_control(sheet: Sheet, arm: Labels, column: str, control: str | None, levels: Levels) -> Arms:
    known = control is not None or named_control(arm.names) is not None or sheet.label_of_zero(column) is not None
    ordered = with_control_first(sheet, arm, column, control)
    old = {name: code for code, name in enumerate(arm.names)}
    return Arms(ordered, known, {name: tuple(each[old[arm]] for arm in ordered.names) for name, each in levels.items()})


def _combinations(sheet: Sheet, names: list[str]) -> tuple[Labels, Levels]:
    """Each arm is named by the treatments that it has."""
    columns = {name: read_labels(sheet, name) for name in names}
    arm = crossed(list(columns.values()))
    placed = np.flatnonzero(arm.codes >= 0)
    if not len(placed):
        raise sheet.error(f"no row has a value in all of {listing(names)}. Write 0 where a unit lacks a treatment.")
    row = one_for_each(arm.codes[placed], len(arm.names), placed)
    levels = {name: _levels(sheet, name, labels, labels.codes[row].tolist()) for name, labels in columns.items()}
    treatments = [list(filter(None, each)) for each in zip(*levels.values(), strict=True)]
    order = sorted(
        range(len(row)), key=lambda code: (len(treatments[code]), [not each[code] for each in levels.values()])
    )
    arm = relabel(arm, np.argsort(order), ["+".join(treatments[code]) or "control" for code in order])
    if len(set(arm.names)) < len(arm.names):
        raise sheet.error(
            f"some rows have none of {listing(names)}, and others are marked as the control. Mark all or none."
        )
    return arm, {name: tuple(each[code] for code in order) for name, each in levels.items()}


def _levels(sheet: Sheet, column: str, labels: Labels, codes: list[int]) -> list[str | None]:
    zero = sheet.label_of_zero(column)
    off = labels.names.index(zero) if zero in labels.names else named_control(labels.names)
    if off is None:
        off = next((code for code, name in enumerate(labels.names) if name.casefold() in NO), None)
    if off is None or len(labels.names) < 2:
        raise sheet.error(
            "with several --arm columns, each needs a value for units without its treatment, such as 0, no or control, "
            f"and one for those with it. This has: {listing(labels.names)}.",
            column=column,
        )
    switch = len(labels.names) == 2 and labels.names[1 - off].casefold() in ("1", "on", *YES)
    return [None if code == off else column if switch else f"{column}={labels.names[code]}" for code in codes]
