"""Delimited text as a Sheet. A clean file is parsed once; the rest is for untidy ones."""

import csv
import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa

from neyman_cli.core.errors import NeymanError
from neyman_cli.tables.buffers import TIME, starts_with_any
from neyman_cli.tables.header import Header, is_blank, squeeze_spaces
from neyman_cli.tables.pieces import LABEL, Parser
from neyman_cli.tables.sheet import HEAD_LINES, TITLE, UNTYPED, Cells, DecimalClues, Sheet, Wanted
from neyman_cli.tables.spellings import (
    TOTALS_CAUSE,
    are_plain_numbers,
    decimal_mark_in,
    is_totals_label,
    mentions_total,
)
from neyman_cli.tables.text import Text

Types = dict[int, pa.DataType]

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(?P<zone>Z|[+-]\d\d(:?\d\d)?)?)?")


class DelimitedSheet(Sheet):
    def __init__(self, text: Text, header: Header) -> None:
        super().__init__(text.name, header.names)
        self.layout = header
        self.text = text
        self.notes += filter(None, [text.note, header.note])
        self.titles = {name: title for name, title in zip(self.header, header.titles, strict=False) if title}
        if header.separator == " ":
            self.text = Text(text.name, "".join(map(squeeze_spaces, text.lines())).encode())
        seen = decimal_mark_in(cell for row in header.sample for cell in row[:100])
        self.clues = DecimalClues(seen=seen, separator=header.separator)
        self._all: dict[int, pa.ChunkedArray] = {}
        self._checked = False

    def _place(self, row: int) -> str:
        line, _ = next(islice(self._records(), row, None))
        return f"line {line}"

    def first_cells(self, column: str) -> list[str]:
        return self.layout.column(self._positions[column])

    def whole(self) -> pa.Table:
        self._all = self._parse(dict.fromkeys(range(len(self.header)), pa.string()))
        mark = (self.clues.mark or "").encode()
        fields = [
            pa.field(name, pa.string(), metadata={UNTYPED: mark, TITLE: self.titles.get(name, "")})
            for name in self.header
        ]
        columns = [self._as_typed(self._all[index]) for index in range(len(fields))]
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))

    def _as_typed(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Without the apostrophe that kept a cell from running as a formula."""
        if not any(starts_with_any(chunk, b"'") for chunk in cells.chunks):
            return cells
        import pyarrow.compute as pc

        return pc.replace_substring_regex(cells, r"^'('*[=+\-@\t\r])", r"\1")

    def _read(self, wanted: Wanted) -> Cells:
        at = self._positions
        if self._all:
            return {name: self._all[at[name]] for names in wanted for name in names}
        as_text = {at[name]: pa.string() for name in (*wanted.texts, *wanted.keys)}
        as_text |= {at[name]: LABEL for name in (*wanted.labels, *wanted.times)}
        for name in wanted.numbers:  # words such as yes and no are few
            as_text[at[name]] = pa.string() if any(map(re.compile("[0-9]").search, self.first_cells(name))) else LABEL
        mark = self.clues.mark
        typed = {at[name]: pa.float64() for name in wanted.numbers if are_plain_numbers(self.first_cells(name), mark)}
        typed |= {at[name]: kind for name in wanted.times if (kind := _time_type(self.first_cells(name)))}
        columns = self._parse(as_text, typed, [at[name] for name in wanted.keys])
        return {self.header[index]: cells for index, cells in columns.items()}

    def _parse(
        self, as_text: Types, typed: Types | None = None, keys: Collection[int] = ()
    ) -> dict[int, pa.ChunkedArray]:
        """`typed` are the types that the first rows suggest, which a later cell may not fit."""
        start = sum(len(line.encode()) for line in islice(self.text.lines("utf-8"), self.layout.last_line))
        attempts = [(as_text | typed, self.text.pieces(start))] if typed else []
        attempts.append((as_text, self.text.pieces(start)))
        if self.text.survey.quoted:  # an inch mark can mislead the cutting into pieces
            attempts.append((as_text, self.text.blocks(start, self.text.survey.size)))
        for types, pieces in attempts:
            parser = Parser(len(self.header), self.layout.separator, self.clues.mark or ".", types, keys)
            try:
                rows, columns, repeating = parser.parse(pieces, self.text.survey.lines)
            except pa.ArrowInvalid as error:
                cause = str(error)
                continue
            self._check(rows)
            return columns | self._parse(dict.fromkeys(repeating, pa.string())) if repeating else columns
        self._check_records()
        raise self.error(f"it cannot be read as a table ({cause}).")

    def _check(self, rows: int) -> None:
        self._require_rows(rows)
        if not self._checked:
            if self.text.survey.quoted and rows + self.layout.last_line < self.text.survey.lines:
                self._check_records()  # a stray quote swallows the rows after it, and the reader does not object
            self._check_last_row()
        self._checked = True

    def _records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each data row with the line that it starts on. This is slow, and serves messages."""
        line = skipped = self.layout.last_line
        reader = csv.reader(islice(self.text.lines(), skipped, None), delimiter=self.layout.separator, strict=strict)
        try:
            for fields in reader:
                if not is_blank(fields):
                    yield line + 1, fields
                line = skipped + reader.line_num
        except csv.Error:
            raise NeymanError(
                f"{self.name}, line {line + 1}: a quotation mark opens a cell and is not closed where the cell ends. "
                "Is the file cut off, or is the mark stray?"
            ) from None

    def _check_records(self) -> None:
        doubtful = []
        for line, fields in self._records(strict=True):
            for index, cell in enumerate(fields):
                if ("\n" in cell or "\r" in cell) and self._takes_in_a_row(line, cell, index):
                    doubtful.append(line)
            if len(fields) != len(self.header):
                hint = (
                    "Is the row cut off, or is it a note that should be deleted?"
                    if len(fields) < len(self.header)
                    else f"Put quotation marks around a cell that holds '{self.layout.separator}'."
                )
                raise NeymanError(
                    f"{self.name}, line {line}: the row starting '{fields[0][:40]}' has {len(fields)} "
                    f"cell{'s' * (len(fields) > 1)} and the header has {len(self.header)}. {hint}"
                )
        if doubtful:
            more = f" (as do {len(doubtful) - 1:,} more)" if len(doubtful) > 1 else ""
            self.note(
                f"A quoted cell on line {doubtful[0]:,} takes in a line that looks like a row{more}. It was read as "
                "part of the cell; if it is a row, remove the stray quotation marks."
            )

    def _takes_in_a_row(self, line: int, cell: str, index: int) -> bool:
        """Whether it may. Refuses a cell that is plainly the rest of one row, whole rows, and the start of another."""
        separator, last = self.layout.separator, len(self.header) - 1
        marks = [part.count(separator) for part in re.split(r"\r\n?|\n", cell)]
        fits = marks == [last - index, *[last] * (len(marks) - 2), index]
        if fits and (len(marks) > 2 or cell[0] in f"{separator}\r\n"):  # two lines could be an address
            raise NeymanError(
                f"{self.name}, line {line}: a quotation mark opens a cell that takes in the rows after it. "
                "Remove the stray marks, such as ditto marks."
            )
        return fits or last in marks[1:]

    def _check_last_row(self) -> None:
        lines = re.split(r"\r\n?|\n", self.text.survey.tail.decode(errors="replace").rstrip("\r\n"))
        rows = [next(csv.reader([line], delimiter=self.layout.separator), []) for line in lines[-20:]]
        *earlier, last = [row for row in rows if not is_blank(row)] or [[""]]
        if lines[-1].count('"') % 2:
            self._check_records()
        label = next((cell for cell in last if cell.strip()), "")
        above = self.layout.sample[:-1]
        if mentions_total(label) and not any(label in row for row in earlier + above):
            long = self.text.survey.lines > HEAD_LINES
            if is_totals_label(label) or long or _sums_up(last, above):
                raise self.error(f"the last row, '{label.strip()}', {TOTALS_CAUSE}")


def _sums_up(last: list[str], above: list[list[str]]) -> bool:
    """Whether a row holds a sum of the rows above it, or leaves blank a column that all of them fill."""
    for cell, *column in zip(last, *above, strict=False):
        if not cell.strip() and all(map(str.strip, column)):
            return True
        with suppress(ValueError):
            if len(column) > 1 and float(cell) and math.isclose(float(cell), sum(map(float, column)), rel_tol=1e-4):
                return True
    return False


def _time_type(cells: list[str]) -> pa.DataType | None:
    """The type under which Arrow reads these cells as times, if it does."""
    matches = [_ISO_TIME.fullmatch(cell) for cell in cells if cell]
    zoned = {bool(match["zone"]) if match else None for match in matches}
    return pa.timestamp("us", "UTC") if zoned == {True} else TIME if zoned == {False} else None
