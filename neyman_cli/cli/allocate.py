from typing import Annotated, Any

import typer

from neyman_cli.cli.batch_options import BatchSize, BatchSizes, Floor, Objective
from neyman_cli.cli.options import (
    Arm,
    Batch,
    Control,
    Minimize,
    Outcome,
    PDrawn,
    PTreat,
    file_argument,
    file_option,
    split_list,
)
from neyman_cli.core.sources import DataFile
from neyman_cli.results.result import Result


def allocate(
    data: Annotated[DataFile | None, file_argument("LOG", "The outcomes so far: a log or per-batch summaries.")] = None,
    policy: Annotated[str, typer.Option(metavar="NAME", help="A policy from `neyman methods`.")] = "rho-plus",
    batches_left: Annotated[int | None, typer.Option(help="Batches still to run, the next one included.")] = None,
    batch_size: BatchSize = None,
    batch_sizes: BatchSizes = None,
    beliefs: Annotated[DataFile | None, file_option(text="The prior; with no log, the beliefs now.")] = None,
    arms: Annotated[
        str | None, typer.Option(metavar="A,B", help="All the arms, new ones included, or their number.")
    ] = None,
    floor: Floor = 0.0,
    objective: Objective = "simple",
    minimize: Minimize = False,
    seed: Annotated[int, typer.Option(help="Breaks ties between equal arms.")] = 0,
    arm: Arm = None,
    outcome: Outcome = None,
    batch: Batch = None,
    control: Control = None,
    p_treat: PTreat = None,
    p_drawn: PDrawn = None,
) -> Result:
    """Split the next batch among the arms, to find the best one.

    Examples:
      neyman allocate batches.csv --batches-left 2 --batch-size 400
      neyman allocate --beliefs beliefs.csv --batch-sizes 500,2000 --floor 0.05
      neyman allocate --arms control,email,sms --batches-left 3 --batch-size 300
    """
    options: dict[str, Any] = locals() | {
        "batch_sizes": split_list(batch_sizes, "--batch-sizes", int),
        "arms": split_list(arms, "--arms", str),
    }
    from neyman_cli.commands import allocate as allocation

    return allocation.allocate(**options)
