"""`export`: the experiment as one table in the log shape."""

import numpy as np

from neyman_cli.core.files import Destination, check_destination
from neyman_cli.live.folder import FolderName
from neyman_cli.live.logs import load, why_incomplete
from neyman_cli.results.loose import loose
from neyman_cli.results.result import TableResult
from neyman_cli.tables.arms import named_control
from neyman_cli.tables.labels import natural_key
from neyman_cli.tables.writing import check_table_suffix, log_columns, write_table


def export(folder: FolderName, output: Destination | None = None) -> TableResult:
    """One row for each unit, with its latest outcome and every arm's probability. The seed is not in it."""
    if output is not None:
        check_table_suffix(output)
        check_destination(output, [folder])
    ledger, log = load(folder)
    assert log.probabilities is not None
    outcome, batch = log.outcomes["outcome"], log.batch.codes + 1 if log.batch else None
    table = log_columns(log.arms, log.arm, outcome, log.probabilities, batch, log.unit)
    if output is not None:
        write_table(output, table)
    notes = list(log.notes)
    if why_incomplete(ledger):
        notes.append(
            "The plan is not complete, and the log does not show that. Analyse the folder, or use --sequential."
        )
    in_order = sorted(log.arms, key=natural_key)
    if in_order[named_control(in_order) or 0] != log.arms[0]:
        notes.append(f"The log does not show which arm is the control. Give --control '{log.arms[0]}' to analyse it.")
    summary = {"units": ledger.assigned, "with_outcome": int(np.sum(~np.isnan(outcome)))}
    options = {"folder": str(folder), "output": None if output is None else str(output)}
    return loose("export", options, {"log": [summary]}, notes, table=table)
