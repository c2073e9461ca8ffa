"""The list of commands."""

from importlib import import_module

from neyman_cli.options.groups import Command

LIVE_COMMANDS = ("init", "assign", "record", "status", "audit", "export")
COMMANDS = {
    **dict.fromkeys(("plan", "impute", "simulate", "train", "methods"), "Design an experiment"),
    **dict.fromkeys(("randomize", "allocate", *LIVE_COMMANDS), "Run it"),
    **dict.fromkeys(("balance", "analyze", "report"), "Analyse it"),
}


def options_of(command: str) -> type[Command]:
    module = import_module(f"neyman_cli.options.{'live' if command in LIVE_COMMANDS else command}")
    return getattr(module, f"{command.capitalize()}Options")
