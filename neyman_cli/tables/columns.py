"""Which column plays which part: by the user's options, else by the usual names."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, fields

from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.text import unescape_formula
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import is_number

USUAL_NAMES = {
    "arm": ("arm", "z", "treat", "treatment", "variant", "group"),
    "outcome": ("outcome", "y", "reward"),
    "batch": ("batch", "wave"),
    "unit": ("unit", "unit_id", "user_id", "id"),
}


@dataclass(frozen=True)
class Columns:
    """The options that name columns. Where several names may be given, one may be given as a plain string."""

    arm: str | None = None
    outcome: Sequence[str] = ()
    unit: str | None = None
    batch: str | None = None
    control: str | None = None
    p_treat: str | None = None
    p_drawn: str | None = None
    block: str | None = None
    cluster: str | None = None
    covariates: Sequence[str] = ()
    outcomes: Sequence[str] = ()  # of a potential-outcome table, control first

    @classmethod
    def of(cls, options: object) -> "Columns":
        """Those of a command's options that name columns."""
        return cls(**{each.name: getattr(options, each.name) for each in fields(cls) if hasattr(options, each.name)})

    def named(self, part: str) -> list[str]:
        value = getattr(self, part)
        return [value] if isinstance(value, str) else list(dict.fromkeys(value or ()))

    def candidates(self, header: Sequence[str], part: str) -> list[str]:
        """The columns that could play the part. One that an option gives another part is not among them."""
        if self.named(part):
            return [column for name in self.named(part) for column in matching(header, name)]
        taken = {name_key(name) for field in fields(self) if field.name != "control" for name in self.named(field.name)}
        usual = [name for name in USUAL_NAMES.get(part, ()) if name not in taken]
        found = [column for column in header if name_key(column) in usual]
        # Files often hold several ids, and the choice changes no estimate.
        return sorted(found, key=lambda column: usual.index(name_key(column)))[:1] if part == "unit" else found

    def find_all(self, sheet: Sheet, part: str, required: bool = False) -> list[str]:
        option = f"--{part.replace('_', '-')}"
        groups = [(name, matching(sheet.header, name)) for name in self.named(part)]
        for name, found in groups:
            if not found:
                raise missing_column(sheet, f"{option} names '{name}', but there is no such column")
        found_by_name = [found for _, found in groups] or [self.candidates(sheet.header, part)]
        for found in found_by_name:
            if len(found) > 1:
                raise sheet.error(f"the columns {listing(found)} could each be the {part}. Choose one with {option}.")
            if required and not found:
                raise missing_column(sheet, f"there is no {part} column", f" Name it with {option}.")
        return list(dict.fromkeys(column for found in found_by_name for column in found))

    def find(self, sheet: Sheet, part: str) -> str | None:
        return next(iter(self.find_all(sheet, part)), None)

    def require(self, sheet: Sheet, part: str) -> str:
        return self.find_all(sheet, part, required=True)[0]


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", unescape_formula(name)).strip(' \t\xa0"').casefold())


def matching(header: Sequence[str], name: str) -> list[str]:
    key = name_key(name)
    return [name] if name and name in header else [column for column in header if column and name_key(column) == key]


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
    if 2 * sum(map(is_number, names)) >= len(names):
        return sheet.error(f"there is no header: its first row is {listing(names)}. Add a row that names the columns.")
    return sheet.error(f"{cause}.{way_out} Its columns are: {listing(names, most=60)}.")
