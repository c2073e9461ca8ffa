"""One view for each kind of result: it turns the figures of the JSON into a Document."""

from importlib import import_module

from neyman_cli.reporting.document import Document
from neyman_cli.results import Result

LIVE_COMMANDS = ("init", "assign", "record", "status", "audit", "export")


def kind_of(result: Result) -> str:
    """The name of the result's view."""
    if result.command == "simulate":
        return result.options["goal"].replace("-", "_")
    return "live" if result.command in LIVE_COMMANDS else result.command


def describe(result: Result) -> Document:
    return import_module(f"{__name__}.{kind_of(result)}").describe(result)
