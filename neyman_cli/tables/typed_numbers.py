"""Numbers as people type and format them: missing marks, yes and no, money, percentages and thousands marks."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.tables.buffers import arrow_texts, as_text
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import CURRENCY, MISSING_LABELS, MISSING_NUMBERS, NO, YES, number_pattern

Cells: TypeAlias = pa.ChunkedArray


def holds_words(sheet: Sheet, column: str) -> bool:
    """Whether a covariate names categories. A column of numbers with a stray word is a fault instead."""
    cells = sheet.cells[column]
    if cells.type == pa.float64():
        return False
    spellings, times = pc.value_counts(cells).flatten()
    spellings = _tidy(spellings)
    present = pc.invert(_is_one_of(spellings, MISSING_NUMBERS))
    bare = _replace(_plain_signs(spellings), CURRENCY, "")
    numeric = pc.match_substring_regex(bare, r"^[-+( ]*[\p{Nd}.,][\p{Nd}.,'\x{FF0E} ]*(e[-+]?[0-9]+)?[ %)]*$")
    numbers, rows = (pc.sum(times.filter(mask)).as_py() or 0 for mask in (pc.and_(present, numeric), present))
    return 2 * numbers <= rows


class NumberText:
    """A column of text that should hold numbers."""

    def __init__(self, sheet: Sheet, column: str, whole: bool) -> None:
        self.sheet, self.column, self.whole = sheet, column, whole
        self.raw = as_text(sheet.cells[column])

    def parse(self) -> Cells:
        points = self.sheet.clues.separator == "," and self.sheet.clues.given != ","
        if points:
            with suppress(pa.ArrowInvalid):  # there is more to it than missing marks as programs write them
                missing = _is_one_of(self.raw, MISSING_LABELS)
                return self._without(missing, self.raw, pa.float64())
        cells = _tidy(self.raw)
        cells = self._without(_is_one_of(cells, MISSING_NUMBERS), cells, pa.string())
        if points:
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.float64())
        if _any(_is_one_of(cells, YES + NO)):
            return self._yes_or_no(cells)
        cells, currency = self._without_currency(_plain_signs(cells))
        cells = _replace(cells, r"^\( *([^-+]*?) *\)$", r"-\1")  # accountants' negatives
        cells = self._without_percent(cells)
        mark = self._decimal_mark(cells, currency)
        cells = _replace(cells, "[ ',]" if mark == "." else "[ '.]", "")
        return pc.replace_substring(cells, ",", ".").cast(pa.float64())

    def _without(self, missing: Cells, cells: Cells, kind: pa.DataType) -> Cells:
        """The cells in this type, with the missing ones null and counted."""
        if not _any(missing):
            return cells.cast(kind)
        cells = pc.if_else(missing, pa.nulls(1, pa.string())[0], cells).cast(kind)
        marks = pc.value_counts(pc.utf8_trim_whitespace(self.raw.filter(missing))).to_pylist()
        if any(mark["values"] for mark in marks):
            marks.sort(key=lambda mark: -mark["counts"])
            counts = listing(f"{mark['values'] or 'empty'} ({mark['counts']:,})" for mark in marks)
            self.sheet.note(f"Read as missing in '{self.column}': {counts}.")
        return cells

    def _yes_or_no(self, cells: Cells) -> Cells:
        yes = _is_one_of(cells, (*YES, "1", "1.0"))
        other = pc.and_(cells.is_valid(), pc.invert(pc.or_(yes, _is_one_of(cells, (*NO, "0", "0.0")))))
        if _any(other):
            words = _is_one_of(cells, YES + NO)
            fewer = min(other, words, key=lambda mask: pc.sum(mask).as_py())
            raise self._error(fewer, "does not fit: the column mixes yes or no with other values.")
        return pc.if_else(cells.is_valid(), yes, pa.nulls(1, pa.bool_())[0]).cast(pa.float64())

    def _without_currency(self, cells: Cells) -> tuple[Cells, str | None]:
        signs = pc.struct_field(pc.extract_regex(cells, f"(?P<sign>{CURRENCY})"), "sign").drop_null().unique()
        if not len(signs):
            return cells, None
        cells = _replace(_replace(cells, f"^([-+(]?) *(?:{CURRENCY}) *", r"\1"), rf" *(?:{CURRENCY})(\)?)$", r"\1")
        if len(signs) > 1 and not _any(pc.match_substring_regex(cells, "[a-df-z]")):
            cause = f"it mixes currencies ({listing(signs.to_pylist())}). Convert them to one."
            raise self.sheet.error(cause, column=self.column)
        return cells, signs[0].as_py()

    def _without_percent(self, cells: Cells) -> Cells:
        percent = pc.ends_with(cells, "%")
        if not _any(percent):
            return cells
        bare = pc.and_(pc.invert(percent), pc.match_substring_regex(cells, "[1-9]"))
        if _any(bare):
            raise self._error(bare, "has no % sign, and other cells do. Write all of them the same way.")
        return _replace(cells, " *%$", "e-2")

    def _decimal_mark(self, cells: Cells, currency: str | None) -> str:
        given = self.sheet.clues.given
        misfit = {mark: pc.invert(pc.match_substring_regex(cells, number_pattern(mark))) for mark in given or ".,"}
        unreadable = misfit[given] if given else pc.and_(*misfit.values())
        if _any(unreadable):
            raise self._error(unreadable, "is not a number. Correct it, or leave the cell empty if it is missing.")
        fitting = [mark for mark in misfit if not _any(misfit[mark])]
        if not fitting:
            fewer = min(misfit.values(), key=lambda mask: pc.sum(mask).as_py())
            raise self._error(fewer, "uses another decimal mark than other cells. Write all of them the same way.")
        return fitting[0] if len(fitting) == 1 else self._settle(cells, currency)

    def _settle(self, cells: Cells, currency: str | None) -> str:
        """Choose where every marked cell is like 1.250 or 1,250, or refuse."""
        marked = {mark: pc.match_substring(cells, mark) for mark in ".,"}
        marks = [mark for mark in marked if _any(marked[mark])]
        if not marks or (marks == [","] and currency in ("$", "£")):
            return "."
        mark, (_, seen, separator) = marks[0], self.sheet.clues
        if self.whole and len(marks) == 1 and _any(pc.match_substring_regex(cells, "[.,][0-9]*[1-9]")):
            return "," if mark == "." else "."
        usual = "," if separator == ";" else "."
        beside_whole = _any(pc.match_substring_regex(cells, "^[+-]?[1-9][0-9]*$"))  # 980 and 1.250 suggest thousands
        if len(marks) == 1 and (mark == seen or (mark == usual and not seen and not beside_whole and not currency)):
            if mark != seen:
                self.sheet.note(f"Read '{mark}' in '{self.column}' as a decimal mark. If not, give --decimal.")
            return mark
        raise self._error(
            marked[mark],
            f"can be read two ways: '{mark}' may mark decimals or thousands. Give --decimal point or --decimal comma.",
        )

    def _error(self, faulty: Cells, cause: str) -> NeymanError:
        row = pc.indices_nonzero(faulty)[0].as_py()
        cell = self.raw[row].as_py().strip().removeprefix("\ufeff")
        if cell.casefold() == self.column.casefold():
            cause = "repeats the header. Were two files joined? Delete the line."
        elif cell.lower().lstrip("+-") in ("inf", "infinity", "∞"):
            cause = "is infinite. Correct it, or leave the cell empty if it is missing."
        elif row == 0 and pc.sum(faulty).as_py() == 1 < len(faulty) and not re.match(r"\W*\d", cell):
            cause += " If the row is a second header, delete it."
        return self.sheet.error(f"'{cell[:80]}' {cause}", row, self.column)


def _tidy(cells: Cells) -> Cells:
    return pc.utf8_lower(pc.utf8_trim_whitespace(cells.cast(pa.string())))


def _plain_signs(cells: Cells) -> Cells:
    """A typesetter's minus, space and apostrophe as a keyboard has them, and a ledger's minus in front."""
    cells = _replace(_replace(_replace(cells, "[\u2212\u2013]", "-"), "[\u00a0\u202f\u2009]", " "), "\u2019", "'")
    return _replace(cells, "^([0-9][0-9.,' ]*)-$", r"-\1")


def _is_one_of(cells: Cells, texts: Collection[str]) -> Cells:
    return pc.is_in(cells, value_set=arrow_texts(list(texts)))


def _replace(cells: Cells, pattern: str, replacement: str) -> Cells:
    if not _any(pc.match_substring_regex(cells, pattern)):  # searching costs far less than rewriting
        return cells
    return pc.replace_substring_regex(cells, pattern, replacement)


def _any(mask: Cells) -> bool:
    return bool(pc.any(mask).as_py())
