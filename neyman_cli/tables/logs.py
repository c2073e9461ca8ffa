"""The log shape: one row per unit."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.model.data import Dropped, Labels, Log
from neyman_cli.tables.arms import check_arm_count, check_log_arms, with_control_first
from neyman_cli.tables.batches import read_batches
from neyman_cli.tables.buffers import arrow_numbers
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.labels import keep_rows, read_labels
from neyman_cli.tables.numbers import read_numbers
from neyman_cli.tables.probabilities import probability_columns, read_probabilities
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.units import find_repeats

GROUPINGS = ("batch", "block", "cluster")


def parse_log(sheet: Sheet, columns: Columns, min_arms: int) -> Log:
    arm_column = columns.require(sheet, "arm")
    outcome_columns = columns.find_all(sheet, "outcome", required=True)
    covariate_columns = columns.find_all(sheet, "covariates")
    groupings = {part: column for part in GROUPINGS if (column := columns.find(sheet, part))}
    unit_column = columns.find(sheet, "unit")
    _check_distinct({"the arm": [arm_column], "an outcome": outcome_columns, "a covariate": covariate_columns})
    categories = list(filter(sheet.holds_categories, covariate_columns))
    numbers = [column for column in outcome_columns + covariate_columns if column not in categories]
    labels = [arm_column, *groupings.values(), *categories]
    p_columns = probability_columns(sheet, columns, {*numbers, *labels})
    sheet.load(numbers + p_columns, labels, [unit_column] if unit_column else [])

    arm = read_labels(sheet, arm_column)
    outcomes = {column: read_numbers(sheet, column) for column in outcome_columns}
    check_log_arms(sheet, arm, arm_column)
    check_arm_count(sheet, arm.names, min_arms, arm_column)
    arm = with_control_first(sheet, arm, arm_column, columns.control)
    chances = read_probabilities(sheet, columns, p_columns, arm)
    groups = {part: (read_batches if part == "batch" else read_labels)(sheet, name) for part, name in groupings.items()}
    used = {"arm": arm_column, "outcome": outcome_columns, "unit": unit_column, "control": arm.names[0], **groupings}
    log = Log(
        source=sheet.name,
        notes=sheet.notes,
        columns={**used, "covariates": covariate_columns or None, **dict(chances.options)},
        arms=chances.arms,
        arm=arm.codes,
        outcomes=outcomes,
        p_drawn=chances.drawn,
        probabilities=chances.every,
        batch=groups.get("batch"),
        block=groups.get("block"),
        cluster=groups.get("cluster"),
        covariates={column: _read_covariate(sheet, column, column in categories) for column in covariate_columns},
        unit=sheet.cells[unit_column] if unit_column else None,
    )
    sheet.release()
    log = _oldest_first(_drop_unplaced(sheet, log, {"arm": arm, **groups}))
    return log if log.unit is None else replace(log, repeats=find_repeats(log.unit))


def _check_distinct(parts: dict[str, list[str]]) -> None:
    seen: dict[str, str] = {}
    for part, columns in parts.items():
        for column in columns:
            if seen.setdefault(column, part) != part:
                raise NeymanError(f"The column '{column}' cannot be both {seen[column]} and {part}.")


def _read_covariate(sheet: Sheet, column: str, categorical: bool) -> Floats | Labels:
    from neyman_cli.tables.typed_numbers import holds_words

    return read_labels(sheet, column) if categorical or holds_words(sheet, column) else read_numbers(sheet, column)


def _drop_unplaced(sheet: Sheet, log: Log, parts: dict[str, Labels]) -> Log:
    """Count and remove the rows that lack an arm, batch, block or cluster."""
    if all(labels.codes.min() >= 0 for labels in parts.values()):
        return log
    keep, dropped = np.ones(len(log.arm), dtype=bool), []
    for part, labels in parts.items():
        lost = Counter(log.arm[keep & (labels.codes < 0)].tolist())
        dropped += [Dropped(f"missing {part}", (*log.arms, None)[arm], rows) for arm, rows in sorted(lost.items())]
        keep &= labels.codes >= 0
        if not keep.any():
            raise sheet.error(f"no row is left once those without a {part} are left out.", column=log.columns[part])
    return replace(select_rows(log, np.flatnonzero(keep)), dropped=dropped)


def _oldest_first(log: Log) -> Log:
    codes = log.batch.codes if log.batch else None
    if codes is None or codes[0] <= codes[-1] or (codes[1:] > codes[:-1]).any():
        return log
    log.notes.append("The newest batch comes first, so the rows were read from the bottom up.")
    return select_rows(log, np.arange(len(codes))[::-1])


def select_rows(log: Log, rows: Ints) -> Log:
    def pick(column: Any) -> Any:
        return None if column is None else keep_rows(column, rows) if isinstance(column, Labels) else column[rows]

    return replace(
        log,
        **{part: pick(getattr(log, part)) for part in ("arm", "p_drawn", "probabilities", *GROUPINGS)},
        outcomes={name: pick(column) for name, column in log.outcomes.items()},
        covariates={name: pick(column) for name, column in log.covariates.items()},
        unit=None if log.unit is None else log.unit.take(arrow_numbers(rows)),
    )
