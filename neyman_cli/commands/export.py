"""`export`: the experiment as one table in the log shape."""

import numpy as np

from neyman_cli.commands.command import command
from neyman_cli.live.logs import load, why_incomplete
from neyman_cli.options.live import ExportOptions
from neyman_cli.results.live import Exported, ExportResult
from neyman_cli.tables.arms import named_control
from neyman_cli.tables.labels import natural_key
from neyman_cli.tables.writing import log_columns


@command(ExportOptions)
def export(options: ExportOptions) -> ExportResult:
    """One row for each unit, with its latest outcome and every arm's probability. The seed is not in it.

    Example:
        neyman.export("trial").to_frame()
    """
    ledger, log = load(options.folder)
    assert log.probabilities is not None
    outcome, batch = log.outcomes["outcome"], log.batch.codes + 1 if log.batch else None
    table = log_columns(log.arms, log.arm, outcome, log.probabilities, batch, log.unit)
    notes = list(log.notes)
    if why_incomplete(ledger):
        notes.append(
            "The plan is not complete, and the log does not show that. Analyse the folder, or use --sequential."
        )
    in_order = sorted(log.arms, key=natural_key)
    if in_order[named_control(in_order) or 0] != log.arms[0]:
        notes.append(f"The log does not show which arm is the control. Give --control '{log.arms[0]}' to analyse it.")
    summary = Exported(ledger.assigned, int(np.sum(~np.isnan(outcome))))
    recorded = options.recorded() | {"output": ", ".join(map(str, options.recorded("output")["output"] or ())) or None}
    return ExportResult(options=recorded, log=[summary], notes=notes).holding(table)
