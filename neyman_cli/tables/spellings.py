"""How people and programs spell numbers and missing values. The patterns suit both `re` and Arrow."""

import re
from collections.abc import Iterable
from string import ascii_lowercase

DECIMAL_MARKS = {"point": ".", "comma": ","}

EXCEL_ERRORS = {"#N/A", "#NA", "#N/A N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!", "#NAME?"}
STATA_MARKS = {".", *(f".{letter}" for letter in ascii_lowercase)}
# `None`, `null` and `Na` are left out: each can name an arm.
MISSING_LABELS = {"", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "NULL", r"\N", *STATA_MARKS, *EXCEL_ERRORS}
MISSING_NUMBERS = {
    *(mark.lower() for mark in MISSING_LABELS),
    *("none", "-nan", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"),
}

YES = ("true", "yes", "t", "y")
NO = ("false", "no", "f", "n")
CURRENCY = r"(?:us|r|a|c)?\$|[€£¥₹₩₦₱₽₺₪]|usd|eur|gbp|chf|inr"


def unquoted(cell: str) -> str:
    """Quotation marks after a comma and a space are still quoting, though CSV takes them as text."""
    return cell.strip()[1:-1] if cell.startswith(' "') and cell.rstrip().endswith('"') else cell


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark. Thousands marks must stand where they belong, the Indian way included."""
    thousands = "[ '" + ("," if decimal == "." else ".") + "]"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+|[1-9][0-9]?(?:{thousands}[0-9]{{2}})+{thousands}[0-9]{{3}}"
    return rf"^[+-]?(?:(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[+-]?[0-9]+)?$"


_NUMBER = {mark: re.compile(number_pattern(mark), re.IGNORECASE) for mark in ".,"}


def are_plain_numbers(cells: Iterable[str], decimal: str) -> bool:
    """Whether the CSV reader can take each cell as a float, or as empty, without help."""
    other = "," if decimal == "." else "."
    return all(_NUMBER[decimal].match(cell.strip()) and other not in cell for cell in cells if cell)


def is_number(cell: str) -> bool:
    return any(pattern.match(cell.strip()) for pattern in _NUMBER.values())


def decimal_mark_in(cells: Iterable[str]) -> str | None:
    """The decimal mark, if cells that can be read only one way agree on it."""
    readings = ([mark for mark in ".," if _NUMBER[mark].match(cell.strip())] for cell in cells)
    marks = {fitting[0] for fitting in readings if len(fitting) == 1}
    return marks.pop() if len(marks) == 1 else None
