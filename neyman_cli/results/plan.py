"""What `plan` finds."""

from typing import Annotated, Literal

from msgspec import Meta, field

from neyman_cli.results.result import Record, Result

Unknown = Literal["units", "power", "effect"]
SplitName = Literal["equal", "neyman", "given"]


class PlanAsked(Record):
    effect: float | str | None
    power: float | None
    units: int | None
    cost: list[float] | None
    alpha: float
    cluster: str | None = None


class PlanRow(Record):
    split: SplitName
    p_treat: float
    units: int
    effect: float
    power: float
    control_units: int
    treated_units: int
    cost: float
    guard_widening: float
    shares: list[float] = field(default_factory=list)  # the control first, as in the lists below
    arm_units: list[int] = field(default_factory=list)
    clusters: int | None = None
    arm_clusters: list[int] | None = None
    # What a pilot leaves open of the figure that was solved for. A high end that is out of reach is None.
    units_low: int | None = None
    units_high: int | None = None
    power_low: float | None = None
    power_high: float | None = None
    effect_low: float | None = None
    effect_high: float | None = None

    def range_of(self, name: Unknown) -> tuple[float | None, float | None]:
        return getattr(self, f"{name}_low"), getattr(self, f"{name}_high")


class SplitAdvice(Record):
    split: SplitName
    solved_for: Unknown
    saving: float
    saving_is_worthwhile: bool
    opposite_effect: float | None = None  # for a rate, the smallest detectable effect in the other direction


class PlannedArm(Record):
    arm: str
    sd: float
    rate: float | None
    pilot_n: float = 0
    pilot_mean: float | None = None
    pilot_sd: float = 0
    kurtosis: float | None = None


class PilotTrust(Record):
    confidence: float
    p_treat_low: float
    p_treat_high: float
    least_saving: float
    missing: float
    size: float | None = None
    clustered: bool = False  # whether `size` counts clusters


class FieldConditions(Record):
    take_up: float = 1.0
    attrition: float = 0.0
    r2: float = 0.0  # the share of the variance that blocks and covariates take away
    alpha_each: float | None = None  # the level of each comparison with the control
    cluster_size: float | None = None
    cluster_cv: float | None = None
    icc: float | None = None
    design_effect: float | None = None


class PowerCurve(Record):
    split: SplitName
    effect: float
    units: Annotated[list[int], Meta(min_length=1)]
    power: list[float]


class PlanResult(Result[PlanAsked], kw_only=True):
    command, main, asked_type = "plan", "plans", PlanAsked
    plans: Annotated[list[PlanRow], Meta(min_length=2)]
    recommendation: SplitAdvice
    arms: Annotated[list[PlannedArm], Meta(min_length=2)]
    conditions: FieldConditions = field(default_factory=FieldConditions)
    pilot: PilotTrust | None
    curve: Annotated[list[PowerCurve], Meta(min_length=2)]
