from collections.abc import Sequence

from neyman_cli.core.options import argument, column, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups

QUESTION, SPREAD = "Give two, get the third", "In place of a pilot"


class PlanOptions(groups.LogColumns, groups.PotentialColumns, groups.Saving):
    """Find the units, the power or the smallest effect that a two-arm experiment can detect.

    Examples:
      neyman plan pilot.csv --effect 5
      neyman plan --rate 0.10,0.12
      neyman plan --sd 1,3 --units 2000 --cost 1,4
    """

    data: Data | None = argument(
        f"A log, summary or potential outcomes. {groups.STANDARD_INPUT}", "PILOT", default=None
    )
    effect: float | None = option("The effect to detect, in the outcome's unit.", default=None, panel=QUESTION)
    power: float | None = option("The chance of detecting it; 0.8.", "P", default=None, panel=QUESTION)
    units: int | None = option("Units in both arms together.", default=None, panel=QUESTION)
    budget: float | None = option("In place of --units: the total to spend.", default=None, panel=QUESTION)
    sd: Sequence[float] = option("Each arm's standard deviation, control first.", "A,B", default=(), panel=SPREAD)
    rate: Sequence[float] = option("Each arm's rate of 1s, or the control's.", "A,B", default=(), panel=SPREAD)
    cost: Sequence[float] = option("The cost of a control and of a treated unit.", "A,B", default=())
    alpha: float = option("The level of the two-sided test.", "P", default=0.05)
    treatment: str | None = column("The arm to plan for, if the pilot has several.", "LABEL", default=None)
    cluster: str | None = column("Whole clusters are assigned: count them as the units.", default=None)
