"""The result of `analyze`."""

from typing import Annotated, Literal

from msgspec import Meta

from neyman_cli.results.result import Check, Record, Result

Points = Annotated[list[float | None], Meta(min_length=1)]


class Contrast(Record):
    outcome: str
    arm: str
    control: str


class EffectRow(Contrast):
    """One estimator's figures for `arm` minus `control`. Only primary rows have adjusted figures and a lift."""

    estimator: str
    primary: bool
    estimate: float | None = None
    std_error: float | None = None
    df: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    adjusted_low: float | None = None
    adjusted_high: float | None = None
    p_adjusted: float | None = None
    lift: float | None = None
    lift_low: float | None = None
    lift_high: float | None = None
    no_interval: str | None = None  # the cause
    variance_bound: float | None = None  # these three are ht's
    chebyshev_low: float | None = None
    chebyshev_high: float | None = None


class AnalysisMethod(Record):
    estimator: str
    reason: str
    looks: Literal["once", "any time", "after each batch"]
    adjustment: str | None
    contrasts: int


class Winner(Contrast):
    """The arm that leads on one outcome. Its interval holds although it was picked."""

    estimate: float
    std_error: float
    ci_low: float
    ci_high: float
    beats_control: bool


class LeftOut(Record):
    reason: str
    arm: str | None
    rows: int
    outcome: str | None = None


class RowsRead(Record):
    rows: int
    used: int  # with several outcomes, the rows that have any of them
    dropped: list[LeftOut]


class ArmOutcome(Record):
    outcome: str
    arm: str
    n: int
    missing: int
    mean: float | None
    sd: float | None
    effective_n: float


class LeeBounds(Contrast):
    lee_low: float
    lee_high: float


class RunningEffect(Contrast):
    estimator: str
    units: list[int]
    estimate: Points
    ci_low: Points
    ci_high: Points


class ArmShares(Record):
    arm: str
    by: Literal["batch", "units"]
    units: list[int]
    batch: list[str] | None
    share: Points
    probability: Points | None


class AnalyzeAsked(Record):
    alpha: float
    minimize: bool


class AnalyzeResult(Result[AnalyzeAsked], kw_only=True):
    command, main, asked_type = "analyze", "estimates", AnalyzeAsked

    estimates: Annotated[list[EffectRow], Meta(min_length=1)]
    method: AnalysisMethod
    winners: list[Winner]
    input: RowsRead
    arms: list[ArmOutcome]
    checks: list[Check]
    attrition: list[LeeBounds]
    running: list[RunningEffect]
    allocation: list[ArmShares]
