from typing import Annotated, Any

from neyman_cli.cli.options import (
    Alpha,
    Arm,
    Batch,
    Control,
    Covariates,
    Minimize,
    PDrawn,
    PTreat,
    Unit,
    column_option,
    file_argument,
    panel_option,
    split_list,
)
from neyman_cli.core.sources import DataFile
from neyman_cli.results.result import Result

EARLY, SCRIPTS = "To look before the end", "For scripts"


def analyze(
    data: Annotated[DataFile, file_argument("LOG|DIR", "A log, an arm summary or a live experiment's folder.")],
    outcome: Annotated[list[str] | None, column_option("An outcome. Repeatable.")] = None,
    estimator: Annotated[
        list[str] | None,
        panel_option(
            None, "hajek, ht, dim, lin, aipw, aw-constant, aw-two-point or batched. Repeatable.", metavar="NAME"
        ),
    ] = None,
    alpha: Alpha = 0.05,
    minimize: Minimize = False,
    split: Annotated[str | None, panel_option(None, "The planned shares, the control first.", metavar="N,N")] = None,
    sequential: Annotated[
        bool, panel_option(EARLY, "Give intervals that hold however often you look.", flag="--sequential")
    ] = False,
    planned_units: Annotated[int | None, panel_option(EARLY, "The units that you plan to reach.", metavar="N")] = None,
    planned_batches: Annotated[
        int | None, panel_option(EARLY, "The batches that you plan to run.", metavar="B")
    ] = None,
    require: Annotated[
        list[str] | None,
        panel_option(SCRIPTS, "Exit 1 unless every primary row meets this, as 'ci_low>0'. Repeatable.", metavar="EXPR"),
    ] = None,
    strict: Annotated[bool, panel_option(SCRIPTS, "Exit 1 if a check fails.", flag="--strict")] = False,
    arm: Arm = None,
    control: Control = None,
    unit: Unit = None,
    batch: Batch = None,
    block: Annotated[str | None, column_option("The block or pair within which units were assigned.")] = None,
    cluster: Annotated[str | None, column_option("The group that was assigned as a whole.")] = None,
    covariates: Covariates = None,
    p_treat: PTreat = None,
    p_drawn: PDrawn = None,
) -> Result:
    """Estimate the effects, with an estimator that suits the log.

    Examples:
      neyman analyze log.csv
      neyman analyze villages.csv --block district --cluster village --covariates baseline
      neyman analyze log.csv --sequential --planned-units 5000 --require 'ci_low>0'
    """
    options: dict[str, Any] = locals() | {
        "covariates": split_list(covariates, "--covariates", str),
        "split": split_list(split, "--split", float),
    }
    from neyman_cli.commands import analyze as analyzing

    return analyzing.analyze(**options)
