"""Unit ids, their columns and their outcomes, as callers give them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.live.cells import NEVER, Texts, as_list
from neyman_cli.live.plan import LivePlan
from neyman_cli.tables.spellings import plain_label, tidy_label

MAX_ID_LENGTH = 500
MAX_OUTCOME = 1e60  # as for a table: the designs sum fourth powers
MAX_SDS = 1e24  # from a prior, within what the policies can work with
MISSING = "NA"

_UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?", re.IGNORECASE)
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def clean_ids(ids: Iterable[Any]) -> list[str]:
    """Ids are text. Only outer spaces, and the way in which Unicode composes an accent, make no difference."""
    return clean_texts("A unit id", [_id_text(unit).strip() for unit in ids])


def are_distinct(ids: Texts) -> bool:
    if not isinstance(ids, list):
        from neyman_cli.tables.buffers import all_differ, fingerprints

        if all_differ(fingerprints(ids)):
            return True
    return len(set(as_list(ids))) == len(ids)


def clean_texts(what: str, texts: list[str], blanks: bool = False) -> list[str]:
    """Of texts that have no outer spaces."""
    joined = "".join(texts)
    if not joined.isascii():
        texts = [unicodedata.normalize("NFC", text) for text in texts]
    too_long = max(map(len, texts), default=0) > MAX_ID_LENGTH
    if too_long or not (blanks or all(texts)) or (not joined.isprintable() and _UNWRITABLE.search(joined)):
        for text in filter(None, texts) if blanks else texts:
            check_text(what, text, MAX_ID_LENGTH)
    return texts


def check_text(what: str, text: str, most: int) -> None:
    """Refuse what cannot stand on one line of a file."""
    if not text:
        raise NeymanError(f"{what} is empty. Is a shell variable unset?")
    if len(text) > most:
        raise NeymanError(f"{what} has {len(text):,} characters, and the limit is {most:,}: '{text[:40]}...'.")
    if _UNWRITABLE.search(text):
        raise NeymanError(f"{what} holds a line break, a control character or bytes that are not text: {text!a}.")


def clean_trait(plan: LivePlan, name: str, cells: list[str]) -> list[str]:
    """Spellings that a table would merge are stored as one, but for their letter case, which the draws ignore.

    A unit needs its block and its cluster, but may lack other columns.
    """
    spellings, what = list(dict.fromkeys(cells)), f"The value of '{name}'"
    blanks = name not in (*plan.block, plan.cluster)
    tidy = list(map(tidy_label, clean_texts(what, spellings, blanks)))
    tidy = clean_texts(what, tidy if name == plan.cluster else list(map(plain_label, tidy)), blanks)
    return cells if tidy == spellings else list(map(dict(zip(spellings, tidy, strict=True)).__getitem__, cells))


def set_traits(plan: LivePlan, given: Mapping[str, Any], count: int) -> dict[str, list[str]]:
    """The columns of `--set`, for so many units."""
    if unknown := [name for name in given if name not in plan.traits]:
        known = f"It keeps only {listing(plan.traits)}" if plan.traits else "It keeps none"
        raise NeymanError(f"The experiment has no column '{unknown[0]}' for --set. {known}.")
    traits = {}
    for name, value in given.items():
        cell = "" if value is None or value != value else str(value).strip()
        blank = name not in (*plan.block, plan.cluster) and cell == MISSING
        traits[name] = clean_trait(plan, name, ["" if blank else cell]) * count
    return traits


def as_number(text: str) -> float | None:
    """None unless it is a plain number within the limit."""
    return float(text) if _NUMBER.fullmatch(text) and abs(float(text)) <= MAX_OUTCOME else None


def clean_outcome(outcome: Any) -> float:
    text = str(outcome).strip().replace("\N{MINUS SIGN}", "-").lower()
    if text == MISSING.lower():
        return NEVER
    value = float(text) if _NUMBER.fullmatch(text) else _WORDS.get(text, math.nan)
    if math.isnan(value):
        raise NeymanError(
            f"The outcome '{outcome}' is not a plain number. Write it like 1250.5, with no thousands mark or unit, "
            f"or as yes or no. {MISSING} says that the unit will never have one."
        )
    if abs(value) > MAX_OUTCOME:
        raise NeymanError(f"The outcome {outcome} is beyond the limit of {MAX_OUTCOME:g}. Use a larger unit.")
    return value + 0.0  # which turns -0.0, that no spreadsheet keeps, into 0.0


def check_usable(plan: LivePlan, values: Sequence[float]) -> None:
    """Refuse a first outcome with which the policy could not open another batch."""
    for value in set(values) if plan.binary or plan.prior else ():
        if plan.binary and value < NEVER and value not in (0, 1):
            raise NeymanError(
                f"The policy {plan.policy} takes only outcomes of 0 and 1, not {value:g}. Nothing was stored."
            )
        if plan.prior and value < NEVER and abs(value - plan.prior[0][0]) > MAX_SDS * max(arm[2] for arm in plan.prior):
            raise NeymanError(
                f"The outcome {value:g} is far beyond what --beliefs allows. Check its unit. Nothing was stored."
            )


def _id_text(unit: Any) -> str:
    if isinstance(unit, str):
        return unit
    if hasattr(unit, "__index__"):
        return str(unit)
    raise NeymanError(f"A unit id is a text or a whole number, not {type(unit).__name__}. Give each id on its own.")
