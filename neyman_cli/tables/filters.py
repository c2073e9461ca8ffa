"""Load a table's columns in one pass, and keep the rows that meet `--where`. Conditions are parsed, never evaluated."""

import operator
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Mask
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.model.data import OUTSIDE, Dropped, Labels
from neyman_cli.tables.batches import kind_of_time, read_when
from neyman_cli.tables.columns import Columns, column_named
from neyman_cli.tables.labels import label_key, read_labels
from neyman_cli.tables.names import may_number_time, round_named
from neyman_cli.tables.numbers import read_numbers
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import MISSING_LABELS, is_number

SIGNS = {"==": operator.eq, "!=": operator.ne, "<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}

_CONDITION = re.compile(r"\s*([^=!<>]+?)\s*(==|!=|<=|>=|<|>|=)\s*(\"[^\"]*\"|'[^']*'|[^=<>]*?)\s*")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")


class RowFilter(NamedTuple):
    column: str
    sign: str
    value: str
    kind: str  # the column is compared as `numbers`, `times` or `labels`

    def __str__(self) -> str:
        return f"--where '{self.column}{self.sign}{self.value}'"

    def meets(self, sheet: Sheet) -> Mask:
        """A blank meets no condition but `==NA`."""
        if self.kind == "labels":
            return self._by_label(sheet, read_labels(sheet, self.column))
        if self.kind == "numbers":
            values, value = read_numbers(sheet, self.column), float(self.value)
            value = _as_stored(value, values)
        else:
            values, value = self._seconds(sheet), np.datetime64(datetime.fromisoformat(self.value), "s").astype(float)
        return SIGNS[self.sign](values, value) & ~np.isnan(values)

    def _by_label(self, sheet: Sheet, labels: Labels) -> Mask:
        if self.value in MISSING_LABELS:
            return SIGNS[self.sign](labels.codes, -1)
        keys = [label_key(name) for name in labels.names]
        if label_key(self.value) not in keys:
            raise sheet.error(
                f"{self} names a value that it lacks. It has: {listing(labels.names)}.", column=self.column
            )
        return SIGNS[self.sign](labels.codes, keys.index(label_key(self.value))) & (labels.codes >= 0)

    def _seconds(self, sheet: Sheet) -> Floats:
        """A bare date stands for its whole day."""
        when = read_when(sheet, self.column)
        if isinstance(when, Labels):
            if not all(map(_DATE.fullmatch, when.names)):
                raise sheet.error(
                    "its dates can be read two ways. Give --dates day-first or month-first.", None, self.column
                )
            when = np.append(np.array(when.names, "datetime64[s]").astype(float), np.nan)[when.codes]
        return when if ":" in self.value else when // 86_400 * 86_400


class Loading:
    """The columns that one pass over a sheet has to fill, by how each is read."""

    def __init__(self, sheet: Sheet, columns: Columns) -> None:
        self.sheet = sheet
        self.filters = [each for text in columns.named("where") for each in _parse(sheet, text)]
        self._wanted: dict[str, list[str]] = defaultdict(list)
        for each in self.filters:
            self.want(each.kind, [each.column])

    def want(self, kind: str, columns: Iterable[str | None]) -> None:
        """`kind` is an argument of `Sheet.load`."""
        self._wanted[kind] += [column for column in columns if column and column not in self._wanted[kind]]

    def load(self, arm: str | None = None, summed: str | None = None) -> list[Dropped]:
        """The rows that were filtered out, by their label in the column `arm` if there is one.

        `summed` is the column of the units whose events will be added up.
        """
        self.sheet.load(**self._wanted)
        if not self.filters:
            return []
        keep = np.logical_and.reduce([each.meets(self.sheet) for each in self.filters])
        if not keep.any():
            raise self.sheet.error(f"none of its {len(keep):,} rows meets {' and '.join(map(str, self.filters))}.")
        if summed:
            self._refuse_filters_on_events(read_labels(self.sheet, summed, exact=True))
        labels = read_labels(self.sheet, arm) if arm else Labels(np.full(len(keep), -1), ())
        lost = np.bincount(labels.codes[~keep] + 1, minlength=len(labels.names) + 1).tolist()
        self.sheet.keep(keep)
        return [Dropped(OUTSIDE, name, rows) for name, rows in zip((None, *labels.names), lost, strict=True) if rows]

    def _refuse_filters_on_events(self, unit: Labels) -> None:
        """A stretch of time may be chosen. A kind of event would drop the units that the treatment did not move."""
        for each in self.filters:
            if each.kind == "times" or may_number_time(each.column) or round_named(each.column):
                continue
            met = np.bincount(unit.codes + 1, each.meets(self.sheet))[1:]
            if (met == 0).any() and ((met > 0) & (met < np.bincount(unit.codes + 1)[1:])).any():
                raise NeymanError(
                    f"{each} keeps some of a unit's events, and would drop the units without any, so the arms would no "
                    "longer be alike. Keep all rows, with an outcome that is 0 or blank on the other events."
                )

    def refuse_filters_on(self, moved: Collection[str]) -> None:
        """Only a code for a missing value, such as -999, may be filtered out of a column that the treatment moves."""
        for each in self.filters:
            if each.column in moved and (each.sign != "!=" or (each.kind == "numbers" and float(each.value) >= 0)):
                raise NeymanError(
                    f"{each} chooses rows by something that the treatment can move, so the arms would no longer be "
                    "alike. For an effect among those who acted, give --received or a ratio such as "
                    "revenue:per=orders. Against outliers, give a cap such as revenue:cap=0.99."
                )


def _as_stored(value: float, values: Floats) -> float:
    """Stata keeps 0.3 in single precision, where it is not the 0.3 that the user types."""
    with np.errstate(over="ignore"):
        single = value % 1 and np.array_equal(values.astype(np.float32), values, equal_nan=True)
    return float(np.float32(value)) if single else value


def filtered_columns(sheet: Sheet, columns: Columns) -> list[str]:
    return [each.column for each in Loading(sheet, columns).filters]


def _parse(sheet: Sheet, text: str) -> list[RowFilter]:
    whole = _CONDITION.fullmatch(text)
    matches = [whole] if whole else [_CONDITION.fullmatch(part) for part in text.split(",")]
    if not all(matches):
        raise NeymanError(
            f"--where takes a column, one of {', '.join(SIGNS)} and a value, such as 'round==1', not '{text}'. "
            "Repeat it for several conditions, and put quotation marks around a label that holds such a sign."
        )
    return [_filter(sheet, *match.groups()) for match in matches if match]


def _filter(sheet: Sheet, name: str, sign: str, value: str) -> RowFilter:
    column, sign = column_named(sheet, name, "--where"), "==" if sign == "=" else sign
    value = value[1:-1] if value[:1] in "'\"" and value[-1:] == value[:1] else value
    cells = [cell for cell in map(str.strip, sheet.first_cells(column)) if cell not in MISSING_LABELS]
    ordered = sign not in ("==", "!=")
    # Ids of many digits would be rounded as floats, and `007` is not 7.
    measured = all(map(is_number, cells)) and not re.match(r"0\d|\d{16}", value)
    flags = {cell.lower() for cell in cells} <= {"true", "false", "yes", "no"}
    if _NUMBER.fullmatch(value) and (ordered or measured or flags):
        return RowFilter(column, sign, value, "numbers")
    if _DATE.fullmatch(value) and kind_of_time(sheet, column) == "times":
        try:
            datetime.fromisoformat(value)
        except ValueError:
            raise NeymanError(f"--where compares with '{value}', which is not a date.") from None
        return RowFilter(column, sign, value, "times")
    if ordered:
        raise NeymanError(f"--where {sign} compares numbers, or dates written as 2024-12-31, not '{value}'.")
    return RowFilter(column, sign, value, "labels")
