"""The result of `status`."""

from msgspec import field

from neyman_cli.results.allocate import Advice
from neyman_cli.results.analyze import EffectRow
from neyman_cli.results.live import FolderAsked, PlanShown
from neyman_cli.results.result import Check, Record, Result


class ArmProgress(Record):
    arm: str
    assigned: int
    recorded: int
    pending: int
    missing: int
    p_next: float
    defaulted: int = 0


class OutcomeProgress(Record):
    outcome: str
    recorded: int
    pending: int
    missing: int
    defaulted: int  # silent past the window
    too_recent: int  # recorded, but not counted yet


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
    outcomes: list[OutcomeProgress] = field(default_factory=list)
    advice: Advice | None = None
