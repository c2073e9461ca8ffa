"""Find a text file's header and separator: the first line that yields the columns which the command needs."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.tables.sheet import HEAD_LINES, HeaderTest
from neyman_cli.tables.spellings import MISSING_NUMBERS, is_number
from neyman_cli.tables.text import MAX_LINE_BYTES, Text

SEPARATORS = (",", ";", "\t", "|", " ")  # spaces last, or the words of a title could pass for a header
SURVEY_MARK = '{"ImportId"'  # starts each cell of the last header row in a Qualtrics export

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))

Record = tuple[int, list[str]]  # the line that a row ends on, and its cells


class Header(NamedTuple):
    separator: str
    names: list[str]
    last_line: int  # counted from 1
    sample: list[list[str]]  # the first rows below it
    titles: Sequence[str] = ()
    note: str = ""

    def column(self, index: int) -> list[str]:
        return [cell for row in self.sample for cell in row[index : index + 1]]


def find_header(text: Text, fits: HeaderTest, separators: Sequence[str] = SEPARATORS) -> Header:
    """Where no line fits, return the likeliest header, so that the caller can say which column it lacks."""
    lines = list(islice(text.lines(), HEAD_LINES))
    guesses = []
    for separator in separators:
        records = list(_records(lines, separator))
        widths = Counter(len(fields) for _, fields in records)
        for index, (line, names) in enumerate(records):
            header = _with_unnamed_column(_above(records[index + 1 :], Header(separator, names, line, [])))
            # The words of a title can fit too, but seldom are they as many as the cells of a row.
            agreeing = widths[len(header.names)]
            usual = agreeing == max(widths.values())
            fitting = fits(names) and (len(names) > 1 or separator == ",")
            if fitting and (usual or agreeing > len(header.sample)):
                return header
            plausible = usual and _names_most_columns(header) and (separator != " " or index == 0)
            if fitting or plausible:
                guesses.append(((len(names) > 1, separator != " ", fitting, agreeing), header))
    if not guesses:
        raise NeymanError(f"{text.name}: the file is empty, or its first {HEAD_LINES} lines hold no header.")
    return max(guesses, key=lambda scored: scored[0])[1]


def check_header(name: str, header: Header, fits: HeaderTest) -> None:
    """Refuse a first row that is data, and a first row of data that is a second header."""
    if not fits(header.names) and _is_data(header):
        first = listing(filter(None, header.names))
        raise NeymanError(f"{name}: there is no header: its first row is {first}. Add a row that names the columns.")
    columns = [header.column(index) for index in range(min(len(header.names), 100))]
    above_numbers = [cells[0] for cells in columns if len(cells) > 3 and _are_numbers(cells[1:])]
    if len(above_numbers) > 1 and all(map(_is_word, above_numbers)):
        raise NeymanError(
            f"{name}: the row below the header has words above columns of numbers ({listing(above_numbers, 3)}), "
            "so it looks like a second header. Delete it."
        )


def squeeze_spaces(line: str) -> str:
    return " ".join(line.split()) + "\n"


def is_blank(fields: list[str]) -> bool:
    return not "".join(fields).strip(" \t\x1a")


def _records(lines: list[str], separator: str) -> Iterator[Record]:
    reader = csv.reader(map(squeeze_spaces, lines) if separator == " " else lines, delimiter=separator)
    with suppress(csv.Error):  # under a wrong separator a quote may never close
        yield from ((reader.line_num, fields) for fields in reader if not is_blank(fields))


def _above(records: list[Record], header: Header) -> Header:
    """Give the header its sample. A survey export has the questions and their ids in two more header rows."""
    rows = [fields for _, fields in records]
    for extra, (line, fields) in enumerate(records[:2]):
        if fields[0].startswith(SURVEY_MARK):
            note = "Skipped the survey export's further header rows."
            return header._replace(last_line=line, sample=rows[extra + 1 :], titles=rows[0] if extra else (), note=note)
    return header._replace(sample=rows)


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


def _names_most_columns(header: Header) -> bool:
    """Empty columns do not count, nor does an unnamed index in front."""
    filled = sum(map(any, zip(header.names, *header.sample[:3], strict=False))) - (not header.names[0])
    return 2 * sum(map(bool, header.names)) > filled


def _is_data(header: Header) -> bool:
    """Years and item numbers can name columns, so one number does not settle it."""
    names = [name.strip() for name in header.names if name.strip()]
    numbers = [name for name in names if is_number(name) and not re.fullmatch(r"(19|20)\d\d", name)]
    if not numbers:
        return False
    recurs = any(_is_word(name) and name in header.column(index) for index, name in enumerate(header.names))
    return 2 * len(numbers) >= len(names) or recurs or not all(map(str.isdigit, numbers))


def _is_word(cell: str) -> bool:
    return cell.strip().lower() not in MISSING_NUMBERS and bool(re.search(r"[^\W\d_]", cell)) and not is_number(cell)


def _are_numbers(cells: list[str]) -> bool:
    return any(map(str.strip, cells)) and all(is_number(cell) for cell in cells if cell.strip())
