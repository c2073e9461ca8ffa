"""Find a text file's header and separator: the first line that yields the columns which the command needs."""

import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from neyman_cli.core.errors import NeymanError
from neyman_cli.tables.sheet import HeaderTest
from neyman_cli.tables.text import MAX_LINE_BYTES, Text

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
