"""How people and programs spell numbers, missing values and totals. The patterns suit both `re` and Arrow."""

import re
import unicodedata
from collections.abc import Iterable
from string import ascii_lowercase

from neyman_cli.core.text import unescape_formula

DECIMAL_MARKS = {"point": ".", "comma": ","}
DATE_ORDERS = ("day-first", "month-first")

_WHOLE_AS_FLOAT = re.compile(r"(-?[0-9]+)[.,](?:00?|0{4,})")  # not 1.000, which may be a thousand
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))
_WIDE_LETTERS = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_ESCAPED_BREAK = re.compile("_x000[9AD]_")  # how workbooks store tabs and line ends, which some exporters leave in

SPREADSHEET_ERRORS = {
    *(
        "#N/A",
        "#NA",
        "#N/A N/A",
        "#DIV/0!",
        "#VALUE!",
        "#REF!",
        "#NUM!",
        "#NULL!",
        "#NAME?",
        "#ERROR!",
        "#GETTING_DATA",
    ),
    *("#SPILL!", "#CALC!", "#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#PYTHON!"),
    # As German, French, Spanish, Portuguese and Italian versions export them.
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#ÜBERLAUF!", "#VALEUR!", "#NOMBRE!", "#NOM?", "#N/D", "#¡VALOR!"),
    *("#¡DIV/0!", "#¡REF!", "#¡NUM!", "#¿NOMBRE?", "#VALOR!", "#NÚM!", "#NOME?", "#VALORE!", "#RIF!"),
}
STATA_MARKS = {".", *(f".{letter}" for letter in ascii_lowercase)}
# `None`, `null` and `Na` are left out: each can name an arm.
MISSING_LABELS = {"", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "NULL", r"\N", *STATA_MARKS}
MISSING_LABELS |= SPREADSHEET_ERRORS
MISSING_NUMBERS = {
    *(mark.lower() for mark in MISSING_LABELS),
    *("none", "-nan", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"),
}

YES = ("true", "yes", "t", "y")
NO = ("false", "no", "f", "n")
CURRENCY = r"(?:us|r|a|c)?\$|[€£¥₹₩₦₱₽₺₪]|usd|eur|gbp|chf|inr"

TOTALS_CAUSE = "looks like a totals row, which would be counted as data. Delete it."
ROUNDED_ID_CAUSE = "is a long id that has lost digits, as spreadsheets round them. Export the ids again, as text."

_ALL = r"\(.*\)|all( .*)?|overall|combined|g[eé]n[eé]ral|sample|n|count|arms|groups|variants"
_TOTALS = re.compile(rf"(({_ALL}|grand|sub-?) ?)?totals?( ({_ALL}))?|sum|summe|gesamt|average|mean|overall", re.I)
_ROUNDED_ID = re.compile(r"[0-9](?:[.,]([0-9]+))?e\+([0-9]{2})", re.IGNORECASE)


def is_totals_label(text: str) -> bool:
    return bool(_TOTALS.fullmatch(text.strip(" :*")))


def mentions_total(text: str) -> bool:
    """True also of `total care`, which only the rest of the table can tell from `total sales`."""
    return is_totals_label(text) or bool(re.fullmatch(r"(grand |sub-? ?)?totals? .*|.* total", text.strip(" :*"), re.I))


def is_rounded_id(text: str) -> bool:
    """So 2.54712E+11, but not R's 1e+05, which is exact."""
    match = _ROUNDED_ID.fullmatch(text)
    return match is not None and int(match[2]) > max(10, len(match[1] or ""))


def unquoted(cell: str) -> str:
    """Quotation marks after a comma and a space are still quoting, though CSV takes them as text."""
    return cell.strip()[1:-1] if cell.startswith(' "') and cell.rstrip().endswith('"') else cell


def tidy_label(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    text = " ".join(_ESCAPED_BREAK.sub(" ", unescape_formula(unquoted(text))).split())
    whole = _WHOLE_AS_FLOAT.fullmatch(text)
    return whole[1] if whole else text


def plain_label(name: str) -> str:
    """Without the wide letters of East Asian keyboards, or a full stop."""
    return (name if name.isascii() else name.translate(_WIDE_LETTERS)).removesuffix(".")


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark. Thousands marks must stand where they belong, the Indian way included."""
    thousands = "[ '" + ("," if decimal == "." else ".") + "]"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+|[1-9][0-9]?(?:{thousands}[0-9]{{2}})+{thousands}[0-9]{{3}}"
    return rf"^[+-]?(?:(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[+-]?[0-9]+)?$"


_NUMBER = {mark: re.compile(number_pattern(mark), re.IGNORECASE) for mark in ".,"}


def are_plain_numbers(cells: Iterable[str], decimal: str | None) -> bool:
    """Whether the CSV reader can take each cell as a float, or as empty, without help."""
    other = "," if decimal == "." else "."
    if decimal is None:
        return False
    return all(_NUMBER[decimal].match(cell.strip()) and other not in cell for cell in cells if cell)


def is_number(cell: str) -> bool:
    return any(pattern.match(cell.strip()) for pattern in _NUMBER.values())


def decimal_mark_in(cells: Iterable[str]) -> str | None:
    """The decimal mark, if cells that can be read only one way agree on it."""
    readings = ([mark for mark in ".," if _NUMBER[mark].match(cell.strip())] for cell in cells)
    marks = {fitting[0] for fitting in readings if len(fitting) == 1}
    return marks.pop() if len(marks) == 1 else None
