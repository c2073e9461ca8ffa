"""What all commands share: the options for reading and output, notes, and exit codes."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from neyman_cli.cli.printing import Format, show, show_table
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.files import check_destination
from neyman_cli.core.progress import announce
from neyman_cli.core.sources import DataFile
from neyman_cli.reporting import rendering as reporting
from neyman_cli.results.result import Result

DESTINATIONS = ("output", "log_out")


def _option(name: str, kind: Any, default: Any, *flags: str, **details: Any) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(*flags, **details)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


FORMAT = _option("form", Format, Format.TABLE, "--format", help="How to print the result.", rich_help_panel="Output")
SAVE_AS = _option(
    "save_as",
    Path | None,
    None,
    "--output",
    "-o",
    metavar="FILE",
    help="Also save the result, as .json, .csv, .md, .tex, .html, .png, .svg or .pdf.",
    rich_help_panel="Output",
)
HINTS = [
    _option(name, str | None, None, metavar=metavar, help=text, rich_help_panel="If a file can be read two ways")
    for name, metavar, text in [
        ("encoding", "NAME", "Its text encoding, such as cp1250."),
        ("decimal", "point|comma", "Its decimal mark."),
        ("dates", "ORDER", "day-first or month-first."),
        ("sheet", "NAME", "The worksheet to read."),
    ]
]


def as_command(function: Callable[..., Result | None]) -> Callable[..., None]:
    """Add the shared options. A function that has its own `output` writes that file itself."""
    own = inspect.signature(function).parameters
    reads_files = any(_mentions(parameter.annotation, DataFile) for parameter in own.values())
    shared = [FORMAT, *([] if "output" in own else [SAVE_AS]), *(HINTS if reads_files else [])]

    def command(form: Format, save_as: Path | None = None, **options: Any) -> None:
        hints = {hint.name: options.pop(hint.name, None) for hint in HINTS}
        options = {name: replace(v, **hints) if isinstance(v, DataFile) else v for name, v in options.items()}
        with _clean_exits():
            _check_destinations(function.__name__, options, save_as)
            result = function(**options)
            if result is None:
                return
            if save_as:
                reporting.save(result, save_as)
            if getattr(result, "table", None) and not options["output"]:
                show_table(result, form)
            else:
                show(result, form)
            if result.failures:
                raise typer.Exit(1)

    command.__doc__ = function.__doc__
    command.__signature__ = inspect.Signature([*own.values(), *shared])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own.values(), *shared]}
    return command


def _mentions(annotation: Any, kind: type) -> bool:
    return annotation is kind or any(_mentions(part, kind) for part in get_args(annotation))


def _check_destinations(command: str, options: dict[str, Any], save_as: Path | None) -> None:
    given = [value for name, value in options.items() if name not in DESTINATIONS]
    flat = [item for value in given for item in (value if isinstance(value, list) else [value])]
    inputs = [item for item in flat if isinstance(item, DataFile | Path)]
    destinations = [path for path in (save_as, *map(options.get, DESTINATIONS)) if path]
    for destination in destinations:
        check_destination(destination, inputs)
    if len({Path(path).resolve() for path in destinations}) < len(destinations):
        raise NeymanError(f"Two outputs are both named {destinations[0]}. Give each its own name.")
    if save_as:
        reporting.check_suffix(save_as, command)


@contextmanager
def _clean_exits() -> Iterator[None]:
    try:
        yield
    except (NeymanError, OSError) as error:
        announce(f"Error: {error}")
        raise typer.Exit(2) from None
    except MemoryError:
        announce("Error: there is not enough memory for this job. Try fewer rows, arms or copies.")
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        announce("Stopped.")
        os._exit(130)  # a normal exit would wait for threads that are inside compiled code
