"""The options of `analyze`."""

from collections.abc import Sequence
from typing import Literal

from neyman_cli.core.options import argument, column, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups

QUESTIONS, METHOD, EARLY, SCRIPTS = "What to estimate", "Method", "To look before the end", "For scripts"
MAX_PLANNED = 10**15
MAX_PERMUTATIONS = 10**7

Adjust = Literal["max-t", "holm", "bonferroni", "fdr", "none"]


class AnalysisOptions(groups.Splitting, groups.Level, groups.Direction, groups.Seeded):
    """What is asked of a table once it has been read."""

    outcome: Sequence[str] = column(
        "An outcome. Repeatable. Keys follow a colon, as in orders:per=sessions,name=rate. They are per, quantile, "
        "cap, baseline, baseline_per, better and name.",
        default=(),
        panel=QUESTIONS,
    )
    index: Sequence[str] = column(
        "The mean of outcomes, each standardised on the control. Repeatable.", "NAME=A+B", default=(), panel=QUESTIONS
    )
    compare: Sequence[str] = column("Also give arm B minus arm A. Repeatable.", "A,B", default=(), panel=QUESTIONS)
    target: Literal["population", "trial"] = option(
        "Whose average effect the interval is for: units like these, or these very units.",
        default="population",
        panel=QUESTIONS,
    )
    estimator: Sequence[str] = option(
        "An estimator from `neyman methods`, such as ols. Repeatable.", "NAME", default=(), panel=METHOD
    )
    adjust: Adjust | None = option(
        "How to allow for several comparisons. By default max-t, or bonferroni for repeated looks.",
        default=None,
        panel=METHOD,
    )
    permutations: int | None = option(
        "Add a randomization test with this many draws.", "N", default=None, low=19, high=MAX_PERMUTATIONS, panel=METHOD
    )
    sequential: bool = option("Give intervals that hold however often you look.", default=False, panel=EARLY)
    planned_units: int | None = option(
        "The units that you plan to assign, or the clusters.", default=None, low=1, high=MAX_PLANNED, panel=EARLY
    )
    planned_batches: int | None = option(
        "The batches that you plan to run.", default=None, low=1, high=MAX_PLANNED, panel=EARLY
    )
    require: Sequence[str] = option(
        "Exit 1 unless no check fails and every arm meets this, as 'ci_low>0' or 'latency.lift_high<2%'. Repeatable.",
        "EXPR",
        default=(),
        panel=SCRIPTS,
    )
    strict: bool = option("Exit 1 if a check fails.", default=False, panel=SCRIPTS)

    def settle(self) -> None:
        super().settle()
        self.estimator, self.require = tuple(dict.fromkeys(self.estimator)), tuple(dict.fromkeys(self.require))
        if not self.permutations:
            self.refuse("seed", because="only --permutations draws at random")


class AnalyzeOptions(
    AnalysisOptions,
    groups.LogColumns,
    groups.UnitColumn,
    groups.Adjusting,
    groups.Grouping,
    groups.Balancing,
    groups.SummaryColumns,
    groups.Layout,
    groups.Saving,
):
    """Estimate the effects, with an estimator that suits the log.

    Examples:
      neyman analyze log.csv
      neyman analyze villages.csv --block district --cluster village --covariates baseline
      neyman analyze shop.csv --outcome orders:per=sessions --outcome latency:quantile=0.95,better=lower
      neyman analyze log.csv --sequential --planned-units 5000 --require 'ci_low>0'
      neyman analyze endline.csv --spec plan.toml --layout journal -o table.tex
    """

    data: Data = argument(f"A log, an arm summary or a live experiment's folder. {groups.STANDARD_INPUT}", "LOG|DIR")
    outcome: Sequence[str] = AnalysisOptions.outcome  # type: ignore[assignment]
    arm: Sequence[str] = column(  # type: ignore[assignment]
        "The arm that each unit got. Repeat it where each treatment has a column.", default=()
    )
    received: str | None = column(
        "Who took the treatment, as 0 or 1. Adds the effect on those whom the offer moved.",
        default=None,
        panel=QUESTIONS,
    )
    by: Sequence[str] = column("Subgroups, with a test of their difference.", "A,B", default=(), panel=QUESTIONS)
    weights: str | None = column("Sampling weights.", default=None)
    rollup: Literal["sum", "mean", "max"] | None = option(
        "Turn event rows into one row for each --unit.", default=None, panel="Columns"
    )
