"""Users' files in, typed tables out: the only place that knows how people save data."""

from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_beliefs, read_experiment, read_log
from neyman_cli.tables.rosters import read_roster, read_unit_outcomes
from neyman_cli.tables.shapes import ArmSummary, BeliefTable, Labels, Log, PotentialOutcomes
from neyman_cli.tables.writing import log_columns, write_table

__all__ = [
    "ArmSummary",
    "BeliefTable",
    "Columns",
    "Labels",
    "Log",
    "PotentialOutcomes",
    "log_columns",
    "read_beliefs",
    "read_experiment",
    "read_log",
    "read_roster",
    "read_unit_outcomes",
    "write_table",
]
