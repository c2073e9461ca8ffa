"""`report`: saved results, checked and put side by side."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn, cast

from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.options.report import ReportOptions
from neyman_cli.reporting import rendering as reporting
from neyman_cli.reporting.rendering import render as render
from neyman_cli.reporting.views.report import parts_of
from neyman_cli.results.loose import loose
from neyman_cli.results.result import SCHEMA, Result
from neyman_cli.results.saved import from_dict

MAX_RESULTS = 24
MAX_RESULT_BYTES = 2**28


@command(ReportOptions)
def report(options: ReportOptions) -> Result:
    """Gather results, or their JSON files, and write them to `output` in the format of its suffix.

    Example:
        neyman.report("plain.json", "adjusted.json", output="effects.tex")
    """
    check_range("The number of results", len(options.results), 1, MAX_RESULTS)
    named: list[tuple[str, Result]] = []
    for result in cast(Sequence[Result | str], options.results):
        loaded = result if isinstance(result, Result) else read_result(result)
        name = loaded.command if isinstance(result, Result) or str(result) == "-" else Path(result).stem
        named += parts_of(loaded).items() if loaded.command == "report" else [(name, loaded)]
    return _gather(named)


def read_result(file: str | os.PathLike[str]) -> Result:
    """A result that was saved as JSON. `-` is standard input."""
    piped = str(file) == "-"
    name = "standard input" if piped else str(file)
    try:
        with open(sys.stdin.fileno() if piped else file, "rb", closefd=not piped) as stream:
            content = stream.read(MAX_RESULT_BYTES + 1)
    except OSError as error:
        raise NeymanError(f"Cannot read {name}: {error.strerror}.") from None
    if len(content) > MAX_RESULT_BYTES:
        raise NeymanError(f"{name} is larger than the limit of {MAX_RESULT_BYTES >> 20} MiB for a result.")
    try:
        stored = json.loads(content, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise NeymanError(
            f"{name} is not valid JSON ({error}). A report takes results that were saved with -o FILE.json."
        ) from None
    schema = stored.get("schema") if isinstance(stored, dict) and "command" in stored else None
    if isinstance(schema, int) and schema > SCHEMA:
        raise NeymanError(f"{name} has schema {schema}, newer than the {SCHEMA} of this release. Upgrade neyman.")
    if schema != SCHEMA:
        raise NeymanError(f"{name} is not a result of neyman. Save one with -o FILE.json.")
    with _as_damage(name):
        result = from_dict(stored)
        reporting.render(result, "markdown")  # which reads all that any report reads
        reporting.render(result, "csv")
    return result


def _gather(named: list[tuple[str, Result]]) -> Result:
    names = [name for name, _ in named]
    if len(set(names)) < len(names):
        names = [f"({number}) {name}" for number, name in enumerate(names, start=1)]
    parts = [result for _, result in named]
    rows = [{"result": name} | row for name, part in zip(names, parts, strict=True) for row in part.rows]
    sections = {"rows": rows if len(parts) > 1 else parts[0].rows, "results": [part.to_dict() for part in parts]}
    return loose("report", {"names": names}, sections)


def _refuse_constant(constant: str) -> NoReturn:
    raise ValueError(f"it holds {constant}")


@contextmanager
def _as_damage(name: str) -> Iterator[None]:
    """A view fails in one of these ways on a part that is missing or of the wrong kind."""
    try:
        yield
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        StopIteration,
        RecursionError,
    ) as error:
        if isinstance(error, NeymanError) or not name:
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "a part is not as neyman writes it"
        raise NeymanError(f"{name} is damaged: {cause}. Run the command that made it again.") from None
