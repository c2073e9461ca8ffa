"""`status`: how far the experiment has come, and what can be said already."""

import msgspec
import numpy as np

from neyman_cli.analysis.experiment import analyze_table
from neyman_cli.commands.command import command
from neyman_cli.core.arrays import Mask
from neyman_cli.live.batches import Solver
from neyman_cli.live.cells import NEVER
from neyman_cli.live.drawing import Dealer
from neyman_cli.live.folder import open_folder
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.logs import held_back, log_of, why_incomplete
from neyman_cli.options.analyze import AnalysisOptions
from neyman_cli.options.live import StatusOptions
from neyman_cli.results.analyze import EffectRow
from neyman_cli.results.live import PlanShown
from neyman_cli.results.result import Check
from neyman_cli.results.status import ArmProgress, NextBatch, OutcomeProgress, StatusResult


@command(StatusOptions)
def status(options: StatusOptions) -> StatusResult:
    """Progress by arm, the next unit's probabilities, checks, and effects whose intervals are valid at any time.

    Under a policy, `advice` says whether the planned units that are left are worth running.

    Example:
        neyman.status("trial")["pending"]
    """
    with open_folder(options.folder) as folder:
        ledger = folder.whole()
    plan, arm = ledger.plan, np.asarray(ledger.units.cells["arm"])
    outcomes = [_progress(ledger, measure) for measure in plan.measures]
    by_arm = [np.bincount(arm[rows], minlength=len(plan.arms)).tolist() for rows in _states(ledger, plan.measures[0])]
    estimates, checks = _look(ledger, str(options.folder), options.alpha)
    advice = Solver(ledger).advice()
    shares, batch = _next_unit(ledger)
    return StatusResult(
        options=options.recorded(),
        arms=list(map(ArmProgress, plan.arms, map(sum, zip(*by_arm, strict=True)), *by_arm[:3], shares, by_arm[3])),
        assigned=ledger.assigned,
        recorded=outcomes[0].recorded,
        pending=outcomes[0].pending,
        missing=outcomes[0].missing,
        outcomes=outcomes,
        complete=not why_incomplete(ledger),
        next_probabilities=dict(zip(plan.arms, shares, strict=True)),
        batch=batch,
        plan=msgspec.convert(plan._asdict(), PlanShown),
        advice=advice,
        estimates=estimates,
        checks=[*checks, folder.seed],
        notes=[note for note in folder.notes if note != folder.seed.detail] + held_back(ledger, options.folder),
    )


def _states(ledger: Ledger, measure: str) -> tuple[Mask, Mask, Mask, Mask]:
    """The units whose outcome is recorded, pending, missing for good, or the default."""
    values = np.asarray(ledger.units.values[measure])
    recorded, pending = values < NEVER, np.isnan(values)
    silent = pending & (np.arange(len(values)) < ledger.due(measure))
    defaulted = silent & (ledger.plan.default(measure) is not None)
    return recorded, pending & ~silent, (values == NEVER) | (silent & ~defaulted), defaulted


def _progress(ledger: Ledger, measure: str) -> OutcomeProgress:
    states = _states(ledger, measure)
    return OutcomeProgress(
        measure, *(int(np.count_nonzero(rows)) for rows in (*states, states[0][ledger.due(measure) :]))
    )


def _next_unit(ledger: Ledger) -> tuple[tuple[float, ...], NextBatch | None]:
    """Its probabilities and its batch, which this opens in the ledger."""
    fixed = ledger.assigned < ledger.batch_end and bool(ledger.split)
    shares, left = Dealer(ledger).next_shares(), ledger.batch_end - ledger.assigned
    return shares, NextBatch(ledger.batch, ledger.plan.batch_size(ledger.batch), left, fixed) if ledger.batch else None


def _look(ledger: Ledger, source: str, alpha: float) -> tuple[list[EffectRow], list[Check]]:
    plan = ledger.plan
    if not any(map(ledger.due, plan.measures)):
        return [], []
    settings = AnalysisOptions(
        alpha=alpha,
        sequential=True,
        planned_units=plan.units,
        planned_batches=len(plan.batch_sizes) or None,
        minimize=plan.minimize,
    )
    analysis = analyze_table(log_of(ledger, source), settings)
    return [row for row in analysis.estimates if row.primary and row.ci_low is not None], analysis.checks
