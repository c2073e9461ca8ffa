"""Results as people and programs read them. Each writer is loaded only when its format is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from neyman_cli.core.errors import NeymanError, check_choice, listing
from neyman_cli.core.files import Destination, atomic_output
from neyman_cli.reporting.views.registry import COMMANDS_WITH_PLOTS, describe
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
    if form == "csv":
        from neyman_cli.reporting.spreadsheet import as_csv

        return as_csv(result.rows)
    if form == "table":
        from neyman_cli.reporting.terminal import as_terminal_text

        return as_terminal_text(describe(result), colour)
    from neyman_cli.reporting.assembly import whole_document

    return import_module(f"neyman_cli.reporting.{form}").write(whole_document(result))


def check_suffix(destination: Destination, command: str) -> None:
    suffix = Path(destination).suffix.lower()
    suffixes = [*TEXT_SUFFIXES, *(IMAGE_SUFFIXES if command in COMMANDS_WITH_PLOTS else ())]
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
