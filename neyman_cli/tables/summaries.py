"""Shapes with one row per arm: summaries of outcomes, and beliefs."""

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.model.data import ArmSummary, BeliefTable, Labels
from neyman_cli.tables.arms import check_arm_count, refuse_totals, with_control_first
from neyman_cli.tables.batches import read_batches
from neyman_cli.tables.columns import Columns, fixed_columns, has_columns
from neyman_cli.tables.labels import read_labels
from neyman_cli.tables.numbers import read_complete_numbers, read_numbers
from neyman_cli.tables.sheet import Sheet

MAX_COUNT = 1e15
BELIEF_COLUMNS = ("mean", "sd", "noise_sd")


def is_summary(header: list[str]) -> bool:
    return has_columns(header, "n", "mean") or has_columns(header, "n", "successes")


def parse_summary(sheet: Sheet, columns: Columns, min_arms: int) -> ArmSummary:
    arm_column, batch_column = columns.require(sheet, "arm"), columns.find(sheet, "batch")
    binary = has_columns(sheet.header, "successes")
    n_column, *others = fixed_columns(sheet, "n", *(["successes"] if binary else ["mean", "sd"]))
    sheet.load([n_column, *others], [arm_column, *filter(None, [batch_column])])
    batch = read_batches(sheet, batch_column) if batch_column else None
    if batch:
        sheet.refuse_where(batch.codes < 0, batch_column, lambda row: "the batch is missing.")
    arm = _read_arms(sheet, arm_column, min_arms, batch)
    arm = with_control_first(sheet, arm, arm_column, columns.control)
    n = _read_counts(sheet, n_column)
    mean, sd = _from_successes(sheet, n, *others) if binary else _from_moments(sheet, n, *others)
    return ArmSummary(
        source=sheet.name,
        notes=sheet.notes,
        columns={"arm": arm_column, "batch": batch_column, "control": arm.names[0]},
        arms=arm.names,
        arm=arm.codes,
        n=n,
        mean=np.where(n > 0, mean, np.nan),
        sd=np.where(n > 1, sd, 0.0),
        binary=binary,
        batch=batch,
    )


def parse_beliefs(sheet: Sheet) -> BeliefTable:
    arm_column = Columns().require(sheet, "arm")
    mean, sd, noise_sd = fixed_columns(sheet, *BELIEF_COLUMNS)
    sheet.load([mean, sd, noise_sd], [arm_column])
    arm = _read_arms(sheet, arm_column, 1, None)
    noise = read_complete_numbers(sheet, noise_sd, low=0)
    sheet.refuse_where(noise == 0, noise_sd, lambda row: "the spread of single outcomes must be above 0.")
    return BeliefTable(
        source=sheet.name,
        notes=sheet.notes,
        arms=tuple(arm.names[code] for code in arm.codes),
        mean=read_complete_numbers(sheet, mean),
        sd=read_complete_numbers(sheet, sd, low=0),
        noise_sd=noise,
    )


def _read_arms(sheet: Sheet, column: str, min_arms: int, batch: Labels | None) -> Labels:
    arm = read_labels(sheet, column)
    sheet.refuse_where(arm.codes < 0, column, lambda row: "the arm is missing.")
    check_arm_count(sheet, arm.names, min_arms, column)
    refuse_totals(sheet, arm, column, range(len(arm.names)))
    cells = arm.codes + (batch.codes.astype(np.int64) * len(arm.names) if batch else 0)
    repeated = np.ones(len(cells), dtype=bool)
    repeated[np.unique(cells, return_index=True)[1]] = False
    each = "batch and arm" if batch else "arm"
    sheet.refuse_where(repeated, column, lambda row: f"'{arm.names[arm.codes[row]]}' repeats. Give one row per {each}.")
    return arm


def _read_counts(sheet: Sheet, column: str) -> Ints:
    values = read_complete_numbers(sheet, column, low=0, whole=True)
    faulty = (values != values.round()) | (values > MAX_COUNT)
    sheet.refuse_where(faulty, column, lambda row: f"{values[row]:g} is not a whole number up to {MAX_COUNT:g}.")
    return values.astype(np.int64)


def _from_successes(sheet: Sheet, n: Ints, column: str) -> tuple[Floats, Floats]:
    successes = _read_counts(sheet, column)
    sheet.refuse_where(successes > n, column, lambda row: f"{successes[row]:,} is more than n, {n[row]:,}.")
    rate = successes / np.maximum(n, 1)
    return rate, np.sqrt(rate * (1 - rate) * n / np.maximum(n - 1, 1))


def _from_moments(sheet: Sheet, n: Ints, mean_column: str, sd_column: str) -> tuple[Floats, Floats]:
    mean, sd = read_numbers(sheet, mean_column), read_numbers(sheet, sd_column)
    sheet.refuse_where(np.isnan(mean) & (n > 0), mean_column, lambda row: "the mean is missing.")
    sheet.refuse_where(np.isnan(sd) & (n > 1), sd_column, lambda row: "the sd is missing.")
    sheet.refuse_where(sd < 0, sd_column, lambda row: f"an sd cannot be negative, as {sd[row]:g} is.")
    return mean, sd
