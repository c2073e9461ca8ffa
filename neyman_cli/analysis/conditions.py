"""The conditions of `--require`, such as `ci_low>0`. They are parsed, never evaluated as code."""

import math
import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.results.analyze import EffectRow

FIELDS = (
    *("estimate", "std_error", "df", "ci_low", "ci_high", "p_value"),
    *("adjusted_low", "adjusted_high", "p_adjusted", "lift", "lift_low", "lift_high"),
)
COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
MAX_CONDITION_LENGTH = 200

_FORM = re.compile(r"(\w+) ?([<>]=?) ?([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)( ?%)?", re.ASCII)


class Condition(NamedTuple):
    field: str
    comparison: str
    bound: float

    def holds(self, row: EffectRow) -> bool:
        """A figure that is absent meets no condition."""
        return (value := getattr(row, self.field)) is not None and COMPARISONS[self.comparison](value, self.bound)


def parse_condition(text: str) -> Condition:
    parts = _FORM.fullmatch(" ".join(text.lower().split())) if len(text) <= MAX_CONDITION_LENGTH else None
    if not parts or parts[1] not in FIELDS or not math.isfinite(float(parts[3])):
        raise NeymanError(
            f"Cannot read the condition '{text[:MAX_CONDITION_LENGTH]}'. Write a figure, then <, <=, > or >=, then a "
            f"number, in quotes: --require 'ci_low>0'. The figures are: {listing(FIELDS)}."
        )
    return Condition(parts[1], parts[2], float(parts[3]) / (100 if parts[4] else 1))


def unmet(texts: Sequence[str], rows: Sequence[EffectRow]) -> list[str]:
    """One line for each condition that some row does not meet."""
    lines = []
    for text, condition in zip(texts, map(parse_condition, texts), strict=True):
        found = [_figure(condition.field, row) for row in rows if not condition.holds(row)]
        if found:
            lines.append(f"{text} does not hold: {listing(found, most=5)}.")
    return lines


def _figure(field: str, row: EffectRow) -> str:
    value = "absent" if getattr(row, field) is None else f"{getattr(row, field):.6g}"
    return f"{field} is {value} for '{row.arm}' on {row.outcome}"
