"""Unit ids and outcomes as callers give them."""

import math
import re
import unicodedata
from collections.abc import Iterable

from neyman_cli.core.errors import NeymanError

MAX_ID_LENGTH = 500
MAX_OUTCOME = 1e60  # as for a table: the designs sum fourth powers
MISSING = "NA"

_UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?")
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

UnitId = str | int


def clean_ids(ids: Iterable[UnitId]) -> list[str]:
    """Ids are text. Only outer spaces, and the way in which Unicode composes an accent, make no difference."""
    texts = [unicodedata.normalize("NFC", _id_text(unit).strip()) for unit in ids]
    lengths = list(map(len, texts)) or [1]
    if min(lengths) == 0 or max(lengths) > MAX_ID_LENGTH or _UNWRITABLE.search("".join(texts)):
        for text in texts:
            check_text("A unit id", text, MAX_ID_LENGTH)
    return texts


def check_text(what: str, text: str, most: int) -> None:
    """Refuse what cannot stand on one line of a file."""
    if not text:
        raise NeymanError(f"{what} is empty. Is a shell variable unset?")
    if len(text) > most:
        raise NeymanError(f"{what} has {len(text):,} characters, and the limit is {most:,}: '{text[:40]}...'.")
    if _UNWRITABLE.search(text):
        raise NeymanError(f"{what} holds a line break, a control character or bytes that are not text: {text!a}.")


def clean_outcome(outcome: float | str) -> float | None:
    """None for the word that marks an outcome as missing for good."""
    text = str(outcome).strip().replace("\N{MINUS SIGN}", "-").lower()
    if text == MISSING.lower():
        return None
    value = float(text) if _NUMBER.fullmatch(text) else _WORDS.get(text, math.nan)
    if math.isnan(value):
        raise NeymanError(
            f"The outcome '{outcome}' is not a plain number. Write it like 1250.5, with no thousands mark or unit, "
            f"or as yes or no. {MISSING} says that the unit will never have one."
        )
    if abs(value) > MAX_OUTCOME:
        raise NeymanError(f"The outcome {outcome} is beyond the limit of {MAX_OUTCOME:g}. Use a larger unit.")
    return value


def _id_text(unit: UnitId) -> str:
    if isinstance(unit, str):
        return unit
    if hasattr(unit, "__index__"):
        return str(unit)
    raise NeymanError(f"A unit id is a text or a whole number, not {type(unit).__name__}. Give each id on its own.")
