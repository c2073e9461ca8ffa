from pathlib import Path
from typing import Annotated, Any

import typer

from neyman_cli.cli.options import (
    Arm,
    Batch,
    Control,
    Minimize,
    Outcome,
    PDrawn,
    PTreat,
    Seed,
    column_option,
    file_argument,
    file_option,
    panel_option,
    split_list,
)
from neyman_cli.core.sources import DataFile
from neyman_cli.results.result import Result

EFFECT, BEST_ARM = "To estimate an effect", "To find the best arm"


def simulate(
    data: Annotated[DataFile | None, file_argument("DATA", "A log, potential outcomes or an arm summary.")] = None,
    goal: Annotated[
        str | None, typer.Option(metavar="NAME", help="effect or best-arm. By default, effect for two arms.")
    ] = None,
    design: Annotated[
        list[str] | None, panel_option(EFFECT, "A design from `neyman methods`. Repeatable.", "NAME")
    ] = None,
    estimator: Annotated[list[str] | None, panel_option(EFFECT, "ht, hajek or aipw. Repeatable.", "NAME")] = None,
    units: Annotated[
        str | None, panel_option(EFFECT, "Use the first N units. Several sizes give a curve.", "N,N")
    ] = None,
    swap_first: Annotated[int | None, panel_option(EFFECT, "Swap the two outcomes of the first N units.", "N")] = None,
    shuffle: Annotated[bool, panel_option(EFFECT, "Put the units in random order first.", flag="--shuffle")] = False,
    alpha: Annotated[float | None, panel_option(EFFECT, "Intervals cover with probability 1 - alpha; 0.05.")] = None,
    policy: Annotated[
        list[str] | None, panel_option(BEST_ARM, "A policy from `neyman methods`. Repeatable.", "NAME")
    ] = None,
    batches: Annotated[int | None, panel_option(BEST_ARM, "The number of batches.")] = None,
    batch_size: Annotated[int | None, panel_option(BEST_ARM, "Units in each batch.")] = None,
    batch_sizes: Annotated[str | None, panel_option(BEST_ARM, "Units in each batch, where they differ.", "N,N")] = None,
    floor: Annotated[float | None, panel_option(BEST_ARM, "The least share of any arm.")] = None,
    objective: Annotated[str | None, panel_option(BEST_ARM, "An objective from `neyman methods`.", "NAME")] = None,
    beliefs: Annotated[DataFile | None, file_option(text="The policies' prior.", panel=BEST_ARM)] = None,
    scenario: Annotated[
        str | None, panel_option(BEST_ARM, "In place of a file: gumbel, bernoulli, gaussian.", "NAME")
    ] = None,
    arms: Annotated[int | None, panel_option(BEST_ARM, "The scenario's number of arms.")] = None,
    noise_var: Annotated[float | None, panel_option(BEST_ARM, "The scenario's noise variance.")] = None,
    minimize: Minimize = False,
    reps: Annotated[int | None, typer.Option(help="Simulated runs. By default, as many as take seconds.")] = None,
    seed: Seed = 0,
    threads: Annotated[int | None, typer.Option(help="By default, one for each core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    log_out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one run's log.")] = None,
    arm: Arm = None,
    outcome: Outcome = None,
    outcomes: Annotated[str | None, column_option("Each arm's potential outcome, control first.", "A,B")] = None,
    batch: Batch = None,
    control: Control = None,
    p_treat: PTreat = None,
    p_drawn: PDrawn = None,
) -> Result:
    """Try designs on your data, and see whether adapting is worth it.

    Examples:
      neyman simulate trial.csv
      neyman simulate trial.csv --design guarded --units 500,1000,2000 -o report.html
      neyman simulate --scenario gumbel --arms 10 --batches 10 --batch-size 100
    """
    options: dict[str, Any] = locals() | {
        "units": split_list(units, "--units", int),
        "batch_sizes": split_list(batch_sizes, "--batch-sizes", int),
        "outcomes": split_list(outcomes, "--outcomes", str),
    }
    from neyman_cli.commands import simulate as goals

    return goals.simulate(**options)
