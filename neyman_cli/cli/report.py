from pathlib import Path
from typing import Annotated

import typer

from neyman_cli.cli.options import output_option
from neyman_cli.core.progress import announce
from neyman_cli.results.result import Result


def report(
    results: Annotated[
        list[Path],
        typer.Argument(metavar="RESULT.json...", help="Saved results. `-` is standard input.", show_default=False),
    ],
    output: Annotated[
        Path | None, output_option("The report: .html, .md, .tex or .csv; or its main plot: .png, .svg or .pdf.")
    ] = None,
) -> Result | None:
    """Write saved results as a page, a table or a plot. Several go side by side.

    Examples:
      neyman report result.json -o report.html
      neyman report plain.json adjusted.json -o effects.tex
    """
    from neyman_cli.commands import report as reports

    gathered = reports.report(*results, output=output)
    if output is None:
        return gathered
    announce(f"Wrote {output}.")
    return None
