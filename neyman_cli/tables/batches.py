"""Batch labels in time order, whether they are numbers, dates or words, and timestamps as seconds."""

import re
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.model.data import Labels
from neyman_cli.model.timing import When
from neyman_cli.tables.buffers import as_text, view
from neyman_cli.tables.labels import read_labels, relabel
from neyman_cli.tables.numbers import read_numbers
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import DATE_ORDERS, MISSING_LABELS

_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b(.*)")
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?")
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)
_NAMED_MONTH = re.compile(rf"(?=.*\d)([a-z]{{3,9}},? )?[\d\W]*(st|nd|rd|th)? ?({_MONTH})(?![a-z])", re.IGNORECASE)
_CLOCK = (
    r"(?i)(?P<clock>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)? ?(?P<half>[ap]m\b)? ?"
    r"(?:[a-z]+/[a-z_/]+|z|utc|[a-z]{1,2}[sdm]t|[cew]et)? ?(?P<zone>[-+]\d\d(?::?\d\d)?)?"
)
# Seconds, milliseconds, microseconds or nanoseconds since 1970, for the years 2001 to 2096.
_EPOCH = re.compile(r"[1-3]\d{9}(\d{3}){0,3}(\.\d+)?")
_EPOCH_START = datetime(1970, 1, 1)


def kind_of_time(sheet: Sheet, column: str) -> str:
    """How to load the column, by its first cells: as `times` (dates), `numbers` (epochs) or `labels`."""
    cells = [cell for cell in map(str.strip, sheet.first_cells(column)) if cell not in MISSING_LABELS][:20]
    if 2 * sum(map(_is_date, cells)) > len(cells):
        return "times"
    return "numbers" if cells and all(map(_EPOCH.fullmatch, cells)) else "labels"


def read_when(sheet: Sheet, column: str) -> When:
    cells, kind = sheet.cells[column], kind_of_time(sheet, column)
    if pa.types.is_timestamp(cells.type):
        return np.concatenate([_seconds(chunk) for chunk in cells.chunks if len(chunk)])
    if kind == "numbers":
        epoch = read_numbers(sheet, column)
        return epoch / 1000.0 ** np.floor((np.log10(np.nanmax(epoch)) - 9) / 3)
    if kind == "times" and any(re.search(_CLOCK, cell) for cell in sheet.first_cells(column)):
        return _read_timestamps(sheet, column)
    return read_batches(sheet, column)


def _seconds(stamps: pa.Array) -> Floats:
    seconds = view(stamps, np.int64) / 1e6
    if stamps.null_count:
        seconds[view(stamps.is_null().cast(pa.int8()), np.int8) == 1] = np.nan
    return seconds


def _read_timestamps(sheet: Sheet, column: str) -> Floats:
    """Millions of timestamps have few different days and clock times, so the two are parsed apart."""
    import pyarrow.compute as pc

    text = as_text(sheet.cells[column]).combine_chunks()
    days = pc.utf8_ltrim(pc.utf8_rtrim(pc.replace_substring_regex(text, _CLOCK, ""), " T,"), " ,").dictionary_encode()
    clock = pc.extract_regex(text, _CLOCK).flatten()
    clocks = as_text(pc.binary_join_element_wise(*clock, "|")).dictionary_encode()
    names = days.dictionary.to_pylist()
    present = [code for code, name in enumerate(names) if name not in MISSING_LABELS]
    codes = np.full(len(names), -1, np.int32)
    codes[present] = np.arange(len(present))
    day = Labels(codes[view(days.indices, np.int32)], tuple(names[code] for code in present))
    midnights = [(date - _EPOCH_START).total_seconds() for date in _readings(sheet, column, day)[0]]
    since = np.array([_since_midnight(each) for each in clocks.dictionary.to_pylist()])
    return np.array([*midnights, np.nan])[day.codes] + since[view(clocks.indices, np.int32)]


def _since_midnight(parts: str) -> int:
    """Seconds in UTC, from the groups of `_CLOCK` with bars between them."""
    clock, half, zone = (parts or "0:00||").lower().split("|")
    hours, minutes, seconds = map(int, f"{clock}:0".split(":")[:3])
    hours = hours % 12 + 12 * (half == "pm") if half else hours
    ahead = int(zone[0] + "1") * (60 * int(zone[1:3]) + int(zone[3:].lstrip(":") or 0)) if zone else 0
    return 3600 * hours + 60 * (minutes - ahead) + seconds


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
    readings = _readings(sheet, column, batch)
    ranks = _ranks(readings[0])
    if readings[0] == readings[-1]:
        names = [date.isoformat(" ").removesuffix(" 00:00:00") for date in sorted(set(readings[0]))]
    else:  # the order is the same either way, but the days are not known
        names = [batch.names[code] for code in np.unique(ranks, return_index=True)[1]]
    return relabel(batch, ranks, names)


def _ranks(dates: list[datetime]) -> Ints:
    return np.unique(np.array(dates, dtype="datetime64[us]"), return_inverse=True)[1]


def _readings(sheet: Sheet, column: str, batch: Labels) -> list[list[datetime]]:
    """The labels as dates, day first and month first as far as each is possible. Both give one order."""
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
    if not np.array_equal(_ranks(whole[0]), _ranks(whole[-1])):
        code = next(code for code, dates in enumerate(zip(*whole, strict=True)) if dates[0] != dates[1])
        raise refuse(code, "can be read two ways. Give --dates day-first or --dates month-first.")
    return whole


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
