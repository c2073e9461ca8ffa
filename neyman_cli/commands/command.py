"""What every command does around its own work: read its options, guard its outputs, and save its result."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.files import Destination, check_destination
from neyman_cli.core.options import Options
from neyman_cli.core.sources import DataFile
from neyman_cli.options.groups import Command, Saving
from neyman_cli.results.result import Result

Given = ParamSpec("Given")
Own = TypeVar("Own", bound=Command)
Answer = TypeVar("Answer", bound=Result[Any])


def command(declare: Callable[Given, Own]) -> Callable[[Callable[[Own], Answer]], Callable[Given, Answer]]:
    """Turn a function of an options class into one that takes those options as its arguments."""
    kind = cast(type[Options], declare)

    def decorate(work: Callable[[Own], Answer]) -> Callable[Given, Answer]:
        @wraps(work)
        def run(*values: Given.args, **named: Given.kwargs) -> Answer:
            options = declare(*values, **named)
            _check_destinations(options)
            tables, reports = _sort_outputs(options, work.__name__) if isinstance(options, Saving) else ([], [])
            result = work(options)
            if options.spec:
                result.options.update(spec=os.fspath(options.spec), spec_sha256=options.spec_sha256)
            _save(result, tables, reports)
            return result

        returns = inspect.signature(work).return_annotation
        run.__signature__ = kind.signature().replace(return_annotation=returns)  # type: ignore[attr-defined]
        arguments = "".join(f"\n    {name}: {each.help}" for name, each in kind.declared.items())
        run.__doc__ = f"{inspect.getdoc(work)}\n\nArgs:{arguments}"
        return run

    return decorate


def variadic_command(declare: type[Own]) -> Callable[[Callable[[Own], Answer]], Callable[..., Answer]]:
    """For a command that takes any number of arguments, which a type checker cannot read off its class."""
    return command(declare)


def _check_destinations(options: Command) -> None:
    inputs: list[Any] = []
    destinations: list[Any] = []
    for name, each in options.declared.items():
        values = getattr(options, name) if each.many else [getattr(options, name)]
        if each.writes or each.kind in (DataFile, object) or name == "spec":
            paths = [value for value in values if isinstance(value, str | os.PathLike | DataFile)]
            (destinations if each.writes else inputs).extend(paths)
    for destination in destinations:
        check_destination(destination, inputs)
    if len({Path(path).resolve() for path in destinations}) < len(destinations):
        raise NeymanError("Two outputs have the same name. Give each its own.")


def _sort_outputs(options: Saving, name: str) -> tuple[list[Destination], list[Destination]]:
    """Those that get the table of units, and those that get a report of the result."""
    outputs, tables = list(cast(tuple[Destination], options.output)), []
    if outputs and options.has_table:
        from neyman_cli.tables.writing import TABLE_SUFFIXES, check_table_suffix

        tables = [path for path in outputs if str(path).lower().endswith(TABLE_SUFFIXES)]
        if options.makes_table and not tables:
            check_table_suffix(outputs[0])
    reports = [path for path in outputs if path not in tables]
    for path in reports:
        from neyman_cli.reporting.rendering import check_suffix

        check_suffix(path, name)
    return tables, reports


def _save(result: Any, tables: list[Destination], reports: list[Destination]) -> None:
    result.saved = bool(tables or reports)
    for path in tables:
        from neyman_cli.tables.writing import write_table

        write_table(path, result.table)
    for path in reports:
        from neyman_cli.reporting.rendering import save

        save(result, path)
