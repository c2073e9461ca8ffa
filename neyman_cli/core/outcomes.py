"""An outcome as users type it: `COLUMN` or `COLUMN:key=value,key=value`."""

import re
from dataclasses import dataclass, fields
from typing import Any, Literal

from neyman_cli.core.errors import NeymanError, check_range, listing

Direction = Literal["higher", "lower"]

_FIRST_KEY = re.compile(r":\s*(?=\w+\s*=)")
_NEXT_KEY = re.compile(r"[,:]\s*(?=\w+\s*=)")


@dataclass(frozen=True)
class Outcome:
    column: str
    per: str | None = None  # the column of a ratio's denominator
    quantile: float | None = None
    cap: float | None = None  # a quantile of all arms together
    baseline: str | None = None
    baseline_per: str | None = None
    better: Direction | None = None  # by default, what --minimize says
    name: str | None = None

    def __post_init__(self) -> None:
        for key, share in ("quantile", self.quantile), ("cap", self.cap):
            if share is not None:
                check_range(f"{key} of the outcome '{self.column}'", share, 0, 1, strict=True)
        if self.better not in (None, "higher", "lower"):
            raise NeymanError(f"better of the outcome '{self.column}' must be higher or lower, not '{self.better}'.")
        if self.quantile and self.per:
            raise NeymanError(f"The outcome '{self.column}' cannot be both a ratio and a quantile. Give it twice.")
        if self.quantile and self.cap:
            raise NeymanError(f"A quantile of '{self.column}' needs no cap, since outliers do not move it. Drop cap.")
        if self.baseline_per and not (self.per and self.baseline):
            raise NeymanError(
                f"baseline_per is the denominator of a ratio's baseline. '{self.column}' needs per and baseline too."
            )

    @property
    def label(self) -> str:
        """Its name in results and conditions."""
        if self.name:
            return self.name
        if self.quantile:
            return f"{self.column} p{100 * self.quantile:.10g}"
        return f"{self.column}/{self.per}" if self.per else self.column

    @property
    def extra_columns(self) -> list[str]:
        return [column for column in (self.per, self.baseline, self.baseline_per) if column]

    @property
    def is_plain(self) -> bool:
        """Whether it is the mean of one column as it stands, whatever its name and direction."""
        return not (self.extra_columns or self.quantile or self.cap)

    @property
    def text(self) -> str:
        given = ",".join(f"{key}={value}" for key in KEYS if (value := getattr(self, key)) is not None)
        return f"{self.column}:{given}" if given else self.column

    def lower_is_better(self, minimize: bool) -> bool:
        return minimize if self.better is None else self.better == "lower"


KEYS = tuple(field.name for field in fields(Outcome))[1:]


def parse_outcome(text: str) -> Outcome:
    """Only a colon before `key=` starts the keys, so `Q1: income` is a column."""
    column, *settings = _FIRST_KEY.split(text, maxsplit=1)
    typed: dict[str, Any] = {}
    for setting in _NEXT_KEY.split(settings[0]) if settings else []:
        key, _, value = (part.strip() for part in setting.partition("="))
        if key not in KEYS:
            raise NeymanError(f"The outcome '{column}' has no key '{key}'. The keys are: {listing(KEYS)}.")
        if key in typed or not value:
            raise NeymanError(f"Give {key} of the outcome '{column}' exactly one value, as in {column}:{key}=VALUE.")
        typed[key] = _share(key, value) if key in ("quantile", "cap") else value.lower() if key == "better" else value
    return Outcome(column, **typed)


def _share(key: str, text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise NeymanError(f"{key} must be a number between 0 and 1, such as {key}=0.99, not '{text}'.") from None
