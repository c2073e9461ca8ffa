from pathlib import Path
from typing import Annotated, Any

import typer

from neyman_cli.cli.options import Minimize, file_option, split_list
from neyman_cli.results import Result
from neyman_cli.sources import DataFile

RULE_PANEL = "How units are split"


def _size(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="The planned size")


def _rule(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=RULE_PANEL)


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to make.", show_default=False)],
    arms: Annotated[str, typer.Option(metavar="A,B", help="The arms' labels.", show_default=False)],
    units: Annotated[int | None, _size("N", "Units, which arrive one by one.")] = None,
    batch_sizes: Annotated[str | None, _size("N,N", "Units in each batch.")] = None,
    batches: Annotated[int | None, _size("B", "Batches, each of --batch-size units.")] = None,
    batch_size: Annotated[int | None, _size("N", "Units in each of --batches.")] = None,
    design: Annotated[str | None, _rule("NAME", "A two-arm design. Without batches the default is guarded.")] = None,
    policy: Annotated[str | None, _rule("NAME", "A batch policy. With batches the default is rho-plus.")] = None,
    split: Annotated[str | None, _rule("X,X", "Fixed shares, in the order of --arms.")] = None,
    floor: Annotated[float | None, _rule("SHARE", "A policy's least share for an arm; usually 0.1 / arms.")] = None,
    objective: Annotated[str | None, _rule("NAME", "What the policy seeks: simple, top-k or mixed.")] = None,
    beliefs: Annotated[DataFile | None, file_option(text="A prior for the policy.", panel=RULE_PANEL)] = None,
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
    from neyman_cli.live import creating

    return creating.init(**options)
