"""The result of `simulate` for the best-arm goal."""

from typing import Annotated, Literal

from msgspec import Meta

from neyman_cli.results.result import Record, Result


class BestArmAsked(Record):
    reps: int
    outcome: list[str] | None = None
    control: str | None = None


LADDER = (0.5, 1, 2, 4, 8)  # equal shares are also tried with these multiples of the units


class PolicyRow(Record):
    policy: str
    simple_regret: float
    simple_regret_se: float
    vs_uniform: float | None  # None where uniform has no regret
    vs_uniform_se: float | None
    p_best: float
    p_best_se: float
    cumulative_regret: float
    cumulative_regret_se: float
    mixed_regret: float | None = None
    p_confirmed: float | None = None  # None where no arm is a control
    p_confirmed_se: float | None = None
    # The units that equal shares need for as little regret, and for as many confirmed wins. None is out of range.
    uniform_units: int | None = None
    uniform_units_confirmed: int | None = None


PolicyRows = Annotated[list[PolicyRow], Meta(min_length=1)]  # uniform first


class PolicyChoice(Record):
    policy: str
    adapt: bool
    level_with: list[str]
    reason: Literal["gain", "no gain", "alike"] | None = None  # alike: the file does not show that its arms differ


class SimulatedSetting(Record):
    truth: str  # where it comes from, in words
    beliefs: Literal["given", "learned"]
    batch_sizes: list[int]
    picks: int
    arms_by_rank: bool
    compared_with: str | None = None  # the control of `p_confirmed`


class TrueMean(Record):
    arm: str
    mean: float


class BatchRow(Record):
    policy: str
    batch: int
    units: int
    simple_regret: float
    simple_regret_se: float
    shares: list[float]


class BestArmResult(Result[BestArmAsked], kw_only=True):
    command, main, asked_type = "simulate", "results", BestArmAsked
    results: PolicyRows
    recommendation: PolicyChoice
    setting: SimulatedSetting
    arms: list[TrueMean]
    by_batch: list[BatchRow]
