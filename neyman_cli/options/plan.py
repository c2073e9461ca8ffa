from collections.abc import Sequence
from typing import Any, Literal

from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.core.options import argument, as_number, column, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups

QUESTION, SPREAD, FIELD = "Give two, get the third", "In place of a pilot", "The trial"
MAX_UNITS = 10**12
MAX_ARMS = 200
MAX_MAGNITUDE = 1e50  # of a spread, a cost or their inverses
PILOT_OPTIONS = ("outcomes", "treatment", "covariates", "block", "cluster", "balance")


def read_effect(value: Any, flag: str) -> float | str:
    """A number, or text such as `5%` for a relative effect."""
    relative = isinstance(value, str) and value.strip().endswith("%")
    size = as_number(value.strip()[:-1] if relative else value, flag)
    check_range(flag, size)
    if not size:
        raise NeymanError("No experiment detects an effect of 0. Give the smallest effect that would matter.")
    return f"{size:.15g}%" if relative else size


class PlanOptions(
    groups.LogColumns,
    groups.SummaryColumns,
    groups.PotentialColumns,
    groups.Adjusting,
    groups.Grouping,
    groups.Balancing,
    groups.Splitting,
    groups.Saving,
):
    """Find the units, the power or the smallest effect that an experiment can detect.

    Examples:
      neyman plan baseline.csv --outcome income --effect 10% --cluster village
      neyman plan --rate 0.10,0.12
      neyman plan --sd 1 --effect 0.3 --arms 3 --icc 0.1 --cluster-size 20
    """

    data: Data | None = argument(
        f"A baseline survey, log, summary or potential outcomes. {groups.STANDARD_INPUT}", "PILOT", default=None
    )
    effect: float | str | None = option(
        "The effect to detect: in the outcome's unit, or as 5% of the control's mean.",
        "X",
        default=None,
        panel=QUESTION,
        parse=read_effect,
    )
    power: float | None = option("The chance of detecting it; 0.8.", "P", default=None, panel=QUESTION)
    units: int | None = option("Units in all arms together.", default=None, panel=QUESTION, low=4, high=MAX_UNITS)
    clusters: int | None = option("In place of --units: clusters.", default=None, panel=QUESTION, low=4, high=MAX_UNITS)
    budget: float | None = option("In place of --units: the total to spend.", default=None, panel=QUESTION)
    minimize: bool = option("Find the smallest fall, not the smallest rise.", default=False, panel=QUESTION)
    sd: Sequence[float] = option("Each arm's standard deviation, control first.", "A,B", default=(), panel=SPREAD)  # type: ignore[assignment]
    rate: Sequence[float] = option("Each arm's rate of 1s, or the control's.", "A,B", default=(), panel=SPREAD)
    control_mean: float | None = option("The control's mean, for an effect in percent.", default=None, panel=SPREAD)
    r2: float | None = option("The share of variance that covariates explain.", "SHARE", default=None, panel=SPREAD)
    icc: float | None = option("The correlation within clusters.", "SHARE", default=None, panel=SPREAD, low=0, high=1)
    arms: int | None = option("Arms, the control included.", default=None, panel=FIELD, low=2, high=MAX_ARMS)
    cluster_size: float | None = option(
        "Units in a cluster, on average.", "N", default=None, panel=FIELD, low=1, high=1e9
    )
    cluster_cv: float | None = option(
        "The cluster sizes' sd over their mean.", default=None, panel=FIELD, low=0, high=10
    )
    take_up: float = option("The share that the offer gets to take the treatment.", "SHARE", default=1.0, panel=FIELD)
    attrition: float = option("The share of units that will have no outcome.", "SHARE", default=0.0, panel=FIELD)
    cost: Sequence[float] = option("The cost of a unit in each arm, control first.", "A,B", default=(), panel=FIELD)
    alpha: float = option("The level of the two-sided test.", "P", default=0.05, low=1e-12, high=0.5)
    adjust: Literal["max-t", "none"] = option("Whether to allow for testing several arms.", default="max-t")
    treatment: str | None = column("The arm to plan for, if the pilot has several.", "LABEL", default=None)

    def settle(self) -> None:
        super().settle()
        if (self.data is not None) + bool(self.sd) + bool(self.rate) != 1:
            raise NeymanError("Give one source for the outcomes' spread: a pilot file, --sd A,B or --rate A,B.")
        self._check_ranges()
        sizes = self.given("units", "clusters", "budget")
        if len(sizes) > 1:
            raise NeymanError(f"Give only one of {' and '.join(sizes)}: each sets the trial's size.")
        if self.budget is not None and not self.cost:
            raise NeymanError("--budget stands in place of --units, and needs --cost A,B.")
        if sizes and self.effect and self.power is not None:
            raise NeymanError("Give two of --effect, --power and --units (or --budget), and the plan finds the third.")
        if self.effect or not sizes:
            self.refuse("minimize", because="the effect's sign gives its direction")
        if self.data is None:
            columns = (groups.LogColumns.declared | groups.SummaryColumns.declared).keys() - {"sd"}
            self.refuse(*sorted(columns), *PILOT_OPTIONS, because="there is no pilot file")
        if self.rate or not isinstance(self.effect, str):
            self.refuse("control_mean", because="it only turns an effect in percent into the unit of --sd or a pilot")
        if self.r2 is not None and self.given("covariates", "balance"):
            raise NeymanError("Give --r2 or the covariates themselves, not both.")

    def _check_ranges(self) -> None:
        if len(self.rate) > 2:
            raise NeymanError(f"--rate takes one number or two, the control's first, not {len(self.rate)}.")
        for flag, values in {"--sd": self.sd, "--rate": self.rate, "--cost": self.cost}.items():
            for value in values:
                check_range(flag, value, 0, strict=True)
                check_range(flag, value, 1 / MAX_MAGNITUDE, 1 if flag == "--rate" else MAX_MAGNITUDE, strict=True)
        if self.power is not None:
            check_range("--power", self.power, self.alpha, 1, strict=True)
        for flag, share in {"--r2": self.r2 or 0.0, "--attrition": self.attrition}.items():
            check_range(f"{flag} is a fraction, and", share, 0, 0.9999)
        check_range("--take-up is a fraction, and", self.take_up, 0.0001, 1)
