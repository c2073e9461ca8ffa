from collections.abc import Sequence

from neyman_cli.core.options import argument, column, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups

EARLY, SCRIPTS = "To look before the end", "For scripts"


class AnalyzeOptions(
    groups.LogColumns,
    groups.UnitColumn,
    groups.Adjusting,
    groups.Splitting,
    groups.Level,
    groups.Direction,
    groups.Saving,
):
    """Estimate the effects, with an estimator that suits the log.

    Examples:
      neyman analyze log.csv
      neyman analyze villages.csv --block district --cluster village --covariates baseline
      neyman analyze log.csv --sequential --planned-units 5000 --require 'ci_low>0'
    """

    data: Data = argument(f"A log, an arm summary or a live experiment's folder. {groups.STANDARD_INPUT}", "LOG|DIR")
    outcome: Sequence[str] = column("An outcome. Repeatable.", default=())  # type: ignore[assignment]
    estimator: Sequence[str] = option("An estimator from `neyman methods`. Repeatable.", "NAME", default=())
    block: str | None = column("The block or pair within which units were assigned.", default=None)
    cluster: str | None = column("The group that was assigned as a whole.", default=None)
    sequential: bool = option("Give intervals that hold however often you look.", default=False, panel=EARLY)
    planned_units: int | None = option("The units that you plan to reach.", default=None, panel=EARLY)
    planned_batches: int | None = option("The batches that you plan to run.", default=None, panel=EARLY)
    require: Sequence[str] = option(
        "Exit 1 unless every primary row meets this, as 'ci_low>0'. Repeatable.", "EXPR", default=(), panel=SCRIPTS
    )
    strict: bool = option("Exit 1 if a check fails.", default=False, panel=SCRIPTS)
