"""The list of commands."""

from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from neyman_cli.cli.command import as_command
from neyman_cli.core.version import __version__

COMMANDS = {
    **dict.fromkeys(("plan", "impute", "simulate", "train", "methods"), "Design an experiment"),
    **dict.fromkeys(("allocate", "init", "assign", "record", "status", "audit", "export"), "Run it"),
    **dict.fromkeys(("analyze", "report"), "Analyse it"),
}


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # its tracebacks can show local variables, such as a secret seed
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(neyman)
    for name in names:
        module = import_module(f"neyman_cli.cli.{name}")
        app.command(name, rich_help_panel=COMMANDS[name], context_settings=getattr(module, "CONTEXT_SETTINGS", None))(
            as_command(getattr(module, name))
        )
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"neyman {__version__}")
        raise typer.Exit


def neyman(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Design, run and analyse experiments from CSV files.

    Examples:
      neyman simulate trial.csv
      neyman analyze log.csv
    """
