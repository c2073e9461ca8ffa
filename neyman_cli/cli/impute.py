from typing import Annotated, Any

import typer

from neyman_cli.cli.options import (
    Arm,
    Batch,
    Control,
    Covariates,
    Outcome,
    PDrawn,
    PTreat,
    Seed,
    TableOutput,
    Unit,
    file_argument,
    split_list,
)
from neyman_cli.core.sources import DataFile
from neyman_cli.results.result import Result


def impute(
    data: Annotated[DataFile, file_argument("LOG", "A finished trial, one row per unit.")],
    output: TableOutput = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="quantile (the default), constant, resample or regression.")
    ] = None,
    effect: Annotated[
        str | None, typer.Option(metavar="X", help="A constant effect, or one for each arm but the control.")
    ] = None,
    noise: Annotated[float, typer.Option(metavar="SD", help="Normal noise to add to a constant effect.")] = 0.0,
    copies: Annotated[int | None, typer.Option(help="Repeat the trial this often, with fresh draws.")] = None,
    units: Annotated[int | None, typer.Option(help="Repeat or sample the trial to this many units.")] = None,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Put the units in random order.")] = False,
    normalize: Annotated[bool, typer.Option("--normalize", help="Scale all arms together to 0 to 1.")] = False,
    swap_first: Annotated[int, typer.Option(metavar="N", help="Swap the two outcomes of the first N units.")] = 0,
    seed: Seed = 0,
    arm: Arm = None,
    outcome: Outcome = None,
    unit: Unit = None,
    batch: Batch = None,
    control: Control = None,
    covariates: Covariates = None,
    p_treat: PTreat = None,
    p_drawn: PDrawn = None,
) -> Result:
    """Fill in the outcomes that a trial did not see, for simulations.

    Examples:
      neyman impute trial.csv -o outcomes.csv
      neyman impute trial.csv --effect 5 --noise 2 --copies 6 --shuffle -o outcomes.csv
    """
    options: dict[str, Any] = locals() | {
        "effect": split_list(effect, "--effect", float),
        "covariates": split_list(covariates, "--covariates", str),
    }
    from neyman_cli.commands import impute as imputation

    return imputation.impute(**options)
