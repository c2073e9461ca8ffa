"""What `balance` found."""

from typing import Literal

from neyman_cli.results.result import Record, Result


class BalanceRow(Record):
    """One covariate in one arm, beside the control."""

    covariate: str
    level: str | None  # for a text value or a blank, whose share the means then are
    arm: str
    mean: float | None
    control_mean: float | None
    difference: float | None  # within blocks
    standardized_difference: float | None
    p_value: float | None
    sd: float | None
    control_sd: float | None
    n: int
    control_n: int


class Joint(Record):
    p_value: float | None
    method: Literal["moments", "redrawn", "bonferroni"]
    draws: int | None = None


class ArmSize(Record):
    arm: str
    n: int
    clusters: int | None
    share: float | None = None  # as planned


class BalanceResult(Result[Record], kw_only=True):
    command, main = "balance", "balance"
    balance: list[BalanceRow]
    joint: Joint
    arms: list[ArmSize]
    control: str
    strata: int | None  # blocks, or batches, or both crossed
    titles: dict[str, str]  # variable labels, by column
