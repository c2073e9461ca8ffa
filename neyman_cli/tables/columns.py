"""Which column plays which part: by the user's options, else by the usual names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.outcomes import Outcome, parse_outcome
from neyman_cli.core.specs import split_list
from neyman_cli.tables.names import IDS, USUAL_NAMES, group_named, name_key
from neyman_cli.tables.sheet import Sheet

Names = str | Sequence[str] | None

LISTS = ("arm", "outcome", "block", "covariates", "balance", "by", "outcomes")
RECOGNISED = ("unit", "batch", "block", "cluster", "n")  # without an option, unless that says `none`
# A column that an option gives one of these parts plays no other by its name.
EXCLUSIVE = (*LISTS[:5], "outcomes", "unit", "batch", "cluster", "p_treat", "p_drawn", "weights", "received")

_READ_AS = re.compile(r"(.+?)\s*:\s*(\w+\s*=.*)")


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The options that say how a table is read. A list may be one string, with commas between its names."""

    arm: Names = None
    outcome: Names = None
    unit: str | None = None
    batch: str | None = None
    control: str | None = None
    p_treat: str | None = None
    p_drawn: str | None = None
    block: Names = None
    cluster: str | None = None
    covariates: Names = None
    balance: Names = None
    by: Names = None
    weights: str | None = None
    received: str | None = None
    where: Names = None
    rollup: str | None = None
    outcomes: Names = None  # of a potential-outcome table, control first
    n: str | None = None
    successes: str | None = None
    mean: str | None = None
    sd: str | None = None
    variance: str | None = None
    cumulative: bool | None = None

    @classmethod
    def of(cls, options: object, **others: Any) -> "Columns":
        """Those of a command's options that name columns. `others` replace or add to them."""
        given: dict[str, Any] = {
            each.name: getattr(options, each.name) for each in fields(cls) if hasattr(options, each.name)
        }
        return cls(**given | others)

    def named(self, part: str) -> list[str]:
        """The option's values, as they were given."""
        value = getattr(self, part, None)
        return [] if value is None else [str(value)] if isinstance(value, str | bool) else list(value)

    def declined(self, header: Sequence[str], part: str) -> bool:
        """Whether the user said that no column plays the part."""
        return part in RECOGNISED and [*map(name_key, self.named(part))] == ["none"] and not matching(header, "none")

    def open(self, part: str) -> bool:
        """Whether the part is left to be recognised."""
        return not self.named(part)

    def refuse(self, *parts: str, because: str) -> None:
        for part in filter(self.named, parts):
            raise NeymanError(f"{flag(part)} has no effect here: {because}.")

    def items(self, header: Sequence[str], part: str) -> list[str]:
        """The option's values one by one, each with its keys."""
        if self.declined(header, part):
            return []
        whole = [text for text in self.named(part) if part not in LISTS or "," not in text or matching(header, text)]
        split = ([text] if text in whole else split_list(text, header, flag(part)) for text in self.named(part))
        return [item for items in split for item in items]

    def wanted(self, header: Sequence[str], part: str) -> list[str]:
        """The names that the option gives."""
        if part == "outcome":
            return [each.column for each in self.outcomes_in(header)]
        if part in ("covariates", "balance"):
            return [_covariate(header, item)[0] for item in self.items(header, part)]
        return self.items(header, part)

    def taken(self, header: Sequence[str], parts: Sequence[str] = EXCLUSIVE) -> set[str]:
        keys = {name_key(name) for part in parts for name in self.wanted(header, part)}
        by_key = _by_key(tuple(header))
        return {column for key in keys for column in by_key.get(key, [])}

    def free(self, header: Sequence[str], parts: Sequence[str] = EXCLUSIVE) -> list[str]:
        """The columns that no option gives one of these parts."""
        taken = self.taken(header, parts)
        return [column for column in header if column not in taken]

    def candidates(self, header: Sequence[str], part: str) -> list[str]:
        """The columns that could play the part."""
        if not self.open(part):
            return [column for name in self.wanted(header, part) for column in matching(header, name)]
        if part == "unit":
            return self.ids(header)[:1]
        return [column for column in self.free(header) if name_key(column) in USUAL_NAMES.get(part, ())]

    def ids(self, header: Sequence[str]) -> list[str]:
        """The columns whose names say that they tell units apart, the likeliest first."""
        free = self.free(header, ("arm", "outcome", "batch", "block"))
        kinds = {column: kind for column in free if (kind := group_named(column)) in IDS}
        return sorted(kinds, key=lambda column: (IDS.index(kinds[column]), not name_key(column).startswith("unit")))

    def find_all(self, sheet: Sheet, part: str, required: bool = False) -> list[str]:
        if not self.open(part):
            return list(
                dict.fromkeys(column_named(sheet, name, flag(part)) for name in self.wanted(sheet.header, part))
            )
        found = self.candidates(sheet.header, part)
        if len(found) > 1:
            raise sheet.error(f"the columns {listing(found)} could each be the {part}. Choose one with {flag(part)}.")
        if required and not found:
            raise missing_column(sheet, f"there is no {part} column", f" Name it with {flag(part)}.")
        return found

    def find(self, sheet: Sheet, part: str) -> str | None:
        found = self.find_all(sheet, part)
        if len(found) > 1:
            raise NeymanError(f"{flag(part)} takes one column here, not {listing(found)}.")
        return next(iter(found), None)

    def require(self, sheet: Sheet, part: str) -> str:
        if (found := self.find(sheet, part)) is None:
            raise missing_column(sheet, f"there is no {part} column", f" Name it with {flag(part)}.")
        return found

    def asked(self, sheet: Sheet) -> list[Outcome]:
        """Each `--outcome`, with its columns spelled as in the header."""

        def spelled(outcome: Outcome) -> Outcome:
            named = {key: getattr(outcome, key) for key in ("column", "per", "baseline", "baseline_per")}
            found: dict[str, Any] = {key: column_named(sheet, name, "--outcome") for key, name in named.items() if name}
            return replace(outcome, **found)

        return [spelled(each) for each in self.outcomes_in(sheet.header)]

    def outcomes_in(self, header: Sequence[str]) -> list[Outcome]:
        items = self.items(header, "outcome")
        return [Outcome(item) if matching(header, item) else parse_outcome(item) for item in items]

    def categories(self, sheet: Sheet, part: str) -> dict[str, bool]:
        """The covariates that the option names, and for each whether it is known to hold labels."""
        typed = (_covariate(sheet.header, item) for item in self.items(sheet.header, part))
        found = ((column_named(sheet, name, flag(part)), category) for name, category in typed)
        return {column: category or sheet.holds_categories(column) for column, category in found}


def flag(part: str) -> str:
    return f"--{part.replace('_', '-')}"


def _covariate(header: Sequence[str], item: str) -> tuple[str, bool]:
    match = _READ_AS.fullmatch(item)
    if match is None or matching(header, item):
        return item, False
    if match[2].replace(" ", "").lower() != "as=category":
        raise NeymanError(f"A covariate takes only the key as=category, as in {match[1]}:as=category, not '{item}'.")
    return match[1], True


def column_named(sheet: Sheet, name: str, option: str) -> str:
    found = matching(sheet.header, name)
    if not found:
        raise missing_column(sheet, f"{option} names '{name}', but there is no such column")
    if len(found) > 1:
        raise sheet.error(f"{option} names '{name}', which could be any of {listing(found)}. Spell it as one of them.")
    return found[0]


def matching(header: Sequence[str], name: str) -> list[str]:
    found = _by_key(tuple(header)).get(name_key(name), [])
    return [name] if name in found else list(found)


@lru_cache(maxsize=4)
def _by_key(header: tuple[str, ...]) -> dict[str, list[str]]:
    columns = defaultdict(list)
    for column in filter(None, header):
        columns[name_key(column)].append(column)
    return columns


def has_columns(header: Sequence[str], *names: str) -> bool:
    return set(names) <= set(map(name_key, header))


def fixed_columns(sheet: Sheet, *names: str) -> list[str]:
    """Columns that have one name and no option."""
    found = [matching(sheet.header, name) for name in names]
    for name, columns in zip(names, found, strict=True):
        if not columns:
            raise missing_column(sheet, f"there is no '{name}' column", f" It needs {listing(names)}.")
        if len(columns) > 1:
            raise sheet.error(f"the header names '{name}' more than once: {listing(columns)}.")
    return [columns[0] for columns in found]


def missing_column(sheet: Sheet, cause: str, way_out: str = "") -> NeymanError:
    names = [column for column in sheet.header if column]
    return sheet.error(f"{cause}.{way_out} Its columns are: {listing(names, most=60)}.")
