"""The one result model: what every command returns, and what every output format is drawn from."""

import json
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from neyman_cli.version import __version__

if TYPE_CHECKING:
    import pandas as pd

SCHEMA = 1
MAX_INDENTED_ROWS = 10_000  # indenting is several times slower, and nobody reads so many

MAIN_SECTIONS = {
    "allocate": "allocation",
    "analyze": "estimates",
    "assign": "assignments",
    "audit": "audit",
    "export": "log",
    "methods": "methods",
    "plan": "plans",
    "record": "outcomes",
    "report": "rows",
    **dict.fromkeys(("impute", "init", "status"), "arms"),
    **dict.fromkeys(("simulate", "train"), "results"),
}

Row = dict[str, Any]


@dataclass(frozen=True)
class Result:
    command: str
    options: dict[str, Any]  # resolved, under the names of the command's options
    sections: dict[str, Any]  # the body of the JSON; `MAIN_SECTIONS` names its main table
    notes: list[str] = field(default_factory=list)  # what was assumed, merged or left out
    failures: list[str] = field(default_factory=list)  # checks that the user asked for and that failed
    version: str = __version__

    def __getitem__(self, section: str) -> Any:
        return self.sections[section]

    @property
    def rows(self) -> list[Row]:
        """The main table."""
        return self["table" if "table" in self.sections else MAIN_SECTIONS[self.command]]

    def to_frame(self, section: str | None = None) -> "pd.DataFrame":
        """The main table, or the named section, as a DataFrame."""
        import pandas as pd

        rows = self.rows if section is None else self[section]
        return pd.DataFrame(rows if isinstance(rows, list) else [rows])

    def to_dict(self) -> dict[str, Any]:
        """The content of the JSON."""
        head = {"schema": SCHEMA, "command": self.command, "version": self.version, "options": self.options}
        return plain({**head, **self.sections, "notes": self.notes, "failures": self.failures})

    def to_json(self) -> str:
        indent = 2 if len(self.rows) <= MAX_INDENTED_ROWS else None
        return json.dumps(self.to_dict(), allow_nan=False, indent=indent)

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Result":
        own = {name: stored[name] for name in ("command", "options", "notes", "failures", "version")}
        return Result(**own, sections={name: part for name, part in stored.items() if name not in (*own, "schema")})


def plain(value: Any) -> Any:
    """The value as strict JSON can hold it: built-in types only, and None for a number that is not finite."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else plain(item) for key, item in value.items()}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return plain(value.tolist())
