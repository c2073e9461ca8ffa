"""Delimited text as a Sheet. A clean file takes one call to the reader; the rest is for untidy ones."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
from pyarrow import csv as arrow_csv

from neyman_cli.core.errors import NeymanError
from neyman_cli.tables.labels import TOTALS_CAUSE, is_totals_label
from neyman_cli.tables.sheet import Cells, DecimalClues, HeaderTest, Names, Sheet
from neyman_cli.tables.spellings import are_plain_numbers, decimal_mark_in
from neyman_cli.tables.text import MAX_LINE_BYTES, Text

LABEL = pa.dictionary(pa.int32(), pa.string())
SEPARATORS = (",", ";", "\t", "|", " ")  # spaces last, or the words of a title could pass for a header
HEAD_LINES = 200

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


class Header(NamedTuple):
    separator: str
    names: list[str]
    last_line: int  # counted from 1
    sample: list[list[str]]  # the first rows below it
    note: str = ""


def find_header(text: Text, fits: HeaderTest) -> Header:
    """Where no line fits, return the likeliest header, so that the caller can say which column it lacks."""
    lines = list(islice(text.lines(), HEAD_LINES))
    guesses = []
    for separator in SEPARATORS:
        records = list(_records(lines, separator))
        widths = Counter(len(fields) for _, fields in records)
        for index, (line, names) in enumerate(records):
            header = _with_unnamed_column(
                Header(separator, names, line, [fields for _, fields in records[index + 1 :]])
            )
            # The words of a title can fit too, but seldom are they as many as the cells of a row.
            agreeing = widths[len(header.names)]
            regular = agreeing == max(widths.values()) or agreeing > len(header.sample)
            fitting = fits(names) and (len(names) > 1 or separator == ",")
            if fitting and regular:
                return header
            if fitting or (regular and 2 * sum(map(bool, names)) > len(names)):
                guesses.append(((len(names) > 1, separator != " ", fitting, agreeing), header))
    if not guesses:
        raise NeymanError(f"{text.name}: the file is empty, or its first {HEAD_LINES} lines hold no header.")
    return max(guesses, key=lambda scored: scored[0])[1]


def squeeze_spaces(line: str) -> str:
    return " ".join(line.split()) + "\n"


def is_blank(fields: list[str]) -> bool:
    return not "".join(fields).strip()


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(map(squeeze_spaces, lines) if separator == " " else lines, delimiter=separator)
    with suppress(csv.Error):  # under a wrong separator a quote may never close
        yield from ((reader.line_num, fields) for fields in reader if not is_blank(fields))


def _with_unnamed_column(header: Header) -> Header:
    """Some programs end each row but the header with a separator. R's write.table numbers the rows in front."""
    rows = header.sample
    if len(rows) < 2 or any(len(row) != len(header.names) + 1 for row in rows):
        return header
    if not any(row[-1].strip() for row in rows):
        return header._replace(names=[*header.names, ""])
    if all(row[0] == str(number) for number, row in enumerate(rows, 1)):
        return header._replace(names=["", *header.names], note="Took each row's first cell as R's row number.")
    return header


class DelimitedSheet(Sheet):
    def __init__(self, text: Text, header: Header) -> None:
        super().__init__(text.name, header.names)
        self.layout = header
        self.text = text
        self.notes += filter(None, [header.note])
        if header.separator == " ":
            self.text = Text(text.name, "".join(map(squeeze_spaces, text.lines())).encode())
        seen = decimal_mark_in(cell for row in header.sample for cell in row[:100])
        self.clues = DecimalClues(seen=seen, separator=header.separator)

    def place(self, row: int) -> str:
        line, _ = next(islice(self._records(), row, None))
        return f"line {line}"

    def _read(self, numbers: Names, labels: Names, texts: Names) -> Cells:
        if not self.layout.sample and not any(self._records()):
            raise self.error("it has a header but no rows.")
        words = [name for name in numbers if not any(re.search("[0-9]", cell) for cell in self._first_cells(name))]
        as_text = dict.fromkeys(labels, LABEL) | dict.fromkeys(numbers, pa.string())
        as_text |= dict.fromkeys(words, LABEL) | dict.fromkeys(texts, pa.string())
        mark = self.clues.given or ("." if self.clues.separator == "," else self.clues.seen)
        plain = {name for name in numbers if mark and are_plain_numbers(self._first_cells(name), mark)}
        try:
            table = self._parse(as_text | dict.fromkeys(plain - {*labels, *texts}, pa.float64()), mark or ".")
        except pa.ArrowInvalid:
            table = None
        if table is None or all(map(_has_empty_cell, table.columns)):
            table = self._parse_untidy(as_text)
        if self.text.survey.quoted and table.num_rows + self.layout.last_line < self.text.survey.lines:
            self._check_records()  # a stray quote swallows the rows after it, and the reader does not object
        self._check_last_row()
        return dict(zip(table.column_names, table.columns, strict=True))

    def _parse(self, types: dict[str, pa.DataType], mark: str = ".") -> pa.Table:
        with self.text.open() as stream:
            stream.read(sum(len(line.encode()) for line in islice(self.text.lines(), self.layout.last_line)))
            return arrow_csv.read_csv(
                stream,
                arrow_csv.ReadOptions(column_names=self.header, block_size=2 * MAX_LINE_BYTES),
                arrow_csv.ParseOptions(delimiter=self.layout.separator, newlines_in_values=self.text.survey.quoted),
                arrow_csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=[""], decimal_point=mark
                ),
            )

    def _parse_untidy(self, types: dict[str, pa.DataType]) -> pa.Table:
        """Read all cells as text, with rows of nothing but separators emptied in place to keep line numbers."""
        filler = rf'(?:[ \t\x1a{re.escape(self.layout.separator)}]|"")++'.encode()
        self.text = Text(self.name, re.sub(rb"([\r\n])" + filler + rb"(?![^\r\n])", rb"\1", self.text.read()))
        try:
            return self._parse(types)
        except pa.ArrowInvalid as error:
            self._check_records()
            raise self.error(f"it cannot be read as a table ({error}).") from None

    def _first_cells(self, column: str) -> list[str]:
        index = self.header.index(column)
        return [cell for row in self.layout.sample for cell in row[index : index + 1]]

    def _records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each data row with the line that it starts on. This is slow, and serves messages."""
        line = skipped = self.layout.last_line
        reader = csv.reader(islice(self.text.lines(), skipped, None), delimiter=self.layout.separator, strict=strict)
        try:
            for fields in reader:
                if fields:
                    yield line + 1, fields
                line = skipped + reader.line_num
        except csv.Error:
            raise NeymanError(
                f"{self.name}, line {line + 1}: a quotation mark opens a cell and is not closed where the cell ends. "
                "Is the file cut off, or is the mark stray?"
            ) from None

    def _check_records(self) -> None:
        for line, fields in self._records(strict=True):
            if any(self._swallows_rows(cell, index) for index, cell in enumerate(fields) if "\n" in cell):
                raise NeymanError(
                    f"{self.name}, line {line}: a quotation mark opens a cell that takes in the rows after it. "
                    "Remove the stray marks, such as ditto marks."
                )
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

    def _swallows_rows(self, cell: str, index: int) -> bool:
        """Whether the cell is the rest of one row, whole rows, and the start of another."""
        marks, last = [line.count(self.layout.separator) for line in cell.split("\n")], len(self.header) - 1
        fits = marks == [last - index, *[last] * (len(marks) - 2), index]
        return fits and (len(marks) > 2 or cell[0] in f"{self.layout.separator}\r\n")  # two lines could be an address

    def _check_last_row(self) -> None:
        lines = self.text.survey.tail.decode(errors="replace").splitlines()
        rows = [next(csv.reader([line], delimiter=self.layout.separator), []) for line in lines[-20:]]
        *earlier, last = [row for row in rows if not is_blank(row)] or [[""]]
        if lines[-1].count('"') % 2:
            self._check_records()
        label = next((cell for cell in last if cell.strip()), "")
        if is_totals_label(label) and not any(label in row for row in earlier + self.layout.sample[:-1]):
            raise self.error(f"the last row, '{label.strip()}', {TOTALS_CAUSE}")


def _has_empty_cell(column: pa.ChunkedArray) -> bool:
    if column.type == pa.float64():
        return column.null_count > 0
    if column.type == LABEL:
        return any(not name.strip() for name in column.unify_dictionaries().chunk(0).dictionary.to_pylist())
    import pyarrow.compute as pc

    return pc.min(pc.binary_length(pc.utf8_trim_whitespace(column))).as_py() == 0
