"""The experiment as a log: for `analyze`, `status` and `export`."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.live.folder import FolderName, open_folder
from neyman_cli.live.ledger import Ledger
from neyman_cli.model.data import Labels, Log
from neyman_cli.tables.buffers import arrow_texts


class AnalysisInput(NamedTuple):
    log: Log
    planned_units: int
    planned_batches: int | None
    minimize: bool
    complete: bool
    reason: str  # a note on why it is not complete


def analysis_input(folder: FolderName) -> AnalysisInput:
    ledger, log = load(folder)
    if not ledger.assigned:
        raise NeymanError(f"{folder} has no units yet. Add them with `neyman assign`.")
    plan, reason = ledger.plan, why_incomplete(ledger)
    return AnalysisInput(log, plan.units, len(plan.batch_sizes) or None, plan.minimize, not reason, reason)


def load(folder: FolderName) -> tuple[Ledger, Log]:
    with open_folder(folder) as opened:
        ledger = opened.ledger()
    units = ledger.units.values()
    arm = np.array([unit.arm for unit in units], dtype=np.int32)
    batch = np.array([unit.batch - 1 for unit in units], dtype=np.int32)
    probabilities = _probabilities(ledger, batch)
    batch_names = tuple(str(number + 1) for number in range(len(ledger.splits)))
    log = Log(
        source=str(folder),
        notes=opened.notes,
        columns={"control": ledger.plan.arms[0]},
        arms=ledger.plan.arms,
        arm=arm,
        outcomes={"outcome": np.array([unit.outcome for unit in units], dtype=float)},
        p_drawn=probabilities[np.arange(len(arm)), arm],
        probabilities=probabilities,
        batch=Labels(batch, batch_names) if ledger.plan.batch_sizes else None,
        unit=arrow_texts(list(ledger.units)),
    )
    return ledger, log


def why_incomplete(ledger: Ledger) -> str:
    """Empty once the data can no longer depend on when someone chose to look."""
    planned, pending = ledger.plan.units, sum(not unit.settled for unit in ledger.units.values())
    lead = "The intervals are valid at any time, and so wider, because"
    if ledger.assigned < planned:
        return f"{lead} only {ledger.assigned:,} of the {planned:,} planned units are assigned."
    if ledger.assigned > planned:
        return f"{lead} the experiment went past its plan of {planned:,} units."
    if pending:
        return f"{lead} outcomes are pending: {pending:,}. If they will never come, run `neyman record --rest-missing`."
    return ""


def _probabilities(ledger: Ledger, batch: Ints) -> Floats:
    if ledger.splits:
        return np.array(ledger.splits)[batch]
    if ledger.plan.split or not ledger.assigned:
        return np.tile(ledger.plan.split or np.zeros(len(ledger.plan.arms)), (ledger.assigned, 1))
    p = np.array([unit.p_second for unit in ledger.units.values()])
    return np.column_stack([1.0 - p, p])
