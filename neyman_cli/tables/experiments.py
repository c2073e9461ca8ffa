"""Tell a file's shape from its header and first rows, and read it."""

from collections.abc import Collection
from typing import Any

from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.sources import Data
from neyman_cli.model.data import ArmSummary, BeliefTable, Log, PotentialOutcomes
from neyman_cli.tables.columns import Columns, flag, has_columns
from neyman_cli.tables.formats import open_sheet
from neyman_cli.tables.logs import LogReader
from neyman_cli.tables.potential import is_potential, parse_potential
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.summaries import (
    BELIEF_COLUMNS,
    FIGURES,
    has_summary_names,
    is_summary,
    parse_beliefs,
    parse_summary,
)

SHAPE_NAMES = {
    Log: "a log with one row per unit",
    ArmSummary: "a summary with one row per arm",
    PotentialOutcomes: "a table of potential outcomes",
}
ONLY_OF_LOGS = ("p_treat", "p_drawn", "unit", "by", "weights", "received", "rollup")
WITHOUT_EFFECT = {
    ArmSummary: (*ONLY_OF_LOGS, "cluster", "covariates", "balance"),
    PotentialOutcomes: (*ONLY_OF_LOGS, "batch", "outcome", *FIGURES, "cumulative"),
}


def read_experiment(
    data: Data,
    columns: Columns,
    shapes: Collection[type] = (Log, ArmSummary),
    min_arms: int = 2,
    survey: bool = False,
    ids: bool = False,
) -> Any:
    """Read the data as whichever of `shapes` it has, with the batches, blocks and clusters that it gives away.

    With `survey`, a file without an arm column is a log of one arm. With `ids`, a log keeps its units' ids.
    """
    sheet = open_sheet(data, lambda header: _fits(header, columns, survey))
    shape = _shape_of(sheet, columns)
    if shape not in shapes:
        wanted = " or ".join(SHAPE_NAMES[allowed] for allowed in shapes)
        way_out = "give --n none" if shape is ArmSummary and columns.outcome else "give --arm and --outcome"
        cause = f"it looks like {SHAPE_NAMES[shape]}, and this needs {wanted}."
        raise sheet.error(f"{cause} If it is a log, {way_out}. Its columns are: {listing(sheet.header)}.")
    if shape is Log:
        columns.refuse(*FIGURES[1:], "cumulative", because="--n none makes each row one unit")
        return LogReader(sheet, columns, outcomes=True, survey=survey, ids=ids).read(min_arms)
    for part in filter(columns.named, WITHOUT_EFFECT[shape]):
        raise NeymanError(f"{flag(part)} needs a log, and {sheet.name} is {SHAPE_NAMES[shape]}.")
    return parse_summary(sheet, columns, min_arms) if shape is ArmSummary else parse_potential(sheet, columns)


def read_log(data: Data, columns: Columns, outcomes: bool = True) -> Log:
    """With its units' ids. Without `outcomes`, it needs none and reads none."""
    if outcomes:
        return read_experiment(data, columns, [Log], ids=True)
    sheet = open_sheet(data, lambda header: bool(Columns(arm=columns.arm).candidates(header, "arm")))
    return LogReader(sheet, columns, outcomes=False, survey=False, ids=True).read(2)


def read_beliefs(data: Data) -> BeliefTable:
    return parse_beliefs(open_sheet(data, lambda header: has_columns(header, *BELIEF_COLUMNS)))


def _fits(header: list[str], columns: Columns, survey: bool) -> bool:
    if columns.outcomes:
        return bool(columns.candidates(header, "outcomes"))
    has_arm = bool(columns.candidates(header, "arm"))
    has_outcome = columns.candidates(header, "outcome")
    if ((has_arm or (survey and columns.open("arm"))) and has_outcome) or (
        has_arm and has_summary_names(header, columns)
    ):
        return True
    return not columns.outcome and is_potential(header)


def _shape_of(sheet: Sheet, columns: Columns) -> type:
    if columns.outcomes:
        return PotentialOutcomes
    if is_summary(sheet, columns):
        return ArmSummary
    is_log = columns.outcome or all(columns.candidates(sheet.header, part) for part in ("arm", "outcome"))
    return PotentialOutcomes if is_potential(sheet.header) and not is_log else Log
