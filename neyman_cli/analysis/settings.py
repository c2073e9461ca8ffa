"""What the user asks of an analysis, apart from which columns to read."""

from dataclasses import dataclass

from neyman_cli.analysis.conditions import parse_condition
from neyman_cli.core.errors import NeymanError, check_choice, check_range

ESTIMATORS = ("hajek", "ht", "dim", "lin", "aipw", "aw-constant", "aw-two-point", "batched")
MIN_ALPHA = 1e-9


@dataclass(frozen=True, kw_only=True)
class Settings:
    estimator: tuple[str, ...] = ()
    alpha: float = 0.05
    split: tuple[float, ...] = ()  # the planned shares, the control first
    sequential: bool = False
    planned_units: int | None = None
    planned_batches: int | None = None
    minimize: bool = False
    require: tuple[str, ...] = ()
    strict: bool = False

    def __post_init__(self) -> None:
        for name in self.estimator:
            check_choice("estimator", name, ESTIMATORS)
        for text in self.require:
            parse_condition(text)
        check_range("--alpha", self.alpha, MIN_ALPHA, 0.5)
        for share in self.split:
            check_range("Each share of --split", share, 0, 1e15, strict=True)
        if len(self.split) == 1:
            raise NeymanError("--split takes one share for each arm, the control first, such as 50,50.")
        for option, size in ("--planned-units", self.planned_units), ("--planned-batches", self.planned_batches):
            if size is not None:
                check_range(option, size, 1, 10**15)
