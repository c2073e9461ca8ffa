"""Results as people and programs read them. Each writer is loaded only when its format is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from neyman_cli.core.errors import NeymanError, check_choice, listing
from neyman_cli.core.files import Destination, atomic_output
from neyman_cli.reporting.document import Document
from neyman_cli.reporting.views.registry import COMMANDS_WITH_PLOTS, describe, journal_of
from neyman_cli.results.result import Result
from neyman_cli.results.saved import damaged

TEXT_SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html", ".txt": "table"}
IMAGE_SUFFIXES = (".png", ".svg", ".pdf")


def render(result: Result, form: str = "table", colour: bool = False) -> str:
    """The result as text: "table", "json", "csv", "markdown", "latex" or "html".

    Example:
        neyman.render(neyman.analyze("log.csv"), "markdown")
    """
    check_choice("format", form, TEXT_SUFFIXES.values())
    with _blaming_the_file(result):
        return _text(result, form, colour)


def _text(result: Result, form: str, colour: bool) -> str:
    if form == "json":
        return result.to_json() + "\n"
    table = journal_of(result)
    if form == "table":
        from neyman_cli.reporting.terminal import as_terminal_text

        return as_terminal_text(Document(table.title, [], [table]) if table else describe(result), colour)
    writer = import_module(f"neyman_cli.reporting.{'spreadsheet' if form == 'csv' else form}")
    if table:
        return writer.write_alone(table)
    if form == "csv":
        return writer.as_csv(result.columns())
    from neyman_cli.reporting.assembly import whole_document

    return writer.write(whole_document(result))


def check_suffix(destination: Destination, command: str) -> None:
    suffix = Path(destination).suffix.lower()
    suffixes = [*TEXT_SUFFIXES, ".xlsx", *(IMAGE_SUFFIXES if command in COMMANDS_WITH_PLOTS else ())]
    if suffix not in suffixes:
        cause = f"{command} has no plot for" if suffix in IMAGE_SUFFIXES else "Cannot tell the format of"
        raise NeymanError(f"{cause} {destination}. End its name in one of: {listing(suffixes)}.")


def save(result: Result, destination: Destination) -> None:
    check_suffix(destination, result.command)
    suffix = Path(destination).suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        from neyman_cli.reporting.assembly import main_charts
        from neyman_cli.reporting.drawing import draw

        with _blaming_the_file(result):
            content = draw(main_charts(result), suffix.removeprefix("."))
    elif suffix == ".xlsx":
        from neyman_cli.reporting.spreadsheet import as_workbook

        with _blaming_the_file(result):
            content = as_workbook(result, journal_of(result))
    else:
        content = render(result, TEXT_SUFFIXES[suffix]).encode(errors="backslashreplace")
    with atomic_output(destination) as draft:
        draft.write_bytes(content)


@contextmanager
def _blaming_the_file(result: Result) -> Iterator[None]:
    """An edited file can hold figures of the right types that contradict each other."""
    try:
        yield
    except (LookupError, TypeError, ValueError, ArithmeticError, StopIteration, AssertionError) as error:
        if isinstance(error, NeymanError) or not result.read_from:
            raise
        raise damaged(result.read_from, "its figures do not fit each other") from None
