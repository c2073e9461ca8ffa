"""Lists of units for a live experiment, alone or with their outcomes."""

import re

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.sources import Data
from neyman_cli.core.text import unescape_formula
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.formats import open_sheet
from neyman_cli.tables.numbers import read_numbers
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import unquoted

_FOOTNOTE = re.compile(r"(sources?|notes?): ", re.IGNORECASE)


def read_roster(data: Data, unit: str | None = None) -> tuple[list[str], list[str]]:
    """The ids in the file's order, and notes."""
    sheet, column = _open(data, Columns(unit=unit), ["unit"])
    if sheet.clues.separator == " " and unit is None:
        way_out = f"Give --unit {column} or --unit '{' '.join(sheet.header)}'."
        raise sheet.error(f"its spaces may separate columns or be part of the ids. {way_out}")
    sheet.load(texts=[column])
    return _ids(sheet, column), sheet.notes


def read_unit_outcomes(
    data: Data, unit: str | None = None, outcome: str | None = None
) -> tuple[list[str], Floats, list[str]]:
    """The ids, their outcomes with NaN where one is missing, and notes."""
    columns = Columns(unit=unit, outcome=outcome or ())
    sheet, column = _open(data, columns, ["unit", "outcome"])
    outcome_column = columns.require(sheet, "outcome")
    sheet.load(numbers=[outcome_column], texts=[column])
    return _ids(sheet, column), read_numbers(sheet, outcome_column), sheet.notes


def _open(data: Data, columns: Columns, parts: list[str]) -> tuple[Sheet, str]:
    sheet = open_sheet(data, lambda header: all(columns.candidates(header, part) for part in parts))
    return sheet, columns.require(sheet, "unit")


def _ids(sheet: Sheet, column: str) -> list[str]:
    ids = [unescape_formula(unquoted(cell).strip()) for cell in sheet.cells[column].to_pylist()]
    sheet.refuse_where(np.array([not unit for unit in ids]), column, lambda row: "the unit id is missing.")
    strays = np.array([unit == column or (":" in unit and bool(_FOOTNOTE.match(unit))) for unit in ids])
    sheet.refuse_where(strays, column, lambda row: f"'{ids[row][:80]}' looks like a header or a note. Delete the line.")
    return ids
