"""`status`: how far the experiment has come, and what can be said already."""

import os
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from neyman_cli.analysis.experiment import analyze_table
from neyman_cli.commands.command import command
from neyman_cli.core.files import PLAN_FILE
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.logs import load, why_incomplete
from neyman_cli.model.data import Log
from neyman_cli.options.analyze import AnalysisOptions
from neyman_cli.options.live import StatusOptions
from neyman_cli.results.analyze import EffectRow
from neyman_cli.results.live import ArmProgress, NextBatch, PlanShown, StatusResult
from neyman_cli.results.result import Check


@command(StatusOptions)
def status(options: StatusOptions) -> StatusResult:
    """Progress by arm, the next unit's probabilities, checks, and effects whose intervals are valid at any time.

    Example:
        neyman.status("trial")["pending"]
    """
    ledger, log = load(options.folder)
    arms = _arms(ledger, log)
    totals = {name: sum(getattr(row, name) for row in arms) for name in ("assigned", "recorded", "pending", "missing")}
    estimates, checks = _look(ledger, log, options.alpha)
    return StatusResult(
        options=options.recorded(),
        arms=arms,
        **totals,
        complete=not why_incomplete(ledger),
        next_probabilities={row.arm: row.p_next for row in arms},
        batch=_batch(ledger),
        plan=msgspec.convert(ledger.plan.public(), PlanShown),
        estimates=estimates,
        checks=[*checks, _seed_check(Path(options.folder, PLAN_FILE))],
        notes=log.notes,
    )


def _arms(ledger: Ledger, log: Log) -> list[ArmProgress]:
    settled = np.array([unit.settled for unit in ledger.units.values()], dtype=bool)
    recorded = ~np.isnan(log.outcomes["outcome"])
    groups = slice(None), recorded, ~settled, settled & ~recorded
    counts = [np.bincount(log.arm[rows], minlength=len(log.arms)).tolist() for rows in groups]
    return list(map(ArmProgress, log.arms, *counts, ledger.next_probabilities()))


def _batch(ledger: Ledger) -> NextBatch | None:
    """The batch of the next unit."""
    if not ledger.plan.batch_sizes:
        return None
    size = ledger.plan.batch_size(ledger.next_batch)
    left = ledger.batch_end - ledger.assigned or size
    return NextBatch(ledger.next_batch, size, left, not ledger.opens_batch)


def _look(ledger: Ledger, log: Log, alpha: float) -> tuple[list[EffectRow], list[Check]]:
    plan = ledger.plan
    settings = AnalysisOptions(
        alpha=alpha,
        sequential=True,
        planned_units=plan.units,
        planned_batches=len(plan.batch_sizes) or None,
        minimize=plan.minimize,
    )
    if not ledger.assigned:
        return [], []
    analysis = analyze_table(replace(log, unit=None), settings)  # no unit can appear twice, so that is not checked
    return [row for row in analysis.estimates if row.primary and row.ci_low is not None], analysis.checks


def _seed_check(path: Path) -> Check:
    """Copying a folder, or checking it out of version control, can widen the permissions."""
    if os.name == "posix" and path.stat().st_mode & 0o044:
        return Check("seed", "warn", f"Others can read the seed. Run: chmod 600 {path}")
    return Check("seed", "ok", f"Keep {path.name} private: it holds the secret seed.")
