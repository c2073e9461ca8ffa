from collections.abc import Sequence

from neyman_cli.core.options import argument, column, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups

EARLY, SCRIPTS = "To look before the end", "For scripts"


class AnalysisOptions(groups.Splitting, groups.Level, groups.Direction):
    """What is asked of an analysis, apart from which columns to read."""

    estimator: Sequence[str] = option("An estimator from `neyman methods`. Repeatable.", "NAME", default=())
    sequential: bool = option("Give intervals that hold however often you look.", default=False, panel=EARLY)
    planned_units: int | None = option(
        "The units that you plan to reach.", default=None, low=1, high=10**15, panel=EARLY
    )
    planned_batches: int | None = option(
        "The batches that you plan to run.", default=None, low=1, high=10**15, panel=EARLY
    )
    require: Sequence[str] = option(
        "Exit 1 unless every primary row meets this, as 'ci_low>0'. Repeatable.", "EXPR", default=(), panel=SCRIPTS
    )
    strict: bool = option("Exit 1 if a check fails.", default=False, panel=SCRIPTS)


class AnalyzeOptions(groups.LogColumns, groups.UnitColumn, groups.Adjusting, AnalysisOptions, groups.Saving):
    """Estimate the effects, with an estimator that suits the log.

    Examples:
      neyman analyze log.csv
      neyman analyze villages.csv --block district --cluster village --covariates baseline
      neyman analyze log.csv --sequential --planned-units 5000 --require 'ci_low>0'
    """

    data: Data = argument(f"A log, an arm summary or a live experiment's folder. {groups.STANDARD_INPUT}", "LOG|DIR")
    outcome: Sequence[str] = column("An outcome. Repeatable.", default=())  # type: ignore[assignment]
    block: str | None = column("The block or pair within which units were assigned.", default=None)
    cluster: str | None = column("The group that was assigned as a whole.", default=None)
