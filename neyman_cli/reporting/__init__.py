"""Results as people and programs read them."""

from pathlib import Path

from neyman_cli.errors import NeymanError, listing
from neyman_cli.files import Destination, atomic_output
from neyman_cli.reporting.views import describe
from neyman_cli.results import Result

SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".txt": "table"}


def render(result: Result, form: str, colour: bool = False) -> str:
    """The result as text in one of the formats of `--format`."""
    if form == "json":
        return result.to_json() + "\n"
    if form == "csv":
        from neyman_cli.reporting.spreadsheet import as_csv

        return as_csv(result.rows)
    if form == "markdown":
        from neyman_cli.reporting.markdown import as_markdown

        return as_markdown(describe(result))
    from neyman_cli.reporting.terminal import as_terminal_text

    return as_terminal_text(describe(result), colour)


def check_suffix(destination: Destination) -> None:
    if Path(destination).suffix.lower() not in SUFFIXES:
        raise NeymanError(f"Cannot tell the format of {destination}. End its name in one of: {listing(SUFFIXES)}.")


def save(result: Result, destination: Destination) -> None:
    check_suffix(destination)
    with atomic_output(destination) as draft:
        draft.write_text(render(result, SUFFIXES[draft.suffix.lower()]), encoding="utf-8", newline="")
