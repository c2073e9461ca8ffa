"""Design, run and analyse adaptive experiments. The command line calls the functions exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neyman_cli.errors import NeymanError
from neyman_cli.results import Result
from neyman_cli.sources import DataFile
from neyman_cli.version import __version__

if TYPE_CHECKING:
    from neyman_cli.allocation import allocate
    from neyman_cli.api import analyze
    from neyman_cli.imputation import impute
    from neyman_cli.live.assigning import assign
    from neyman_cli.live.auditing import audit
    from neyman_cli.live.creating import init
    from neyman_cli.live.exporting import export
    from neyman_cli.live.overview import status
    from neyman_cli.live.recording import record
    from neyman_cli.simulation.best_arm import train
    from neyman_cli.planning import plan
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
    "plan",
    "record",
    "simulate",
    "status",
    "train",
]

# Loaded on first use, so that `neyman --help` and `neyman assign` import no numerical library.
_HOMES = {
    "analyze": "api",
    "allocate": "allocation",
    "train": "simulation.best_arm",
    "assign": "live.assigning",
    "audit": "live.auditing",
    "init": "live.creating",
    "export": "live.exporting",
    "status": "live.overview",
    "record": "live.recording",
    "impute": "imputation",
    "plan": "planning",
    "simulate": "simulation.goals",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
