"""A result as a person reads it. Views build a Document; each text format draws one."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from neyman_cli.results.result import Check

if TYPE_CHECKING:  # one `assign` should not pay for it
    from neyman_cli.reporting.chart import Chart


class Figure(str):
    """A cell that holds formatted numbers: aligned right, and never wrapped."""


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    caption: str = ""  # how to read the columns
    rule_before: int | None = None  # the row above which a line is drawn

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds figures."""
        return [any(isinstance(row[index], Figure) for row in self.rows) for index in range(len(self.headers))]

    def with_columns(self, kept: list[int]) -> "Table":
        headers, *rows = ([row[index] for index in kept] for row in (self.headers, *self.rows))
        return replace(self, headers=headers, rows=rows)

    def without_blank_columns(self) -> "Table":
        columns = enumerate(zip(*self.rows, strict=True))
        return self.with_columns([index for index, cells in columns if set(cells) - {"", "-"}])


@dataclass(frozen=True)
class Document:
    title: str
    finding: list[str]  # paragraphs in plain words, the answer first
    tables: list[Table] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    method: list[str] = field(default_factory=list)  # paragraphs; files show them, the terminal does not
    next_steps: list[str] = field(default_factory=list)  # shell commands to copy, so never wrapped as prose
    conclusion: str = ""  # one line that the terminal repeats last, where the eye is when output stops
    # `assembly` adds the rest, for files.
    charts: list["Chart"] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    command: str = ""
    version: str = ""
    parts: list["Document"] = field(default_factory=list)  # the results that stand side by side

    @property
    def alerts(self) -> list[str]:
        """The failed checks, which every format shows before the finding."""
        return [f"Failed check, {check.name}: {check.detail}" for check in self.checks if check.status == "fail"]

    @property
    def command_title(self) -> str:
        return f"To reproduce with neyman {self.version}"
