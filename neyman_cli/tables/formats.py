"""Open any input as a Sheet: by its suffix, each format through its own library."""

import os
import re
from pathlib import PurePosixPath
from typing import Any

from neyman_cli.core.errors import NeymanError, check_choice, listing
from neyman_cli.core.sources import DataFile, as_file
from neyman_cli.tables.delimited import DelimitedSheet
from neyman_cli.tables.header import check_header, find_header
from neyman_cli.tables.sheet import HeaderTest, Sheet
from neyman_cli.tables.spellings import DATE_ORDERS, DECIMAL_MARKS
from neyman_cli.tables.text import Source, check_size, read_text
from neyman_cli.tables.typed_sheets import ParquetSheet, TypedSheet, library_errors, open_frame

PARQUET, LABELLED, WORKBOOK = (".parquet", ".pq"), (".dta", ".sav", ".zsav"), (".xlsx", ".xlsm", ".xls")
TABLES = (".csv", ".tsv", ".gz", *PARQUET, *LABELLED, *WORKBOOK)
WORKBOOK_MAGIC = (b"PK", b"\xd0\xcf\x11\xe0")

_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<[?!a-z]", re.IGNORECASE)
_DATE = re.compile(r"\d[-/.]\d+[-/.]\d|\d[ -][^\W\d]{3}|[^\W\d]{3} \d+,? \d")


def open_sheet(data: Any, fits: HeaderTest) -> Sheet:
    """`fits` tells a header with the wanted columns, among the lines of a text file or the sheets of a workbook."""
    file = as_file(data)
    if file is None:
        return open_frame(data)
    check_choice("--decimal", file.decimal or "point", DECIMAL_MARKS)
    check_choice("--dates", file.dates or "day-first", DATE_ORDERS)
    with library_errors(str(file)):
        source = Source.at(str(file))
        sheet = _open_source(_unzipped(source) if source.suffix == ".zip" else source, file, fits)
    if file.decimal and isinstance(sheet, TypedSheet) and not sheet.spells_decimals():
        raise NeymanError(f"--decimal has no effect on {sheet.name}, which stores numbers as numbers. Leave it out.")
    if file.dates and not any(_may_hold_dates(sheet.first_cells(column)) for column in sheet.header if column):
        raise NeymanError(f"--dates has no effect on {sheet.name}, which holds no dates. Leave it out.")
    sheet.dates = file.dates
    sheet.clues = sheet.clues._replace(given=DECIMAL_MARKS.get(file.decimal or ""))
    return sheet


def _open_source(source: Source, file: DataFile, fits: HeaderTest) -> Sheet:
    folder = isinstance(source.content, str) and os.path.isdir(source.content)
    if not folder and not source.start():
        raise NeymanError(f"{source.name}: the file is empty.")
    parquet = folder or source.suffix in PARQUET
    # Some web tools call their text exports .xls.
    workbook = source.suffix in WORKBOOK and (source.suffix != ".xls" or source.start().startswith(WORKBOOK_MAGIC))
    if file.sheet and not workbook:
        raise NeymanError(f"--sheet has no effect on {source.name}, which is not a workbook. Leave it out.")
    if file.encoding and (parquet or workbook):
        raise NeymanError(f"--encoding has no effect on {source.name}, whose format settles it. Leave it out.")
    if parquet:
        return ParquetSheet(source)
    if workbook:
        from neyman_cli.tables.workbooks import open_workbook

        return open_workbook(source, file, fits)
    if source.suffix in LABELLED:
        from neyman_cli.tables.labelled_sheets import LabelledSheet

        return LabelledSheet(source, file.encoding)
    if source.suffix == ".xls" and _MARKUP.match(source.start()):
        raise NeymanError(f"{source.name}: it is a web page or XML, not a workbook. Open it, and save it as .xlsx.")
    text = read_text(source, file.encoding)
    header = find_header(text, fits)
    check_header(text.name, header, fits)
    return DelimitedSheet(text, header)


def _may_hold_dates(cells: list[str]) -> bool:
    """Later cells may be spelled otherwise than these, so any kind of date counts."""
    return not any(cells) or any(_DATE.search(cell) for cell in cells)


def _unzipped(source: Source) -> Source:
    """The one table in an archive, beside which may lie a read-me file and what macOS adds."""
    from zipfile import ZipFile

    with source.open() as stream, ZipFile(stream) as archive:
        paths = {PurePosixPath(entry.filename): entry for entry in archive.infolist() if not entry.is_dir()}
        files = [path for path in paths if not path.name.startswith(".") and path.parts[0] != "__MACOSX"]
        tables = [path for path in files if path.suffix.lower() in TABLES] or files
        if len(tables) != 1:
            found = f"{len(tables):,} tables ({listing(tables, 5)}). Unpack it, and name one" if tables else "no file"
            raise NeymanError(f"{source.name}: the archive holds {found}.")
        entry, name = paths[tables[0]], f"{source.name}, file '{tables[0]}'"
        if entry.flag_bits & 1:
            raise NeymanError(f"{name}: it needs a password. Unpack the archive first.")
        check_size(name, entry.file_size)
        with archive.open(entry) as member:
            return Source.drained(name, tables[0].suffix.lower(), member)
