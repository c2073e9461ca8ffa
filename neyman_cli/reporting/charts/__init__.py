"""What to plot for each kind of result, as plain data. `drawing` turns it into pictures."""

from importlib import import_module

from neyman_cli.reporting import COMMANDS_WITH_PLOTS
from neyman_cli.reporting.charts.kinds import Chart
from neyman_cli.reporting.views import kind_of
from neyman_cli.results import Result

__all__ = ["Chart", "charts_of"]


def charts_of(result: Result) -> list[Chart]:
    """The main one first."""
    if result.command not in COMMANDS_WITH_PLOTS:
        return []
    return import_module(f"{__name__}.{kind_of(result)}").charts(result)
