"""Tell a file's shape from its header, and read it."""

from collections.abc import Collection
from typing import Any

from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.sources import Data
from neyman_cli.model.data import ArmSummary, BeliefTable, Log, PotentialOutcomes
from neyman_cli.tables.columns import Columns, has_columns
from neyman_cli.tables.formats import open_sheet
from neyman_cli.tables.logs import parse_log
from neyman_cli.tables.potential import is_potential, parse_potential
from neyman_cli.tables.summaries import BELIEF_COLUMNS, is_summary, parse_beliefs, parse_summary

SHAPE_NAMES = {
    Log: "a log with one row per unit",
    ArmSummary: "a summary with one row per arm",
    PotentialOutcomes: "a table of potential outcomes",
}


def read_experiment(
    data: Data, columns: Columns, shapes: Collection[type] = (Log, ArmSummary), min_arms: int = 2
) -> Any:
    """Read the data as whichever of `shapes` it has."""
    sheet = open_sheet(data, lambda header: _shape_of(header, columns) is not None)
    shape = _shape_of(sheet.header, columns) or (PotentialOutcomes if columns.outcomes else Log)
    if shape not in shapes:
        wanted = " or ".join(SHAPE_NAMES[allowed] for allowed in shapes)
        cause = f"it looks like {SHAPE_NAMES[shape]}, and this needs {wanted}."
        raise sheet.error(f"{cause} If it is a log, give --arm and --outcome among: {listing(sheet.header)}.")
    if shape is Log:
        return parse_log(sheet, columns, min_arms)
    for part in ("block", "cluster", "covariates", "p_treat", "p_drawn"):
        if columns.named(part):
            raise NeymanError(f"--{part.replace('_', '-')} needs a log, and {sheet.name} is {SHAPE_NAMES[shape]}.")
    return parse_summary(sheet, columns, min_arms) if shape is ArmSummary else parse_potential(sheet, columns)


def read_log(data: Data, columns: Columns) -> Log:
    return read_experiment(data, columns, [Log])


def read_beliefs(data: Data) -> BeliefTable:
    return parse_beliefs(open_sheet(data, lambda header: has_columns(header, *BELIEF_COLUMNS)))


def _shape_of(header: list[str], columns: Columns) -> type | None:
    if columns.outcomes:
        return PotentialOutcomes if columns.candidates(header, "outcomes") else None
    has_arm = bool(columns.candidates(header, "arm"))
    if has_arm and columns.candidates(header, "outcome"):
        return Log
    if columns.outcome:
        return None
    if has_arm and is_summary(header):
        return ArmSummary
    return PotentialOutcomes if is_potential(header) and not columns.arm else None
