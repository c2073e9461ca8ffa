"""The results of a live experiment's commands."""

from typing import Annotated

from msgspec import Meta

from neyman_cli.results.analyze import EffectRow
from neyman_cli.results.result import Check, Record, Result, TableResult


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
    prior: list[list[float]] = []  # noqa: RUF012
    made_with: str = ""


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


class AssignResult(Result[AssignAsked], kw_only=True):
    command, main, asked_type = "assign", "assignments", AssignAsked
    assignments: list[Answer]
    new: int
    assigned: int


class Recorded(Record):
    new: int
    corrected: int
    missing: int
    unchanged: int


class RecordResult(Result[Record], kw_only=True):
    command, main = "record", "outcomes"
    outcomes: Annotated[list[Recorded], Meta(min_length=1)]


class ArmProgress(Record):
    arm: str
    assigned: int
    recorded: int
    pending: int
    missing: int
    p_next: float


class NextBatch(Record):
    number: int
    size: int
    left: int
    split_fixed: bool


class StatusResult(Result[FolderAsked], kw_only=True):
    command, main, asked_type = "status", "arms", FolderAsked
    arms: list[ArmProgress]
    assigned: int
    recorded: int
    pending: int
    missing: int
    complete: bool
    next_probabilities: dict[str, float]
    batch: NextBatch | None
    plan: PlanShown
    estimates: list[EffectRow]
    checks: list[Check]


class AuditFinding(Record):
    passed: bool = True
    assignments: int = 0
    entries: int = 0
    file: str | None = None
    line: int | None = None
    cause: str | None = None


class AuditResult(Result[Record], kw_only=True):
    command, main = "audit", "audit"
    audit: Annotated[list[AuditFinding], Meta(min_length=1)]


class Exported(Record):
    units: int
    with_outcome: int


class ExportResult(TableResult[FolderAsked], kw_only=True):
    command, main, asked_type = "export", "log", FolderAsked
    log: Annotated[list[Exported], Meta(min_length=1)]
