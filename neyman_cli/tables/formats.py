"""Open any input as a Sheet: by its suffix, each format through its own library."""

from pathlib import Path

from neyman_cli.core.errors import check_choice
from neyman_cli.core.sources import Data, DataFile, as_file
from neyman_cli.tables.batches import DATE_ORDERS
from neyman_cli.tables.delimited import DelimitedSheet
from neyman_cli.tables.header import find_header
from neyman_cli.tables.sheet import HeaderTest, Sheet
from neyman_cli.tables.spellings import DECIMAL_MARKS
from neyman_cli.tables.text import read_text
from neyman_cli.tables.typed_sheets import StataSheet, library_errors, open_frame, open_parquet


def open_sheet(data: Data, fits: HeaderTest) -> Sheet:
    file = as_file(data)
    if file is None:
        return open_frame(data)
    check_choice("--decimal", file.decimal or "point", DECIMAL_MARKS)
    check_choice("--dates", file.dates or "day-first", DATE_ORDERS)
    with library_errors(str(file)):
        sheet = _open_file(file, fits)
    sheet.dates = file.dates
    sheet.clues = sheet.clues._replace(given=DECIMAL_MARKS.get(file.decimal or ""))
    return sheet


def _open_file(file: DataFile, fits: HeaderTest) -> Sheet:
    match Path(file.path).suffix.lower():
        case ".parquet":
            return open_parquet(file)
        case ".dta":
            return StataSheet(file)
        case ".xlsx":
            from neyman_cli.tables.workbooks import open_workbook

            return open_workbook(file, fits)
    text = read_text(file)
    return DelimitedSheet(text, find_header(text, fits))
