"""Design, run and analyse adaptive experiments. The command line calls the functions exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neyman_cli.errors import NeymanError
from neyman_cli.results import Result
from neyman_cli.sources import DataFile
from neyman_cli.version import __version__

if TYPE_CHECKING:
    from neyman_cli.allocation import allocate
    from neyman_cli.analyzing import analyze
    from neyman_cli.catalogue import methods
    from neyman_cli.imputation import impute
    from neyman_cli.live.assigning import assign
    from neyman_cli.live.auditing import audit
    from neyman_cli.live.creating import init
    from neyman_cli.live.exporting import export
    from neyman_cli.live.overview import status
    from neyman_cli.live.recording import record
    from neyman_cli.planning import plan
    from neyman_cli.reporting import render
    from neyman_cli.reporting.reports import read_result, report
    from neyman_cli.simulation.best_arm import train
    from neyman_cli.simulation.goals import simulate

__all__ = [
    "DataFile",
    "NeymanError",
    "Result",
    "__version__",
    "allocate",
    "analyze",
    "assign",
    "audit",
    "export",
    "impute",
    "init",
    "methods",
    "plan",
    "read_result",
    "record",
    "render",
    "report",
    "simulate",
    "status",
    "train",
]

# Loaded on first use, so that `neyman --help` and `neyman assign` import no numerical library.
_HOMES = {
    "allocate": "allocation",
    "analyze": "analyzing",
    "assign": "live.assigning",
    "audit": "live.auditing",
    "export": "live.exporting",
    "impute": "imputation",
    "init": "live.creating",
    "methods": "catalogue",
    "plan": "planning",
    "read_result": "reporting.reports",
    "record": "live.recording",
    "render": "reporting",
    "report": "reporting.reports",
    "simulate": "simulation.goals",
    "status": "live.overview",
    "train": "simulation.best_arm",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
