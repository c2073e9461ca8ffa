"""A column as labels: one name for all spellings of it, in natural order."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from neyman_cli.core.arrays import Ints
from neyman_cli.core.errors import listing
from neyman_cli.model.data import Labels
from neyman_cli.tables.buffers import arrow_numbers, arrow_texts, as_text, view
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import MISSING_LABELS, ROUNDED_ID_CAUSE, is_rounded_id, plain_label, tidy_label

MANY_IDS = 5000  # from here on, ids are tidied and sorted by Arrow

_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|code|key))$|[a-z]I[dD]$")

Part = tuple[Ints | None, Ints]  # a chunk: which spelling each entry of its dictionary is, and each row's entry


def read_labels(sheet: Sheet, column: str, exact: bool = False) -> Labels:
    """`exact` is for units and clusters, where another letter case makes another id."""
    cells = sheet.cells[column]
    if not pa.types.is_dictionary(cells.type):
        cells = as_text(cells).dictionary_encode()
    spellings, parts = _spellings(cells)
    if exact and len(spellings) > MANY_IDS:
        lookup, names = _many_ids(spellings)
    else:
        lookup, names = _merged(sheet, column, spellings.to_pylist(), parts, exact)
    codes, start = np.empty(len(cells), np.int32), 0
    for own, indices in parts:
        (lookup if own is None else lookup[own]).take(indices, out=codes[start : start + len(indices)], mode="clip")
        start += len(indices)
    if exact and "+" in "".join(names):
        rounded = np.array([*map(is_rounded_id, names), False])
        sheet.refuse_where(rounded[codes], column, lambda row: f"'{names[codes[row]]}' {ROUNDED_ID_CAUSE}")
    return Labels(codes, tuple(names))


def read_blocks(sheet: Sheet, column: str) -> Labels:
    """Blocks may be words, of which `North` and `north` are one, or ids, of which `aB1` and `Ab1` are two."""
    cells = [cell.strip() for cell in sheet.first_cells(column) if cell.strip()]
    codes = sum(bool(re.fullmatch(r"\S*[0-9]\S*", cell)) for cell in cells)
    return read_labels(sheet, column, exact=2 * codes > len(cells) or bool(_ID_NAME.search(column)))


def _spellings(cells: pa.ChunkedArray) -> tuple[pa.Array, list[Part]]:
    """The column's different cells, and its chunks. Only the chunks' dictionaries are merged, not their rows."""
    chunks = [chunk for chunk in cells.chunks if len(chunk)]
    indices = [view(chunk.indices, np.dtype(str(chunk.indices.type))) for chunk in chunks]
    if len({chunk.dictionary.buffers()[1].address for chunk in chunks}) == 1:
        return chunks[0].dictionary, [(None, part) for part in indices]
    entries = [
        pa.DictionaryArray.from_arrays(arrow_numbers(np.arange(len(own), dtype=np.int32)), own, safe=False)
        for own in (chunk.dictionary for chunk in chunks)
    ]
    merged = pa.chunked_array(entries).unify_dictionaries().chunks
    return merged[0].dictionary, [
        (view(own.indices, np.int32), part) for own, part in zip(merged, indices, strict=True)
    ]


def _merged(sheet: Sheet, column: str, spellings: list[str], parts: list[Part], exact: bool) -> tuple[Ints, list[str]]:
    """Each spelling's code, and each code's name, which is its commonest spelling."""
    tidy = [tidy_label(spelling) for spelling in spellings]
    groups: dict[str, list[int]] = {}
    for index, name in enumerate(tidy):
        if name not in MISSING_LABELS:
            groups.setdefault(name if exact else _loosely(name), []).append(index)
    if merged := [group for group in groups.values() if len(group) > 1]:
        rows = sum(np.bincount(part if own is None else own[part], minlength=len(spellings)) for own, part in parts)
        for group in merged:
            group.sort(key=(-np.asarray(rows)).__getitem__)
        shown = listing((" = ".join(f"'{spellings[index]}'" for index in group) for group in merged), most=5)
        sheet.note(f"Merged spellings in '{column}': {shown}.")
    first: dict[str, str] = {}
    if exact and (twin := next((name for name in groups if first.setdefault(_loosely(name), name) != name), None)):
        sheet.note(f"Kept apart ids in '{column}' that look alike, such as '{first[_loosely(twin)]}' and '{twin}'.")
    ordered = sorted(groups.values(), key=lambda group: (natural_key(tidy[group[0]]), tidy[group[0]] if exact else ""))
    codes = [-1] * len(spellings)
    for code, group in enumerate(ordered):
        for index in group:
            codes[index] = code
    return np.array(codes, dtype=np.int32), [tidy[group[0]] for group in ordered]


def _many_ids(spellings: pa.Array) -> tuple[Ints, list[str]]:
    """The same for ids, of which few need tidying. Shorter ones come first, so whole numbers are in their order."""
    import pyarrow.compute as pc

    plain = pc.match_substring_regex(spellings, "^[0-9A-Za-z][!-~]*$")
    untidy = pc.or_(pc.invert(plain), pc.match_substring_regex(spellings, "_x000|[.,]0+$"))
    names = spellings
    if pc.any(untidy).as_py():
        tidy = arrow_texts([tidy_label(spelling) for spelling in spellings.filter(untidy).to_pylist()])
        names = pc.replace_with_mask(spellings, untidy, tidy)
    encoded = None if names is spellings else names.dictionary_encode()
    names = spellings if encoded is None else encoded.dictionary
    missing = pc.is_in(names, value_set=arrow_texts(list(MISSING_LABELS)))
    keys = pa.Table.from_arrays([missing, pc.binary_length(names), names], names=["missing", "length", "name"])
    order = pc.sort_indices(keys, [(key, "ascending") for key in keys.column_names])[: missing.false_count]
    codes = np.full(len(names), -1, np.int32)
    codes[view(order, np.int64)] = np.arange(len(order))
    return codes if encoded is None else codes[view(encoded.indices, np.int32)], names.take(order).to_pylist()


def label_key(text: str) -> str:
    """Equal for all spellings of one label."""
    return _loosely(tidy_label(text))


def _loosely(name: str) -> str:
    return plain_label(name).casefold()


def natural_key(name: str) -> tuple[float, list[str]]:
    """Numbers by value, then words with `arm 2` before `arm 10`."""
    if _DECIMAL.fullmatch(name):
        return float(name), [name]
    return np.inf, [part.zfill(30) if part.isdigit() else part for part in re.split(r"([0-9]+)", name.casefold())]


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
