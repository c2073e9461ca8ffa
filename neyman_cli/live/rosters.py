"""Units as tables: users' rosters and files of outcomes, and the stored columns as the designs take them."""

from array import array
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.sources import Data
from neyman_cli.live.cells import Cells, Texts, as_list
from neyman_cli.live.inputs import MAX_ID_LENGTH, clean_texts, clean_trait
from neyman_cli.live.large import as_arrow
from neyman_cli.live.ledger import MANY_ROWS
from neyman_cli.live.plan import LivePlan
from neyman_cli.model.data import Labels
from neyman_cli.tables.columns import Columns, name_key
from neyman_cli.tables.numbers import read_covariate
from neyman_cli.tables.rosters import Roster, read_roster
from neyman_cli.tables.writing import arrow_table


class Arrivals(NamedTuple):
    ids: Texts
    traits: dict[str, list[str]]
    roster: Roster
    others: list[str]  # the roster's columns that the folder does not keep


def read_arrivals(plan: LivePlan, data: Data, unit: str | None) -> Arrivals:
    roster = read_roster(data, unit, plan.traits, ids_required=True)
    traits, used = {}, [roster.unit]
    for name in plan.traits:
        used.append(column := roster.column(name, "the experiment's plan"))
        if name in (*plan.block, plan.cluster):
            cells = roster.texts(column).to_pylist()
            roster.sheet.refuse_where(np.array([not cell for cell in cells]), column, lambda row: "the cell is empty.")
            cells = clean_trait(plan, name, cells)
        else:
            category = name in plan.categories
            roster.sheet.load(labels=[column] * category, numbers=[column] * (not category))
            cells = _spelled(read_covariate(roster.sheet, column, category))
            cells = clean_texts(f"The value of '{name}'", cells, blanks=True)
        traits[name] = cells
    others = [name for name in roster.header if name and name not in used]
    return Arrivals(_ids(roster), traits, roster, others)


def field_list(answers: Mapping[str, Any], roster: Roster | None, notes: list[str]) -> Any:
    """The answers' columns, then all of the roster's."""
    if roster is None:
        return answers
    taken, own = set(map(name_key, answers)), roster.table
    if roster.unit and name_key(roster.unit) == "unit":
        own = own.drop_columns(roster.unit)
    for name in [name for name in own.column_names if name_key(name) in taken]:
        other = f"{name}_in_roster"
        while other in own.column_names:
            other += "_"
        own = own.rename_columns([other if each == name else each for each in own.column_names])
        notes.append(f"The roster's own column '{name}' is called '{other}' in the field list.")
    added = arrow_table(answers)
    return pa.Table.from_arrays([*added.columns, *own.columns], schema=pa.schema([*added.schema, *own.schema]))


def read_outcomes(plan: LivePlan, data: Data, unit: str | None, named: Sequence[str]) -> tuple[Texts, Cells, list[str]]:
    """The ids, each measure that the file has, with NaN for a blank, and notes."""
    wanted = dict(_measure_and_column(plan, text) for text in named)
    roster = read_roster(data, unit, [*wanted.values()], ids_required=True)
    columns = {measure: roster.column(column, "--outcome") for measure, column in wanted.items()}
    if not named:
        by_key = {name_key(column): column for column in roster.header}
        columns = {measure: by_key[name_key(measure)] for measure in plan.measures if name_key(measure) in by_key}
    if not columns and plan.measures[1:]:
        way_out = f"Rename its columns, or match them as in --outcome {plan.measures[0]}=COLUMN."
        raise roster.sheet.error(f"it has none of the outcomes {listing(plan.measures)}. {way_out}")
    columns = columns or {plan.measures[0]: Columns().require(roster.sheet, "outcome")}
    cells = {measure: array("d", (roster.numbers(column) + 0.0).tobytes()) for measure, column in columns.items()}
    notes = list(roster.notes)
    if others := [name for name in roster.header if name and name not in (roster.unit, *columns.values())]:
        notes.append(f"Columns that were not recorded: {listing(others)}. The outcomes are: {listing(plan.measures)}.")
    return _ids(roster), cells, notes


def _ids(roster: Roster) -> Texts:
    """A long column of plain ids stays as it is."""
    ids = as_arrow(roster.ids)
    plain = pc.all(pc.ascii_is_printable(ids)).as_py() and pc.max(pc.binary_length(ids)).as_py() <= MAX_ID_LENGTH
    return ids if plain and len(ids) > MANY_ROWS else clean_texts("A unit id", as_list(ids))


def _measure_and_column(plan: LivePlan, text: str) -> tuple[str, str]:
    measure, _, column = text.partition("=")
    if measure in plan.measures:
        return measure, column or measure
    if plan.measures[1:]:
        raise NeymanError(
            f"'{text}' is not one of the outcomes {listing(plan.measures)}. "
            f"Give --outcome {plan.measures[0]}=COLUMN for a column with another name."
        )
    return plan.measures[0], text


def _spelled(column: Floats | Labels) -> list[str]:
    """Numbers get the 15 digits that a spreadsheet keeps."""
    if isinstance(column, Labels):
        return list(map([*column.names, ""].__getitem__, column.codes.tolist()))
    distinct, codes = np.unique(column + 0.0, return_inverse=True)
    return _spelled(Labels(codes, tuple(f"{value:.15g}" if value == value else "" for value in distinct.tolist())))
