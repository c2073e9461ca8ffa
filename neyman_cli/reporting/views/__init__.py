"""One view for each kind of result: it turns the figures of the JSON into words and tables.

describe(result) -> Document
headline(result) -> {label: Figure}     optional: its column beside other results, in a table like HEADLINE
"""

from importlib import import_module
from types import ModuleType

from neyman_cli.reporting.document import Document
from neyman_cli.results import Result

GOALS = {"effect": "effect", "best-arm": "best_arm"}
KINDS = {
    **{name: name for name in ("allocate", "analyze", "impute", "methods", "plan", "report", "train")},
    **dict.fromkeys(("init", "assign", "record", "status", "audit", "export"), "live"),
}


def kind_of(result: Result) -> str:
    return GOALS[result.options["goal"]] if result.command == "simulate" else KINDS[result.command]


def view_of(result: Result) -> ModuleType:
    return import_module(f"{__name__}.{kind_of(result)}")


def describe(result: Result) -> Document:
    return view_of(result).describe(result)
