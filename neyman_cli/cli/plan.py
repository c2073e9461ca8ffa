from typing import Annotated, Any

import typer

from neyman_cli.cli.options import (
    Arm,
    Batch,
    Control,
    Outcome,
    PDrawn,
    PTreat,
    column_option,
    file_argument,
    panel_option,
    split_list,
)
from neyman_cli.core.sources import DataFile
from neyman_cli.results.result import Result

QUESTION, SPREAD = "Give two, get the third", "In place of a pilot"


def plan(
    data: Annotated[DataFile | None, file_argument("PILOT", "A log, an arm summary or potential outcomes.")] = None,
    effect: Annotated[float | None, panel_option(QUESTION, "The effect to detect, in the outcome's unit.", "X")] = None,
    power: Annotated[float | None, panel_option(QUESTION, "The chance of detecting it; 0.8.", "P")] = None,
    units: Annotated[int | None, panel_option(QUESTION, "Units in both arms together.", "N")] = None,
    budget: Annotated[float | None, panel_option(QUESTION, "In place of --units: the total to spend.", "X")] = None,
    sd: Annotated[str | None, panel_option(SPREAD, "Each arm's standard deviation, control first.", "A,B")] = None,
    rate: Annotated[
        str | None, panel_option(SPREAD, "For 0/1 outcomes: each arm's rate, or the control's.", "A,B")
    ] = None,
    cost: Annotated[
        str | None, typer.Option(metavar="A,B", help="The cost of a control and of a treated unit.")
    ] = None,
    alpha: Annotated[float, typer.Option(help="The level of the two-sided test.")] = 0.05,
    arm: Arm = None,
    outcome: Outcome = None,
    outcomes: Annotated[str | None, column_option("Each arm's potential outcome, control first.", "A,B")] = None,
    batch: Batch = None,
    control: Control = None,
    treatment: Annotated[str | None, column_option("The arm to plan for, if the pilot has several.", "LABEL")] = None,
    cluster: Annotated[str | None, column_option("Whole clusters are assigned: count them as the units.")] = None,
    p_treat: PTreat = None,
    p_drawn: PDrawn = None,
) -> Result:
    """Find the units, the power or the smallest effect that a two-arm experiment can detect.

    Examples:
      neyman plan pilot.csv --effect 5
      neyman plan --rate 0.10,0.12
      neyman plan --sd 1,3 --units 2000 --cost 1,4
    """
    options: dict[str, Any] = locals() | {
        "sd": split_list(sd, "--sd", float),
        "rate": split_list(rate, "--rate", float),
        "cost": split_list(cost, "--cost", float),
        "outcomes": split_list(outcomes, "--outcomes", str),
    }
    from neyman_cli.commands import plan as planning

    return planning.plan(**options)
