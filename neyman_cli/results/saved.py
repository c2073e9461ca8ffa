"""Saved JSON back into typed results, whose types check it."""

import json
import os
import sys
from importlib import import_module
from typing import Any, NoReturn

import msgspec

from neyman_cli.core.errors import NeymanError
from neyman_cli.options.registry import COMMANDS, LIVE_COMMANDS
from neyman_cli.results.result import SCHEMA, Result, TableResult

MAX_RESULT_BYTES = 2**28


def kind_of(command: str, options: dict[str, Any]) -> str:
    """The name of the file that holds a result's type in `results`, and its view in `reporting.views`."""
    if command == "simulate":
        return "best_arm" if options.get("goal") == "best-arm" else "effect"
    return "live" if command in LIVE_COMMANDS and command != "status" else command


def read_result(file: str | os.PathLike[str]) -> Result[Any]:
    """A result that was saved as JSON. `-` is standard input.

    Example:
        neyman.read_result("result.json").to_frame()
    """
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
        stored = json.loads(content, parse_constant=_refuse_constant)  # unlike msgspec, it takes PowerShell's UTF-16
    except (ValueError, RecursionError) as error:
        raise NeymanError(
            f"{name} is not valid JSON ({error}). A report takes results that were saved with -o FILE.json."
        ) from None
    schema = stored.get("schema") if isinstance(stored, dict) and "command" in stored else None
    if isinstance(schema, int) and schema > SCHEMA:
        raise NeymanError(f"{name} has schema {schema}, newer than the {SCHEMA} of this release. Upgrade neyman.")
    if schema != SCHEMA:
        raise NeymanError(f"{name} is not a result of neyman. Save one with -o FILE.json.")
    return from_dict(stored, name)


def from_dict(stored: dict[str, Any], name: str) -> Result[Any]:
    try:
        head = msgspec.convert(stored, _Head)
        if head.command not in COMMANDS:
            raise ValueError(f"there is no command '{head.command}'")
        module = import_module(f"neyman_cli.results.{kind_of(head.command, head.options)}")
        (kind,) = (each for each in vars(module).values() if getattr(each, "command", None) == head.command)
        result = msgspec.convert(stored, kind)
        result.asked, result.sections  # noqa: B018  (reading them checks the options and the text)
    except (ValueError, RecursionError) as error:
        raise damaged(name, str(error)) from None
    result.read_from = name
    if "table" in stored and isinstance(result, TableResult):  # as printed where no file was named for the table
        result.sections["table"], result.main = stored["table"], "table"  # type: ignore[misc]
    return result


def damaged(name: str, cause: str) -> NeymanError:
    return NeymanError(f"{name} is damaged: {cause}. Run the command that made it again.")


class _Head(msgspec.Struct):
    command: str
    options: dict[str, Any]


def _refuse_constant(constant: str) -> NoReturn:
    raise ValueError(f"it holds {constant}")
