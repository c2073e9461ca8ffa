"""Design, run and analyse adaptive experiments. The command line calls the functions exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.sources import DataFile
from neyman_cli.core.version import __version__
from neyman_cli.results.result import Result

if TYPE_CHECKING:
    from neyman_cli.commands.allocate import allocate
    from neyman_cli.commands.analyze import analyze
    from neyman_cli.commands.assign import assign
    from neyman_cli.commands.audit import audit
    from neyman_cli.commands.balance import balance
    from neyman_cli.commands.export import export
    from neyman_cli.commands.impute import impute
    from neyman_cli.commands.init import init
    from neyman_cli.commands.methods import methods
    from neyman_cli.commands.plan import plan
    from neyman_cli.commands.randomize import randomize
    from neyman_cli.commands.record import record
    from neyman_cli.commands.report import report
    from neyman_cli.commands.simulate import simulate
    from neyman_cli.commands.status import status
    from neyman_cli.commands.train import train
    from neyman_cli.reporting.rendering import render
    from neyman_cli.results.saved import read_result

__all__ = [
    "DataFile",
    "NeymanError",
    "Result",
    "__version__",
    "allocate",
    "analyze",
    "assign",
    "audit",
    "balance",
    "export",
    "impute",
    "init",
    "methods",
    "plan",
    "randomize",
    "read_result",
    "record",
    "render",
    "report",
    "simulate",
    "status",
    "train",
]


def __getattr__(name: str) -> Any:
    """Commands load on first use, so that `neyman --help` and `neyman assign` import no numerical library."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = {"read_result": "results.saved", "render": "reporting.rendering"}.get(name, f"commands.{name}")
    return getattr(import_module(f"{__name__}.{home}"), name)


def __dir__() -> list[str]:
    return __all__
