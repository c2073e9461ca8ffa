"""A column as labels: one name for all spellings of it, in natural order."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from neyman_cli.core.arrays import Ints
from neyman_cli.core.errors import listing
from neyman_cli.core.text import unescape_formula
from neyman_cli.model.data import Labels
from neyman_cli.tables.buffers import as_text, view
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import MISSING_LABELS, unquoted

TOTALS_CAUSE = "looks like a totals row, which would be counted as data. Delete it."

_TOTALS = re.compile(r"(grand |sub-? ?)?totals?( .*)?|.* total|sum|summe|gesamt|average|mean|overall", re.IGNORECASE)
_WHOLE_AS_FLOAT = re.compile(r"(-?[0-9]+)[.,](?:00?|0{4,})")  # not 1.000, which may be a thousand
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))


def read_labels(sheet: Sheet, column: str) -> Labels:
    cells = sheet.cells[column]
    if not pa.types.is_dictionary(cells.type):
        cells = as_text(cells).dictionary_encode()
    chunks = [chunk for chunk in cells.unify_dictionaries().chunks if len(chunk)]
    spellings = chunks[0].dictionary.to_pylist()
    indices = [view(chunk.indices, np.int32) for chunk in chunks]
    tidy = [tidy_label(spelling) for spelling in spellings]
    groups: dict[str, list[int]] = {}
    for index, name in enumerate(tidy):
        if name not in MISSING_LABELS:
            groups.setdefault(name.casefold(), []).append(index)
    merged = [group for group in groups.values() if len(group) > 1]
    if merged:
        rows = np.bincount(np.concatenate(indices), minlength=len(spellings))
        for group in merged:
            group.sort(key=lambda index: -rows[index])
        shown = listing((" = ".join(f"'{spellings[index]}'" for index in group) for group in merged), most=5)
        sheet.notes.append(f"Merged spellings in '{column}': {shown}.")
    ordered = sorted(groups.values(), key=lambda group: natural_key(tidy[group[0]]))
    codes = [-1] * len(spellings)
    for code, group in enumerate(ordered):
        for index in group:
            codes[index] = code
    lookup = np.array(codes, dtype=np.int32)
    result, start = np.empty(len(cells), np.int32), 0
    for part in indices:
        lookup.take(part, out=result[start : start + len(part)], mode="clip")
        start += len(part)
    return Labels(result, tuple(tidy[group[0]] for group in ordered))


def tidy_label(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    text = " ".join(unescape_formula(unquoted(text)).split())
    whole = _WHOLE_AS_FLOAT.fullmatch(text)
    return whole[1] if whole else text


def label_key(text: str) -> str:
    """Equal for all spellings of one label."""
    return tidy_label(text).casefold()


def natural_key(name: str) -> tuple[float, list[str]]:
    """Numbers by value, then words with `arm 2` before `arm 10`."""
    if _DECIMAL.fullmatch(name):
        return float(name), [name]
    return np.inf, [part.zfill(30) if part.isdigit() else part for part in re.split(r"([0-9]+)", name.casefold())]


def is_totals_label(text: str) -> bool:
    return bool(_TOTALS.fullmatch(text.strip(" :*")))


def relabel(labels: Labels, new_codes: Sequence[int] | Ints, names: Sequence[str]) -> Labels:
    """Give old code i the code `new_codes[i]`. Missing stays missing."""
    if np.array_equal(new_codes, np.arange(len(labels.names))):
        return Labels(labels.codes, tuple(names))
    return Labels(np.append(new_codes, -1).astype(np.int32)[labels.codes], tuple(names))


def count_rows(labels: Labels) -> Ints:
    """The rows of each label, counted in blocks because `bincount` copies its input at twice the width."""
    size = max(2**16, len(labels.names))
    blocks = (labels.codes[start : start + size] + 1 for start in range(0, len(labels.codes), size))
    return np.sum([np.bincount(block, minlength=len(labels.names) + 1) for block in blocks], axis=0)[1:]


def keep_rows(labels: Labels, rows: Ints) -> Labels:
    """Select rows, and forget the labels that are left with none."""
    kept = Labels(labels.codes[rows], labels.names)
    used = count_rows(kept) > 0
    return relabel(kept, np.cumsum(used) - 1, [name for name, is_used in zip(kept.names, used, strict=True) if is_used])
