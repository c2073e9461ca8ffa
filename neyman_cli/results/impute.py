"""What `impute` made."""

from neyman_cli.results.result import Record, TableResult


class ImputeAsked(Record):
    method: str


class ImputedArm(Record):
    arm: str
    column: str
    mean: float
    sd: float


class ImputeResult(TableResult[ImputeAsked], kw_only=True):
    command, main, asked_type = "impute", "arms", ImputeAsked
    arms: list[ImputedArm]
    units: int
    assumption: str
    dropped: list[dict[str, str | int | None]]
