"""The potential-outcome shape: every arm's outcome for every unit."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import listing
from neyman_cli.model.data import PotentialOutcomes
from neyman_cli.tables.arms import check_arm_count, control_first, control_index, named_control
from neyman_cli.tables.columns import Columns, matching
from neyman_cli.tables.design_columns import read_without_arms
from neyman_cli.tables.factors import read_arms
from neyman_cli.tables.filters import Loading
from neyman_cli.tables.labels import label_key, natural_key, read_labels
from neyman_cli.tables.numbers import read_numbers
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import tidy_label

_OUTCOME_COLUMN = re.compile(r"y(?:_(.+)|([0-9]+))", re.IGNORECASE)
_FACTUAL = re.compile(r"y_?(f|fact|factual|obs|observed)", re.IGNORECASE)
_COUNTERFACTUAL = re.compile(r"y_?(cf|cfact|c_?factual|counter_?factual)", re.IGNORECASE)
_NO_ARM = re.compile(
    r"y_(obs|observed|factual|pre|post|before|after|endline|midline|follow_?up|lag|hat|pred|predicted|actual)",
    re.IGNORECASE,
)
_MISSING = "the outcome is missing, and a simulation needs every arm's. `neyman impute` fills them in from a log."


def outcome_column_name(arm: str, arms: tuple[str, ...]) -> str:
    return f"y{arm}" if arms == ("0", "1") else f"y_{arm}"


def is_outcome_column(name: str) -> bool:
    return bool(_OUTCOME_COLUMN.fullmatch(name.strip()))


def is_potential(header: list[str]) -> bool:
    return len(_by_arm(header)) >= 2 or bool(_by_fact(header))


def parse_potential(sheet: Sheet, columns: Columns) -> PotentialOutcomes:
    loading, names = Loading(sheet, columns), columns.find_all(sheet, "outcomes")
    if not names and len(_by_arm(sheet.header)) < 2:
        return _from_facts(loading, columns)
    columns.refuse("arm", because=f"{sheet.name} has every arm's outcome")
    names = names or sorted(_by_arm(sheet.header), key=lambda name: natural_key(_arm_of(name)))
    check_arm_count(sheet, names, 2)
    if columns.control is not None or not columns.outcomes:
        control = control_index(sheet, [_arm_of(name) for name in names], columns.control)
        names = [names[index] for index in control_first(len(names), control)]
    arms = tuple(map(_arm_of, names))
    if len({arm.casefold() for arm in arms}) < len(arms):
        raise sheet.error("two of its outcome columns name the same arm. Rename one, or choose with --outcomes.")
    seen, copy = matching(sheet.header, "seen_arm")[:1], matching(sheet.header, "copy")[:1]
    loading.want("numbers", names)
    loading.want("labels", seen + copy if seen else [])
    units = read_without_arms(loading, columns)
    known = bool(columns.control is not None or columns.outcomes) or named_control(arms) is not None
    return PotentialOutcomes(
        **vars(replace(units, columns={"outcomes": names} | units.columns, control_known=known)),
        arms=arms,
        values=_read_outcomes(sheet, names),
        seen_arm=_seen_arms(sheet, seen[0], arms) if seen else None,
        copy=read_labels(sheet, copy[0]).codes if seen and copy else None,
    )


def _from_facts(loading: Loading, columns: Columns) -> PotentialOutcomes:
    """One column holds the outcome in the arm that each unit got, and one that in the other arm."""
    sheet, names = loading.sheet, _by_fact(loading.sheet.header)
    if not columns.candidates(sheet.header, "arm"):
        raise sheet.error(
            f"{listing(names)} are not arms: which is which depends on each unit's arm. Name it with --arm."
        )
    column = columns.require(sheet, "arm")
    loading.want("numbers", names)
    loading.want("labels", [column])
    units = read_without_arms(loading, columns)
    arm, known, _ = read_arms(sheet, [column], columns, 2)
    if len(arm.names) > 2:
        raise sheet.error(
            f"it has {len(arm.names)} arms, and '{names[1]}' can stand for only one other.", column=column
        )
    sheet.refuse_where(arm.codes < 0, column, lambda row: "the arm is missing.")
    values = _read_outcomes(sheet, names)
    sheet.notes.append(
        f"Read '{names[0]}' as the outcome in each unit's own arm, and '{names[1]}' as that in the other."
    )
    return PotentialOutcomes(
        **vars(replace(units, columns={"arm": column} | units.columns, control_known=known)),
        arms=tuple(arm.names),
        values=np.where(arm.codes == 0, values, values[::-1]),
    )


def _by_arm(header: Sequence[str]) -> list[str]:
    others = (_NO_ARM, _COUNTERFACTUAL)
    return [name for name in header if is_outcome_column(name) and not any(each.fullmatch(name) for each in others)]


def _by_fact(header: Sequence[str]) -> list[str]:
    names = [name for pattern in (_FACTUAL, _COUNTERFACTUAL) for name in list(filter(pattern.fullmatch, header))[:1]]
    return names if len(names) == 2 else []


def _read_outcomes(sheet: Sheet, names: list[str]) -> Floats:
    values = np.array([read_numbers(sheet, name) for name in names])
    for name, column in zip(names, values, strict=True):
        sheet.refuse_where(np.isnan(column), name, lambda row: _MISSING)
    return values


def _seen_arms(sheet: Sheet, column: str, arms: tuple[str, ...]) -> Ints:
    """-1 where it is none of the arms that are read."""
    seen, codes = read_labels(sheet, column), {label_key(arm): code for code, arm in enumerate(arms)}
    return np.array([*(codes.get(label_key(name), -1) for name in seen.names), -1], np.int32)[seen.codes]


def _arm_of(column: str) -> str:
    match = _OUTCOME_COLUMN.fullmatch(column)
    return tidy_label(match[1] or match[2] if match else column)
