"""The four kinds of chart. A missing value is None."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Values = Sequence[float | None]


class Line(NamedTuple):
    label: str
    x: Sequence[float]
    y: Values
    low: Values = ()  # of a band
    high: Values = ()
    yardstick: bool = False  # drawn in grey


class Point(NamedTuple):
    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    verdict: str = ""  # such as better or worse; each gets a look of its own

    @classmethod
    def around(cls, label: str, value: float, error: float) -> "Point":
        return cls(label, value, value - 2 * error, value + 2 * error)


@dataclass(frozen=True, kw_only=True)
class Chart:
    title: str
    caption: str = ""
    x_label: str
    percent: bool = False  # whether the values are shares


@dataclass(frozen=True, kw_only=True)
class Curves(Chart):
    y_label: str
    lines: list[Line]
    y_range: tuple[float, float] | None = None


@dataclass(frozen=True, kw_only=True)
class Intervals(Chart):
    points: list[Point]
    marks: dict[str, float] = field(default_factory=dict)  # upright lines, by their labels


@dataclass(frozen=True, kw_only=True)
class Bars(Chart):
    points: list[Point]


@dataclass(frozen=True, kw_only=True)
class Shares(Chart):
    """Each arm's share over time, as shades."""

    arms: list[str]
    times: list[str]
    shares: list[Values]  # arms x times
