from pathlib import Path
from typing import Annotated, Any

import typer

from neyman_cli.cli.batch_options import BatchSize, BatchSizes, Floor, Objective
from neyman_cli.cli.options import (
    Arm,
    Batch,
    Minimize,
    Outcome,
    Seed,
    file_argument,
    file_option,
    output_option,
    split_list,
)
from neyman_cli.core.sources import DataFile
from neyman_cli.results.result import Result


def train(
    output: Annotated[Path, output_option("Where to save the policy, as JSON.")],
    data: Annotated[DataFile | None, file_argument("DATA", "A log or summary of arms like those to come.")] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of a file: gumbel, bernoulli, gaussian.")
    ] = None,
    arms: Annotated[int | None, typer.Option(help="The scenario's number of arms.")] = None,
    noise_var: Annotated[float | None, typer.Option(help="The scenario's noise variance.")] = None,
    beliefs: Annotated[DataFile | None, file_option(text="The prior to train for.")] = None,
    batches: Annotated[int | None, typer.Option(help="The number of batches.")] = None,
    batch_size: BatchSize = None,
    batch_sizes: BatchSizes = None,
    floor: Floor = 0.0,
    objective: Objective = "simple",
    minimize: Minimize = False,
    steps: Annotated[int, typer.Option(help="Gradient steps.")] = 600,
    seed: Seed = 0,
    arm: Arm = None,
    outcome: Outcome = None,
    batch: Batch = None,
) -> Result:
    """Train a batch policy for one problem, to use as --policy pg:file=FILE.

    Examples:
      neyman train --beliefs beliefs.csv --batches 4 --batch-size 400 -o policy.json
      neyman train --scenario gaussian --arms 10 --batches 10 --batch-size 100 -o policy.json
    """
    options: dict[str, Any] = locals() | {"batch_sizes": split_list(batch_sizes, "--batch-sizes", int)}
    from neyman_cli.commands import train as best_arm

    return best_arm.train(**options)
