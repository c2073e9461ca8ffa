from typing import Annotated

import typer

from neyman_cli.cli.options import Folder, column_option, file_option
from neyman_cli.core.sources import DataFile
from neyman_cli.results.result import Result


def assign(
    folder: Folder,
    units: Annotated[list[str] | None, typer.Argument(metavar="UNIT...", help="Ids.", show_default=False)] = None,
    roster: Annotated[DataFile | None, file_option("--from", text="A roster of ids; `-` is standard input.")] = None,
    unit: Annotated[str | None, column_option("The roster's id column.")] = None,
    beyond_plan: Annotated[bool, typer.Option("--beyond-plan", help="Allow more units than were planned.")] = False,
    without_outcomes: Annotated[
        bool, typer.Option("--without-outcomes", help="Open a batch though the one before has no outcome yet.")
    ] = False,
) -> Result:
    """Give units their arms. A known unit gets the arm that it had.

    One id prints just its arm. Otherwise each line has an id, a tab and the arm.

    Examples:
      arm=$(neyman assign trial user-17)
      neyman assign trial --from roster.csv -o field_list.csv
    """
    from neyman_cli.commands import assign as assigning

    return assigning.assign(
        folder, *units or (), from_=roster, unit=unit, beyond_plan=beyond_plan, without_outcomes=without_outcomes
    )
