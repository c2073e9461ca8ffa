"""Saved JSON back into typed results."""

from importlib import import_module
from typing import Any

import msgspec

from neyman_cli.options.registry import LIVE_COMMANDS
from neyman_cli.results.loose import loose
from neyman_cli.results.result import Result


def kind_of(command: str, options: dict[str, Any]) -> str:
    """The name of the file that holds a result's type in `results`, and its view in `reporting.views`."""
    if command == "simulate":
        return str(options.get("goal")).replace("-", "_")
    return "live" if command in LIVE_COMMANDS else command


def from_dict(stored: dict[str, Any]) -> Result[Any]:
    try:
        module = import_module(f"neyman_cli.results.{kind_of(stored['command'], stored['options'])}")
    except ModuleNotFoundError:
        own = ("command", "options", "notes", "failures", "version", "schema")
        sections = {name: part for name, part in stored.items() if name not in own}
        return loose(stored["command"], stored["options"], sections, stored["notes"], stored["failures"])
    (kind,) = (each for each in vars(module).values() if getattr(each, "command", None) == stored["command"])
    return msgspec.convert(stored, kind)
