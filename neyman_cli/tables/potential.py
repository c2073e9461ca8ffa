"""The potential-outcome shape: every arm's outcome for every unit."""

import re

import numpy as np

from neyman_cli.model.data import PotentialOutcomes
from neyman_cli.tables.arms import check_arm_count, control_first, control_index
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.labels import natural_key, tidy_label
from neyman_cli.tables.numbers import read_numbers
from neyman_cli.tables.sheet import Sheet

_OUTCOME_COLUMN = re.compile(r"y(?:_(.+)|([0-9]+))", re.IGNORECASE)
_MISSING = "the outcome is missing, and a simulation needs every arm's. `neyman impute` fills them in from a log."


def outcome_column_name(arm: str, arms: tuple[str, ...]) -> str:
    return f"y{arm}" if arms == ("0", "1") else f"y_{arm}"


def is_outcome_column(name: str) -> bool:
    return bool(_OUTCOME_COLUMN.fullmatch(name.strip()))


def is_potential(header: list[str]) -> bool:
    return sum(map(is_outcome_column, header)) >= 2


def parse_potential(sheet: Sheet, columns: Columns) -> PotentialOutcomes:
    names = columns.find_all(sheet, "outcomes")
    if not names:
        names = sorted(filter(is_outcome_column, sheet.header), key=lambda name: natural_key(_arm_of(name)))
    check_arm_count(sheet, names, 2)
    if columns.control is not None or not columns.outcomes:
        control = control_index(sheet, [_arm_of(name) for name in names], columns.control)
        names = [names[index] for index in control_first(len(names), control)]
    arms = tuple(map(_arm_of, names))
    if len({arm.casefold() for arm in arms}) < len(arms):
        raise sheet.error("two of its outcome columns name the same arm. Rename one, or choose with --outcomes.")
    sheet.load(names)
    values = np.array([read_numbers(sheet, name) for name in names])
    for name, column in zip(names, values, strict=True):
        sheet.refuse_where(np.isnan(column), name, lambda row: _MISSING)
    return PotentialOutcomes(
        source=sheet.name, notes=sheet.notes, columns={"outcomes": names}, arms=arms, values=values
    )


def _arm_of(column: str) -> str:
    match = _OUTCOME_COLUMN.fullmatch(column)
    return tidy_label(match[1] or match[2] if match else column)
