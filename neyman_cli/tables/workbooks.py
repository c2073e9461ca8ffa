"""Excel workbooks. A worksheet has titles, empty rows and typed text as a CSV file does, so it is read as one."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

import pyarrow as pa
from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from neyman_cli.core.errors import NeymanError, check_choice, listing
from neyman_cli.core.sources import DataFile
from neyman_cli.tables.arms import named_control
from neyman_cli.tables.delimited import DelimitedSheet
from neyman_cli.tables.header import SEPARATORS, Header, check_header, find_header, is_blank
from neyman_cli.tables.sheet import HEAD_LINES, TITLE, Cells, HeaderTest, Sheet, Wanted
from neyman_cli.tables.spellings import DECIMAL_MARKS
from neyman_cli.tables.text import Source, Text
from neyman_cli.tables.workbook_marks import Marked, Marks, XlsMarks, XlsxMarks, padded

UNCALCULATED = "#UNCALCULATED"  # stands for a formula that has no stored value

Row = list[Any]


class Page(NamedTuple):
    """The table on one worksheet."""

    title: str
    header: Header
    rows: dict[int, Row]  # those below the header that are not blank, by the number that the spreadsheet shows
    notes: list[str]


class Worksheet(DelimitedSheet):
    """One page, or several below each other with their titles in a last column."""

    def __init__(self, name: str, pages: Sequence[Page], decimal: str, title_column: str | None = None) -> None:
        header = pages[0].header
        self._places = [(page.title if title_column else None, number) for page in pages for number in page.rows]
        self._rows = [[*row, page.title] if title_column else row for page in pages for row in page.rows.values()]
        lines = [_spelled(row, decimal) for row in self._rows]
        if title_column:
            header = header._replace(names=[*header.names, title_column], sample=lines[:HEAD_LINES])
        else:
            name = f"{name}, sheet '{pages[0].title}'"
            header = header._replace(sample=lines[:HEAD_LINES]) if header.separator == "," else header
        super().__init__(Text(name, _as_csv(lines, header.separator)), header._replace(last_line=0))
        self.notes += [note for page in pages for note in page.notes]

    def _place(self, row: int) -> str:
        title, number = self._places[row]
        return f"sheet '{title}', row {number}" if title else f"row {number}"

    def whole(self) -> pa.Table:
        table = super().whole()
        self._refuse_uncalculated(range(len(self.header)))
        for index, cells in enumerate(zip(*self._rows, strict=True) if self.layout.separator == "," else ()):
            kinds, field = {type(cell) for cell in cells if cell != ""}, table.field(index)
            if kinds in ({bool}, {date}, {datetime}, {date, datetime}):
                whole_days = [
                    datetime(cell.year, cell.month, cell.day) if type(cell) is date else cell for cell in cells
                ]
                values = pa.array(
                    [None if cell == "" else cell for cell in (whole_days if datetime in kinds else cells)]
                )
                table = table.set_column(index, pa.field(field.name, values.type), values)
            elif kinds == {str}:
                table = table.set_column(index, field.with_metadata({TITLE: field.metadata[TITLE]}), table[index])
        return table

    def _as_typed(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return cells

    def _read(self, wanted: Wanted) -> Cells:
        self._refuse_uncalculated(self._positions[name] for names in wanted for name in names)
        return super()._read(wanted)

    def _check_records(self) -> None:
        if self.layout.separator != ",":  # else the quotation marks are ours, and none is stray
            super()._check_records()

    def _refuse_uncalculated(self, columns: Iterable[int]) -> None:
        for index in columns:
            for row, cells in enumerate(self._rows):
                if index < len(cells) and cells[index] is UNCALCULATED:
                    cause = (
                        "the cell is a formula without a value. Open the workbook in a spreadsheet, recalculate it, "
                        "and save it."
                    )
                    raise NeymanError(f"{self.name}, {self._place(row)}, column '{self.header[index]}': {cause}")


def open_workbook(source: Source, file: DataFile, fits: HeaderTest) -> Sheet:
    decimal = DECIMAL_MARKS[file.decimal or "point"]
    pages = _read_pages(source, file.sheet, fits)
    if not pages:
        raise NeymanError(f"{source.name}: the {'sheet' if file.sheet else 'workbook'} is empty.")
    fitting = [page for page in pages if fits(page.header.names)]
    if len(fitting or pages) == 1:
        (page,) = fitting or pages
        check_header(source.name, page.header, fits)
        return Worksheet(source.name, [page], decimal)
    for column in () if fitting else ("arm", "sheet"):
        arms = [page for page in pages if page.header.separator == "," and fits([*page.header.names, column])]
        titles = [page.title for page in arms]
        # Sheets may as well be years or sites, so only a control's name or the user makes them arms.
        if len(arms) > 1 and (column == "sheet" or named_control(titles) is not None):
            sheet = Worksheet(source.name, _aligned(arms), decimal, column)
            sheet.note(f"Took each sheet as an arm: {listing(titles)}.")
            return sheet
    if not any(fits([*page.header.names, *arm]) for page in pages for arm in ([], ["arm"], ["sheet"])):
        found = listing([f"{page.title} ({listing(page.header.names, 8)})" for page in pages], 5)
        raise NeymanError(
            f"{source.name}: no sheet has the columns that are needed. Name them with options such as --outcome, or "
            f"choose a sheet with --sheet. It has: {found}."
        )
    titles = [page.title for page in fitting or pages]
    way_out = " If each sheet is an arm, give --arm sheet." if not fitting or named_control(titles) is not None else ""
    raise NeymanError(f"{source.name}: choose one of its sheets with --sheet: {listing(titles)}.{way_out}")


def _read_pages(source: Source, chosen: str | None, fits: HeaderTest) -> list[Page]:
    with source.open() as stream:
        content = stream.read()
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError:
        raise NeymanError(f"{source.name}: it needs a password. Save a copy without one.") from None
    marked: Marked = XlsxMarks(source.name, content) if content.startswith(b"PK") else XlsMarks(content)
    sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    titles = [entry.name for entry in sheets if entry.visible == SheetVisibleEnum.Visible]
    hidden = [entry.name for entry in sheets if entry.name not in titles]
    if chosen:
        check_choice("--sheet", chosen, titles + hidden)

    def read(names: list[str]) -> list[Page]:
        pages = []
        for title in names:
            marks = marked.marks(title)  # first, since it holds the limit on cells
            cells = book.get_sheet_by_name(title, load_merged_cells=True)
            rows = cells.to_python(skip_empty_area=False, preserve_errors=True) if cells.height else []
            pages.append(_page(f"{source.name}, sheet '{title}'", title, rows, cells.merged_cell_ranges, marks, fits))
        return list(filter(None, pages))

    pages = read([chosen] if chosen else titles)
    if chosen or any(fits(page.header.names) for page in pages):
        return pages
    return [page for page in read(hidden) if fits(page.header.names)] or pages


def _page(name: str, title: str, rows: list[Row], merged: Any, marks: Marks, fits: HeaderTest) -> Page | None:
    _apply(marks, rows)
    top = [[" ".join(cell.split()) for cell in _spelled(row, ".")] for row in rows[:HEAD_LINES]]
    if all(cell == "" for row in rows for cell in row):
        return None
    # A CSV file that a spreadsheet of another country opened has all its cells in one column.
    separators = SEPARATORS[:-1] if len(rows[0]) == 1 else ","
    header = find_header(Text(name, _as_csv(top, ",")), fits, separators)
    notes = []
    spans = [(first, last, column) for (first, column), (last, _) in merged if header.last_line <= first < last]
    for first, last, column in spans:
        for row in rows[first + 1 : last + 1] if column < len(rows[0]) else ():
            row[column] = rows[first][column]
    if spans:
        notes.append(f"Read each merged cell of '{title}' as the value of all the rows that it spans.")
    body = {
        number: row
        for number, row in enumerate(rows[header.last_line :], header.last_line + 1)
        if not all(isinstance(cell, str) and is_blank([cell]) for cell in row)
    }
    if hidden := sum(row + 1 in body for row in marks.hidden_rows):
        notes.append(
            f"Hidden or filtered rows of '{title}' count like the others ({hidden:,}). Delete any that should not."
        )
    return Page(title, header, body, notes)


def _apply(marks: Marks, rows: list[Row]) -> None:
    """The reader's rows end at the last value, and a formula without one may lie beyond."""
    height = max([len(rows), *(row + 1 for row, _ in marks.uncalculated)])
    width = max([len(rows[0]) if rows else 0, *(column + 1 for _, column in marks.uncalculated)])
    rows += [[] for _ in range(height - len(rows))]
    for row in rows:
        row += [""] * (width - len(row))
    for row_number, column in marks.uncalculated:
        rows[row_number][column] = UNCALCULATED
    for (row_number, column), number_format in marks.padded.items():
        cell: Any = rows[row_number][column] if row_number < height and column < width else None
        if type(cell) in (int, float) and _is_whole(cell) and cell >= 0:
            rows[row_number][column] = padded(int(cell), number_format)


def _aligned(pages: list[Page]) -> list[Page]:
    """The pages with the columns that all of them have, in one order."""
    keys = [[" ".join(column.split()).casefold() for column in page.header.names] for page in pages]
    shared = [key for key in keys[0] if key and all(key in others for others in keys)]
    aligned = []
    for page, own in zip(pages, keys, strict=True):
        order = [own.index(key) for key in shared]
        header = Header(",", [page.header.names[index] for index in order], 0, [])
        rows = {number: [row[index] for index in order] for number, row in page.rows.items()}
        aligned.append(page._replace(header=header, rows=rows))
    return aligned


def _is_whole(number: Any) -> bool:
    """A spreadsheet keeps 15 digits, so a longer id has lost its last ones."""
    return abs(number) < 1e15 and number == int(number)


def _spelled(row: Row, decimal: str) -> list[str]:
    """Numbers take the mark that the user gave for the text cells, so that it cannot rescale them."""
    return [cell if isinstance(cell, str) else _spelled_cell(cell, decimal) for cell in row]


def _spelled_cell(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        text = str(int(cell)) if _is_whole(cell) else f"{cell:.14e}" if abs(cell) >= 1e15 else repr(cell)
        return text.replace(".", decimal)
    return cell.value if isinstance(cell, CellError) else str(cell)


def _as_csv(rows: list[list[str]], separator: str) -> bytes:
    """Under another separator, each row is one cell that holds a whole line."""
    if separator != ",":
        return "".join(f"{row[0]}\n" for row in rows).encode()
    content = io.StringIO()
    csv.writer(content).writerows(rows)
    return content.getvalue().encode()
