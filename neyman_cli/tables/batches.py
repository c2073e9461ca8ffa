"""Batch labels in time order, whether they are numbers, dates or words."""

import re
from datetime import UTC, datetime

import numpy as np

from neyman_cli.core.arrays import Ints
from neyman_cli.model.data import Labels
from neyman_cli.tables.labels import read_labels, relabel
from neyman_cli.tables.sheet import Sheet

DATE_ORDERS = ("day-first", "month-first")

_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b(.*)")
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?")
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)
_NAMED_MONTH = re.compile(rf"(?=.*\d)([a-z]{{3,9}},? )?[\d\W]*(st|nd|rd|th)? ?({_MONTH})(?![a-z])", re.IGNORECASE)


def read_batches(sheet: Sheet, column: str) -> Labels:
    batch = read_labels(sheet, column)
    if any(map(_is_date, batch.names)):
        return _by_date(sheet, column, batch)
    years = [_YEAR.search(name) for name in batch.names]
    wordings = {re.sub(r"-?[\d.]+", "", name.casefold()) for name in batch.names}
    if len(wordings) <= 1 and not any(map(_NAMED_MONTH.match, batch.names)):
        if not all(years):
            return batch  # numbered, and so in natural order already
        by_year = np.argsort([year[0] for year in years if year], kind="stable")  # Q4 2023 comes before Q1 2024
        return _reordered(batch, by_year)
    if all(len(name) == 1 for name in batch.names):
        return batch
    codes, first_rows = np.unique(batch.codes, return_index=True)
    order = codes[codes >= 0][np.argsort(first_rows[codes >= 0])]
    sheet.notes.append(f"Took the batches of '{column}' in the order in which they first appear.")
    return _reordered(batch, order)


def _reordered(batch: Labels, order: Ints) -> Labels:
    return relabel(batch, np.argsort(order), [batch.names[code] for code in order])


def _is_date(name: str) -> bool:
    """Not so `Dec-23` or `Jan 5`, whose year is unknown."""
    if _NAMED_MONTH.match(name):
        return bool(_YEAR.search(name)) or len(re.findall(r"\d+", name)) > 1
    return bool(_YEAR_LAST.match(name) or _YEAR_FIRST.match(name))


def _by_date(sheet: Sheet, column: str, batch: Labels) -> Labels:
    orders = [sheet.dates] if sheet.dates else list(DATE_ORDERS)
    readings = [[_parse_date(name, order) for name in batch.names] for order in orders]
    whole = [[date for date in reading if date] for reading in readings if all(reading)]

    def refuse(code: int, cause: str) -> Exception:
        return sheet.error(f"'{batch.names[code]}' {cause}", int(np.argmax(batch.codes == code)), column)

    if not whole:
        best = min(readings, key=lambda reading: reading.count(None))
        raise refuse(
            best.index(None), "is not a date like the others. Write dates as 2024-12-31, or number the batches."
        )
    ranks = [np.unique(np.array(dates, dtype="datetime64[us]"), return_inverse=True)[1] for dates in whole]
    if not np.array_equal(ranks[0], ranks[-1]):
        code = next(code for code, dates in enumerate(zip(*whole, strict=True)) if dates[0] != dates[1])
        raise refuse(code, "can be read two ways. Give --dates day-first or --dates month-first.")
    if whole[0] == whole[-1]:
        names = [date.isoformat(" ").removesuffix(" 00:00:00") for date in sorted(set(whole[0]))]
    else:  # the order is the same either way, but the days are not known
        names = [batch.names[code] for code in np.unique(ranks[0], return_index=True)[1]]
    return relabel(batch, ranks[0], names)


def _parse_date(text: str, order: str) -> datetime | None:
    from dateutil import parser

    if match := _YEAR_LAST.fullmatch(text):
        # dateutil would swap an impossible day and month in silence, cell by cell.
        first, separator, second, year, time = match.groups()
        day, month = (first, second) if order == "day-first" or separator == "." else (second, first)
        if int(month) > 12:
            return None
        text = f"{year if len(year) == 4 else '20' + year}-{month}-{day}{time}"
    elif not (_YEAR_FIRST.match(text) or _NAMED_MONTH.match(text)):
        return None
    try:
        date = parser.parse(text, default=datetime(2000, 1, 1), tzinfos=lambda name, offset: offset)
        return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date
    except (ValueError, OverflowError):
        return None
