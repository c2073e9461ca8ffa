"""The conditions of `--require`, such as `latency.lift_high<2%`. They are parsed, never evaluated as code."""

import math
import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

from neyman_cli.analysis.measures import Measurement, named
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.results.analyze import EffectRow

SIGNED = ("estimate", "ci_low", "ci_high", "adjusted_low", "adjusted_high", "lift", "lift_low", "lift_high")
FIGURES = (*SIGNED, "std_error", "df", "p_value", "p_adjusted", "p_permutation", "n", "clusters", "control_mean")
COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
MAX_CONDITION_LENGTH = 300

_FORM = re.compile(r"(?:(.+)\.)?(\w+) *([<>]=?) *([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)( *%)?")


class Condition(NamedTuple):
    text: str
    outcome: str | None  # None for all of them
    figure: str
    comparison: str
    bound: float

    def aimed_at(self, measures: Sequence[Measurement]) -> "Condition":
        """With the outcome under the name that its rows have."""
        if self.outcome is not None:
            if measure := named(measures, self.outcome):
                return self._replace(outcome=measure.name)
            raise NeymanError(
                f"The condition '{self.text}' names no single outcome. "
                f"The outcomes are: {listing(measure.name for measure in measures)}."
            )
        lower = [measure.name for measure in measures if measure.lower_is_better]
        if self.figure in SIGNED and 0 < len(lower) < len(measures):
            higher = next(measure.name for measure in measures if not measure.lower_is_better)
            raise NeymanError(
                f"'{self.text}' cannot suit every outcome: higher is better for {higher}, and lower for {lower[0]}. "
                f"Name the outcome, as in --require '{higher}.{self.text}'."
            )
        return self

    def unmet(self, rows: Sequence[EffectRow]) -> str | None:
        """A line on the rows that do not meet it. A figure that is absent meets no condition."""
        found = []
        for row in (row for row in rows if self.outcome in (None, row.outcome)):
            value = getattr(row, self.figure)
            if value is None or not COMPARISONS[self.comparison](value, self.bound):
                shown = "absent" if value is None else f"{100 * value:.4g}%" if self.text[-1] == "%" else f"{value:.6g}"
                against = f" against '{row.control}'" if row.comparison == "pair" else ""
                found.append(f"{self.figure} is {shown} for '{row.arm}'{against} on {row.outcome}")
        return f"{self.text} does not hold: {listing(found, most=5)}." if found else None


def parse_condition(text: str) -> Condition:
    parts = _FORM.fullmatch(text.strip()) if len(text) <= MAX_CONDITION_LENGTH else None
    if not parts or parts[2].lower() not in FIGURES or not math.isfinite(float(parts[4])):
        raise NeymanError(
            f"Cannot read the condition '{text[:MAX_CONDITION_LENGTH]}'. Write a figure, then <, <=, > or >=, then a "
            "number, in quotes: --require 'ci_low>0', or for one outcome --require 'latency.lift_high<2%'. "
            f"The figures are: {listing(FIGURES)}."
        )
    return Condition(parts[0], parts[1], parts[2].lower(), parts[3], float(parts[4]) / (100 if parts[5] else 1))
