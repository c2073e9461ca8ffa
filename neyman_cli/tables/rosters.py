"""A list of units, with every column as the user typed it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import listing
from neyman_cli.core.sources import Data
from neyman_cli.tables.buffers import all_differ, arrow_texts, as_text, fingerprints
from neyman_cli.tables.columns import Columns, matching, missing_column, name_key
from neyman_cli.tables.formats import open_sheet
from neyman_cli.tables.numbers import read_numbers
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import MISSING_LABELS, ROUNDED_ID_CAUSE, STATA_MARKS, is_rounded_id, unquoted
from neyman_cli.tables.writing import ColumnData, arrow_table

NO_IDS = MISSING_LABELS - {"NA", *STATA_MARKS} | {"."}  # `NA` can be a unit, as Namibia is

_FOOTNOTE = re.compile(r"(sources?|notes?): ", re.IGNORECASE)


@dataclass(frozen=True)
class Roster:
    sheet: Sheet
    table: pa.Table
    unit: str | None  # the column of ids
    ids: pa.ChunkedArray | None  # text, without spaces around it

    @property
    def source(self) -> str:
        return self.sheet.name

    @property
    def notes(self) -> list[str]:
        return self.sheet.notes

    @property
    def rows(self) -> int:
        return self.table.num_rows

    @property
    def header(self) -> list[str]:
        return list(filter(None, self.sheet.header))

    def column(self, name: str, option: str) -> str:
        """The header's spelling of a column that `option` names."""
        found = matching(self.sheet.header, name)
        if not found:
            raise missing_column(self.sheet, f"{option} names '{name}', but there is no such column")
        if len(found) > 1:
            raise self.sheet.error(f"{option} '{name}' could be any of the columns {listing(found)}. Spell it exactly.")
        return found[0]

    def numbers(self, column: str) -> Floats:
        self.sheet.load(numbers=[column])
        return read_numbers(self.sheet, column)

    def texts(self, column: str) -> pa.ChunkedArray:
        return _trimmed(self.table[column])

    def refuse_repeats(self) -> None:
        if self.ids is None or all_differ(fingerprints(self.ids)):
            return
        first: dict[str, int] = {}
        for row, unit in enumerate(self.ids.to_pylist()):
            if first.setdefault(unit, row) != row:
                cause = f"'{unit[:80]}' is on {self.sheet.place(first[unit])} too. Give each unit one row."
                raise self.sheet.error(cause, row, self.unit)

    def with_columns(self, columns: ColumnData) -> pa.Table:
        """The roster, and these columns after its own."""
        table, added = self.table, arrow_table(columns)
        taken = set(map(name_key, added.column_names))
        if clashing := [name for name in self.header if name_key(name) in taken]:
            raise self.sheet.error(f"it already has the column '{clashing[0]}', which is to be added. Rename it first.")
        return pa.Table.from_arrays([*table.columns, *added.columns], schema=pa.schema([*table.schema, *added.schema]))


def read_roster(data: Data, unit: str | None = None, needs: Sequence[str] = (), ids_required: bool = False) -> Roster:
    """`needs` names the other columns that will be asked for, which helps to find the header."""
    columns = Columns(unit=unit)

    def fits(header: list[str]) -> bool:
        has_ids = bool(columns.candidates(header, "unit")) or bool(needs and not ids_required and not unit)
        return has_ids and all(matching(header, name) for name in needs)

    sheet = open_sheet(data, fits)
    column = columns.require(sheet, "unit") if ids_required else columns.find(sheet, "unit")
    if sheet.clues.separator == " " and unit is None and not (needs and fits(sheet.header)):
        way_out = f"Give --unit {column or sheet.header[0]} or --unit '{' '.join(sheet.header)}'."
        raise sheet.error(f"its spaces may separate columns or be part of the ids. {way_out}")
    table = _with_names(sheet.whole())
    if column is None:
        _refuse_strays(sheet, table)
    return Roster(sheet, table, column, _ids(sheet, column, table[column]) if column else None)


def _with_names(table: pa.Table) -> pa.Table:
    """A column without a name gets one, unless it is empty too."""
    for index in reversed([index for index, name in enumerate(table.column_names) if not name]):
        if pc.max(pc.binary_length(_trimmed(table[index]))).as_py():
            name = f"column_{index + 1}"
            name += "_" * (name in table.column_names)
            table = table.set_column(index, table.field(index).with_name(name), table[index])
        else:
            table = table.remove_column(index)
    return table


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(as_text(cells))


def _ids(sheet: Sheet, column: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Most ids are plain, so only the others are looked at one by one."""
    ids = as_text(cells).combine_chunks()
    odd = pc.or_(
        pc.invert(pc.match_substring_regex(ids, r"^[0-9A-Za-z]([!-*,-~]*|[ -*,-9;-~]*[!-*,-~])$")),
        pc.or_(pc.is_in(ids, value_set=arrow_texts([column, *NO_IDS])), pc.ends_with(ids, "_x000D_")),
    )
    if not odd.true_count:
        return pa.chunked_array([ids])
    tidy = [
        unquoted(cell.removesuffix("_x000D_")).strip().removeprefix("\ufeff") for cell in ids.filter(odd).to_pylist()
    ]
    for row, unit in zip(pc.indices_nonzero(odd).to_pylist(), tidy, strict=True):
        if cause := _fault(unit, column):
            raise sheet.error(cause, row, column)
    return pa.chunked_array([pc.replace_with_mask(ids, odd, arrow_texts(tidy))])


def _fault(unit: str, column: str) -> str | None:
    if not unit:
        return "the unit id is missing."
    if unit in NO_IDS:
        return f"'{unit}' stands for a missing id. Give the unit its id, or delete the line."
    if is_rounded_id(unit):
        return f"'{unit}' {ROUNDED_ID_CAUSE}"
    if unit.strip('"') == column or _FOOTNOTE.match(unit):
        return f"'{unit[:80]}' looks like a header or a note. Delete the line."
    return None


def _refuse_strays(sheet: Sheet, table: pa.Table) -> None:
    """Where no ids give them away: a row that repeats the header, and a note below the last row."""
    first, *others = [name for name in table.column_names if name in sheet.header][:3]
    cells = as_text(table[first])
    if _FOOTNOTE.match(last := cells[-1].as_py()):
        raise sheet.error(f"'{last[:80]}' looks like a note. Delete the line.", len(cells) - 1, first)
    spellings = arrow_texts([first, f"\ufeff{first}", f'\ufeff"{first}"'])
    for row in pc.indices_nonzero(pc.is_in(cells, value_set=spellings)).to_pylist():
        if all(str(table[name][row].as_py()).strip() == name for name in others):
            raise sheet.error("it repeats the header. Were two files joined? Delete the line.", row)
