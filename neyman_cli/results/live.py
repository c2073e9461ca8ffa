"""The results of a live experiment's commands."""

from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, field

from neyman_cli.results.result import Record, Result, TableResult

if TYPE_CHECKING:
    import pandas as pd


class FolderAsked(Record):
    folder: str
    output: str | None = None
    alpha: float = 0.05


class PlanShown(Record):
    """What was decided before the first unit. It has nothing secret."""

    arms: Annotated[list[str], Meta(min_length=2)]
    units: int
    batch_sizes: list[int]
    design: str | None
    policy: str | None
    split: list[float]
    floor: float | None
    objective: str | None
    minimize: bool
    prior: list[list[float]] = field(default_factory=list)
    made_with: str = ""
    format: int = 1
    block: list[str] = field(default_factory=list)
    cluster: str | None = None
    balance: list[str] = field(default_factory=list)
    outcomes: list[str] = field(default_factory=list)
    window: int | None = None  # in seconds
    defaults: list[tuple[str, float]] = field(default_factory=list)
    control_known: bool = False
    control_share: float | None = None


class InitAsked(PlanShown, kw_only=True):
    folder: str


class InitArm(Record):
    arm: str
    control: bool


class InitResult(Result[InitAsked], kw_only=True):
    command, main, asked_type = "init", "arms", InitAsked
    arms: list[InitArm]


class Answer(Record, omit_defaults=True, gc=False):
    unit: str
    arm: str
    p_drawn: float
    batch: int = 0  # from 1; left out without batches


class AssignAsked(Record, rename={"roster": "from"}):
    roster: str | None


class AssignResult(TableResult[AssignAsked], kw_only=True):
    command, main, asked_type = "assign", "assignments", AssignAsked
    assignments: list[Answer]
    new: int
    assigned: int

    def columns(self) -> dict[str, list[Any]]:
        """The main table, without a dict for each of a roster's rows."""
        names = Answer.__struct_fields__[: 4 if self.assignments and self.assignments[0].batch else 3]
        return {name: list(map(attrgetter(name), self.assignments)) for name in names}

    def to_frame(self, section: str | None = None) -> "pd.DataFrame":
        """The assignments, whether or not a field list was saved."""
        import pandas as pd

        return super().to_frame(section) if section else pd.DataFrame(self.columns())


class Recorded(Record):
    new: int
    corrected: int
    missing: int
    unchanged: int


class RecordResult(Result[Record], kw_only=True):
    command, main = "record", "outcomes"
    outcomes: Annotated[list[Recorded], Meta(min_length=1)]


class AuditFinding(Record):
    passed: bool = True
    assignments: int = 0
    entries: int = 0
    file: str | None = None
    line: int | None = None
    cause: str | None = None
    losses: int = 0  # that have been accepted


class AuditResult(Result[Record], kw_only=True):
    command, main = "audit", "audit"
    audit: Annotated[list[AuditFinding], Meta(min_length=1)]


class Exported(Record):
    units: int
    with_outcome: int


class ExportResult(TableResult[FolderAsked], kw_only=True):
    command, main, asked_type = "export", "log", FolderAsked
    log: Annotated[list[Exported], Meta(min_length=1)]
