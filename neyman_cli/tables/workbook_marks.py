"""What a worksheet says of its cells besides their values, which the library that reads the values leaves out."""

import io
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import IO, Protocol
from xml.etree import ElementTree
from zipfile import ZipFile

from neyman_cli.core.errors import NeymanError
from neyman_cli.tables.text import check_size

MAX_CELLS = 50_000_000  # from A1 to the farthest value: the reader holds all of them, empty or not

Place = tuple[int, int]  # a row and a column, counted from 0

_LITERAL = r'"[^"]*"|\\.|[-/ ()+]'
_PADDED = re.compile(rf"(?:{_LITERAL})*(?:0(?:{_LITERAL})*){{2,}}")


@dataclass
class Marks:
    hidden_rows: set[int] = field(default_factory=set)
    padded: dict[Place, str] = field(default_factory=dict)  # number formats such as 000
    uncalculated: list[Place] = field(default_factory=list)


class Marked(Protocol):
    def marks(self, title: str) -> Marks: ...


def padded(number: int, number_format: str) -> str:
    """A whole number as a format such as `000` or `"HH-"0000` shows it."""
    parts = re.findall(rf"{_LITERAL}|0", number_format)
    text = str(number).zfill(parts.count("0"))
    surplus = len(text) - parts.count("0")
    digits = iter([text[: surplus + 1], *text[surplus + 1 :]])
    return "".join(next(digits) if part == "0" else part.strip('"').removeprefix("\\") for part in parts)


class XlsMarks:
    def __init__(self, content: bytes) -> None:
        import xlrd

        self._book = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())

    def marks(self, title: str) -> Marks:
        book, page = self._book, self._book.sheet_by_name(title)
        codes = [getattr(book.format_map.get(style.format_key), "format_str", None) or "" for style in book.xf_list]
        formats = {style: code for style, code in enumerate(codes) if _PADDED.fullmatch(code)}
        places = ((row, column) for row in range(page.nrows if formats else 0) for column in range(page.ncols))
        return Marks(
            hidden_rows={row for row, facts in page.rowinfo_map.items() if facts.hidden},
            padded={place: formats[style] for place in places if (style := page.cell_xf_index(*place)) in formats},
        )


class XlsxMarks:
    def __init__(self, name: str, content: bytes) -> None:
        self._name, self._archive = name, ZipFile(io.BytesIO(content))
        check_size(name, sum(entry.file_size for entry in self._archive.infolist()))
        main = next(path for kind, path in self._links("").values() if kind == "officeDocument")
        self._book, self._parts = self._xml(main), self._links(main)

    def marks(self, title: str) -> Marks:
        entry = next(sheet for sheet in self._book.iterfind(".//{*}sheet") if sheet.get("name") == title)
        _, path = self._parts[next(value for key, value in entry.items() if key.endswith("}id"))]
        with self._archive.open(path) as stream:
            return self._scan(title, stream)

    def _scan(self, title: str, stream: IO[bytes]) -> Marks:
        marks, row, height, width = Marks(), -1, 0, 0
        results: dict[int, dict[int, str | None]] = defaultdict(dict)  # of formulas, by column and row
        for _, element in ElementTree.iterparse(stream):
            if not element.tag.endswith("}row"):
                continue
            space, row, column = element.tag[:-3], int(element.get("r", row + 2)) - 1, -1
            if element.get("hidden") in ("1", "true"):
                marks.hidden_rows.add(row)
            for cell in element:
                column = _column_number(cell.get("r", "").rstrip("0123456789")) if "r" in cell.attrib else column + 1
                if len(cell):
                    height, width = row + 1, max(width, column + 1)
                    if cell[0].tag == f"{space}f":
                        empty = "" if cell.get("t") in ("str", "inlineStr") else None
                        results[column][row] = cell.findtext(f"{space}v") or empty
                    if cell.get("s") in self._formats:
                        marks.padded[row, column] = self._formats[cell.attrib["s"]]
            element.clear()
        if height * width > MAX_CELLS:
            raise NeymanError(
                f"{self._name}, sheet '{title}': its values reach row {height:,} and column {width:,}, and the limit "
                f"is {MAX_CELLS:,} cells. Clear stray cells far from the table, or save it as CSV."
            )
        for column, values in results.items():
            # Some writers store 0 for every formula, and ask the spreadsheet to calculate when it opens the file.
            unset = {None, "0"} if self._awaits_calculation and set(values.values()) <= {None, "0"} else {None}
            marks.uncalculated += [(row, column) for row, value in values.items() if value in unset]
        return marks

    @property
    def _awaits_calculation(self) -> bool:
        return any(entry.get("fullCalcOnLoad") in ("1", "true") for entry in self._book.iterfind("{*}calcPr"))

    @cached_property
    def _formats(self) -> dict[str, str]:
        """The padded formats, by the number of their style."""
        formats = {}
        for styles in (self._xml(path) for kind, path in self._parts.values() if kind == "styles"):
            codes = {code.get("numFmtId"): code.get("formatCode", "") for code in styles.iterfind("{*}numFmts/*")}
            for number, style in enumerate(styles.iterfind("{*}cellXfs/*")):
                if _PADDED.fullmatch(code := codes.get(style.get("numFmtId"), "")):
                    formats[str(number)] = code
        return formats

    def _xml(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._archive.read(path))

    def _links(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the path of each part that this one names, by the id that it uses."""
        folder, name = posixpath.split(part)
        return {
            link.attrib["Id"]: (
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"])).lstrip("/"),
            )
            for link in self._xml(posixpath.join(folder, "_rels", f"{name}.rels"))
        }


@cache
def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1
