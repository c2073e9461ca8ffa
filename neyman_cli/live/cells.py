"""The columns of a folder's CSV files, and the one way in which each kind of cell is spelled."""

import math
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple
from zlib import crc32

import msgspec

from neyman_cli.core.text import escape_formula, unescape_formula
from neyman_cli.live.plan import LivePlan

# An outcome is one float. Both marks lie beyond any outcome that is accepted.
PENDING = math.nan
NEVER = math.inf  # missing for good

CHECKSUM_LENGTH = 5

Texts = Any  # a list of text, or Arrow text for a large file
Cells = dict[str, Any]  # by column: an `array`, `Texts`, a `Keyed`, or one int for all rows


class Keyed(NamedTuple):
    """A column with few values: each row has a key, and each key a value."""

    keys: Sequence[Any]
    values: Mapping[Any, Any]


class Kind(NamedTuple):
    meaning: str  # for a message: "'x' is not ..."
    typecode: str  # of the `array` that holds the column; empty for text
    read: Callable[[str], Any]  # raises ValueError or KeyError
    spell: Callable[[Sequence[Any]], Iterable[object]]  # a column at a time


Layout = dict[str, Kind]  # the columns before the check. The first numbers the rows.


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if "," in cell or '"' in cell else cell


def as_list(texts: Texts) -> list[str]:
    return texts.to_pylist() if hasattr(texts, "to_pylist") else texts


def _spell_texts(texts: Texts) -> Iterable[str]:
    cells = as_list(texts)
    joined = "\n" + "\n".join(cells)
    if "," in joined or '"' in joined or any(mark in joined and f"\n{mark}" in joined for mark in "'=+-@"):
        return map(quoted, map(escape_formula, cells))
    return cells


def _spell_outcomes(values: Sequence[float]) -> list[str]:
    """As `repr` does. msgspec finds the same digits several times faster, but takes to exponents at other sizes."""
    text = msgspec.json.encode(list(values)).decode()
    cells = text[1:-1].split(",")
    if "e" in text or "0.0000" in text or "null" in text:
        for row, value in enumerate(values):
            if not (1e-4 <= abs(value) < 1e16 or value == 0):
                cells[row] = "NA" if value == NEVER else repr(value) if value == value else ""
    return cells


def _spell_times(times: Sequence[int]) -> Iterable[str]:
    spelled = {time: f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}" for time in set(times)}
    return map(spelled.__getitem__, times)


def _read_time(cell: str) -> int:
    return int(datetime.fromisoformat(cell).astimezone(UTC).timestamp())


WHOLE = Kind("a plain whole number", "q", int, iter)
NUMBER = Kind("a plain number", "d", float, iter)
TEXT = Kind("text", "", unescape_formula, _spell_texts)
TIME = Kind("a time such as 2025-01-31T09:00:00Z", "q", _read_time, _spell_times)
OUTCOME = Kind("a plain number", "d", lambda cell: NEVER if cell == "NA" else float(cell or PENDING), _spell_outcomes)
SOLE_OUTCOME = OUTCOME._replace(read=lambda cell: OUTCOME.read(cell or "NA"))  # some tools save NA as a blank

LOSSES: Layout = {
    "loss": WHOLE,
    "file": TEXT,
    "rows_left": WHOLE,
    "rows_before": WHOLE,
    "other_rows": WHOLE,
    "accepted_at": TIME,
}


def assignments_layout(plan: LivePlan) -> Layout:
    labels = list(_spell_texts(list(plan.arms)))
    codes = {escape_formula(label): arm for arm, label in enumerate(plan.arms)}
    arm = Kind("one of the arms", "i", codes.__getitem__, lambda arms: map(labels.__getitem__, arms))
    return {
        "position": WHOLE,
        "unit": TEXT,
        "arm": arm,
        "entries_seen": WHOLE,
        **({"batch": WHOLE} if plan.batch_sizes else {}),
        **dict.fromkeys(plan.share_columns, NUMBER),
        **({"roster": WHOLE, "assigned_at": TIME} if plan.format > 1 else {}),
        **dict.fromkeys(plan.traits, TEXT),
    }


def outcomes_layout(plan: LivePlan) -> Layout:
    measures = dict.fromkeys(plan.measures, OUTCOME if plan.measures[1:] else SOLE_OUTCOME)
    position = {"position": WHOLE} if plan.format > 1 else {}  # of the unit, which saves matching the ids
    return {"entry": WHOLE, "unit": TEXT, **measures, **position, "units_assigned": WHOLE}


def header_line(layout: Layout) -> str:
    return ",".join(_spell_texts([*layout, "check"])) + "\n"


def line_endings(bodies: list[bytes]) -> list[bytes]:
    """For lines that hold no signature: a comma, and `c` with the last four hex digits of the line's CRC-32."""
    digits = struct.pack(f">{len(bodies)}I", *map(crc32, bodies)).hex().encode()
    endings = bytearray(b",c....\n" * len(bodies))
    for place in range(4):
        endings[2 + place :: 7] = digits[4 + place :: 8]
    return bytes(endings).splitlines(keepends=True)


def spell_rows(layout: Layout, cells: Cells, start: int, stop: int) -> list[bytes]:
    """Each row's line up to its last comma. Cells that all rows share are spelled once, into a template."""
    template, varying = [], []
    for name, kind in layout.items():
        column = cells[name]
        if isinstance(column, Keyed):
            keys = column.keys[start:stop]
            used = set(keys) if len(keys) < len(column.values) else column.values
            spelled = dict(zip(used, map(str, kind.spell([column.values[key] for key in used])), strict=True))
            shared = [*spelled.values()] if len(set(spelled.values())) == 1 else []
            each: Iterable[object] = map(spelled.__getitem__, keys)
        elif isinstance(column, int):
            shared = [*map(str, kind.spell([column]))]
        else:
            shared, each = [], kind.spell(column[start:stop])
        template.append(shared[0].replace("%", "%%") if shared else "%s")
        varying += [] if shared else [each]
    values: list[object] = [None] * (len(varying) * (stop - start))
    for place, each in enumerate(varying):
        values[place :: len(varying)] = each
    text = "\n".join([",".join(template)] * (stop - start)) % tuple(values)
    return text.encode().split(b"\n")
