"""The result of `analyze`."""

from typing import Annotated, Literal

from msgspec import Meta, field

from neyman_cli.results.result import Check, Record, Result

Points = Annotated[list[float | None], Meta(min_length=1)]
Verdict = Literal["better", "worse", "unclear"]
Comparison = Literal["control", "pair", "main effect", "interaction"]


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
    estimand: str = "mean"  # or ratio, quantile or complier
    comparison: Comparison = "control"  # of a main effect or interaction, `arm` and `control` are descriptions
    n: int | None = None  # the units that the contrast used
    clusters: int | None = None
    control_mean: float | None = None  # or the control's ratio or quantile
    adjusted_lift_low: float | None = None
    adjusted_lift_high: float | None = None
    verdict: Verdict | None = None  # by the adjusted interval and the outcome's direction
    p_permutation: float | None = None
    take_up: float | None = None  # of a complier effect: by how much the arm raised the share that was treated
    variance_bound: float | None = None  # these three are ht's
    chebyshev_low: float | None = None
    chebyshev_high: float | None = None


class AnalysisMethod(Record):
    estimator: str
    reason: str
    looks: Literal["once", "any time", "after each batch"]
    adjustment: str | None
    contrasts: int
    words: dict[str, str] = field(default_factory=dict)  # each estimator's name in plain words
    paragraphs: list[str] = field(default_factory=list)  # all that was done, for a methods section
    blocks: int | None = None
    clusters: int | None = None


class OutcomeRow(Record):
    """What was measured under one name, and how."""

    outcome: str
    title: str  # the file's label for the variable, else the name
    definition: str  # in words, such as "the mean of revenue, capped at 412"
    estimand: str
    better: Literal["higher", "lower"]
    rate: bool  # whether it is a share, so that its effects are in points
    estimator: str  # the primary one
    adjusted_for: list[str]  # covariates and baselines
    cap: float | None = None  # in the outcome's own units


class CovariateRow(Record):
    covariate: str
    read_as: Literal["number", "category"]
    values: int | None  # how many different ones a category has
    missing: int


class SubgroupRow(Record):
    """An effect on the units with one `level` of the column `by`. `p_difference` tests that all levels share one."""

    outcome: str
    arm: str
    control: str
    by: str
    level: str
    n: int
    estimate: float | None
    std_error: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    control_mean: float | None
    p_difference: float | None
    no_interval: str | None


class Winner(Contrast):
    """The arm that leads on one outcome. Its interval holds although it was picked."""

    estimate: float
    std_error: float
    ci_low: float
    ci_high: float
    beats_control: bool
    corrected_estimate: float | None = None  # shrunk, since the arm that leads has usually been lucky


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
    estimator: list[str] | None = None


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
    outcomes: list[OutcomeRow] = field(default_factory=list)
    covariates: list[CovariateRow] = field(default_factory=list)
    subgroups: list[SubgroupRow] = field(default_factory=list)
