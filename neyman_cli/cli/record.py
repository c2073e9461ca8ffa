from typing import Annotated

import typer

from neyman_cli.cli.options import Folder, Outcome, Unit, file_option
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.sources import DataFile
from neyman_cli.results.result import Result

CONTEXT_SETTINGS = {"ignore_unknown_options": True}  # so that -2.5 is an outcome


def record(
    folder: Folder,
    unit_id: Annotated[str | None, typer.Argument(metavar="UNIT", help="An assigned id.", show_default=False)] = None,
    value: Annotated[
        str | None,
        typer.Argument(metavar="OUTCOME", help="A number, yes or no; NA if it will never come.", show_default=False),
    ] = None,
    table: Annotated[
        DataFile | None,
        file_option("--from", text="Ids and outcomes, taken whole or not at all; `-` is standard input."),
    ] = None,
    unit: Unit = None,
    outcome: Outcome = None,
    correct: Annotated[bool, typer.Option("--correct", help="Replace an outcome. The file keeps both.")] = False,
    rest_missing: Annotated[
        bool, typer.Option("--rest-missing", help="Say that the outcomes still pending will never come.")
    ] = False,
) -> Result:
    """Record outcomes, in any order and as late as they come.

    Examples:
      neyman record trial user-17 -2.5
      neyman record trial --from survey.csv --unit household --outcome income
      neyman record trial user-17 2.5 --correct
    """
    from neyman_cli.commands import record as recording

    if unit_id is not None:
        if unit_id.startswith("--") and value is None:
            raise NeymanError(f"No such option: {unit_id}. See `neyman record --help`.")
        if table or unit or outcome:
            raise NeymanError("Give either a unit and its outcome, or a file with --from and the names of its columns.")
        unit, outcome = unit_id, value
    return recording.record(folder, unit, outcome, from_=table, correct=correct, rest_missing=rest_missing)
