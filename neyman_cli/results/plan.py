"""What `plan` finds."""

from typing import Annotated, Literal

from msgspec import Meta

from neyman_cli.results.result import Record, Result

Unknown = Literal["units", "power", "effect"]
SplitName = Literal["equal", "neyman"]


class PlanAsked(Record):
    effect: float | None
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
    pilot: PilotTrust | None
    curve: Annotated[list[PowerCurve], Meta(min_length=2)]
