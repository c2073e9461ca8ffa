from pathlib import Path
from typing import Annotated, Any

import typer

from neyman_cli.cli.options import Minimize, file_option, panel_option, split_list
from neyman_cli.core.sources import DataFile
from neyman_cli.results.result import Result

SIZE, RULE = "The planned size", "How units are split"


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to make.", show_default=False)],
    arms: Annotated[str, typer.Option(metavar="A,B", help="The arms' labels.", show_default=False)],
    units: Annotated[int | None, panel_option(SIZE, "Units, which arrive one by one.", "N")] = None,
    batch_sizes: Annotated[str | None, panel_option(SIZE, "Units in each batch.", "N,N")] = None,
    batches: Annotated[int | None, panel_option(SIZE, "Batches, each of --batch-size units.", "B")] = None,
    batch_size: Annotated[int | None, panel_option(SIZE, "Units in each of --batches.", "N")] = None,
    design: Annotated[
        str | None, panel_option(RULE, "A two-arm design. Without batches the default is guarded.", "NAME")
    ] = None,
    policy: Annotated[
        str | None, panel_option(RULE, "A batch policy. With batches the default is rho-plus.", "NAME")
    ] = None,
    split: Annotated[str | None, panel_option(RULE, "Fixed shares, in the order of --arms.", "X,X")] = None,
    floor: Annotated[
        float | None, panel_option(RULE, "A policy's least share for an arm; usually 0.1 / arms.", "SHARE")
    ] = None,
    objective: Annotated[
        str | None, panel_option(RULE, "What the policy seeks: simple, top-k or mixed.", "NAME")
    ] = None,
    beliefs: Annotated[DataFile | None, file_option(text="A prior for the policy.", panel=RULE)] = None,
    control: Annotated[str | None, typer.Option(metavar="LABEL", help="The arm to compare the others with.")] = None,
    minimize: Minimize = False,
    seed: Annotated[str | None, typer.Option(help="For a rehearsal. By default the seed is a fresh secret.")] = None,
) -> Result:
    """Start a live experiment in a folder.

    Examples:
      neyman init trial --arms control,treatment --units 2000
      neyman init trial --arms a,b,c --batch-sizes 500,500,500
      neyman init trial --arms control,low,high --units 900 --split 50,25,25
    """
    options: dict[str, Any] = locals() | {
        "arms": split_list(arms, "--arms", str),
        "batch_sizes": split_list(batch_sizes, "--batch-sizes", int),
        "split": split_list(split, "--split", float),
    }
    from neyman_cli.commands import init as creating

    return creating.init(**options)
