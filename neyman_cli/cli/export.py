import sys
from pathlib import Path
from typing import Annotated

import typer

from neyman_cli.cli.command import quiet_pipe
from neyman_cli.progress import announce
from neyman_cli.results import Result


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The experiment.", show_default=False)],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The log: .csv, .csv.gz or .parquet. Else it is printed."),
    ] = None,
) -> Result | None:
    """Write a live experiment as one log, with every arm's probability and without the seed.

    Examples:
      neyman export trial -o log.csv
    """
    from neyman_cli.live import exporting
    from neyman_cli.tables.writing import write_csv

    result = exporting.export(folder, output)
    if output:
        return result
    for note in result.notes:
        announce(f"Note: {note}")
    with quiet_pipe():
        write_csv(sys.stdout.buffer, result.table)
    return None
