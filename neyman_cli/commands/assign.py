"""`assign`: give units their arms."""

from collections.abc import Sequence

from neyman_cli.commands.command import variadic_command
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.sources import Data
from neyman_cli.live.folder import open_folder
from neyman_cli.live.inputs import UnitId, clean_ids
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.plan import MAX_BATCHES_OPENED, unit_limit
from neyman_cli.live.rows import Assignment
from neyman_cli.options.live import AssignOptions
from neyman_cli.results.live import Answer, AssignResult


@variadic_command(AssignOptions)
def assign(options: AssignOptions) -> AssignResult:
    """Assign the given units, or those in the `unit` column of the roster `from_`: all of them or none.

    A unit that is known already gets the arm that it had. `beyond_plan` allows more units than were planned, and
    `without_outcomes` allows a batch to open before any outcome of the one before it has been recorded.

    Example:
        neyman.assign("trial", "user-1").rows[0]["arm"]
    """
    ids, notes = _read_ids(options.units, options.from_, options.unit)
    distinct = list(dict.fromkeys(ids))
    with open_folder(options.folder, to_write=True) as opened:
        ledger = opened.ledger(distinct)
        new = [name for name in distinct if name not in ledger.units]
        if new:
            _check_room(ledger, len(new), options.beyond_plan)
            if opened.plan.batch_sizes and ledger.assigned + len(new) > ledger.batch_end:
                _check_openings(ledger, len(new), options.without_outcomes)
                ledger = opened.ledger() if opened.plan.policy else ledger
            opened.save_assignments(ledger, _draw(ledger, new))
    if len(distinct) < len(ids):
        notes.append(f"{len(ids) - len(distinct):,} of the ids repeat an earlier one. A unit has one arm.")
    units, arms = map(ledger.units.__getitem__, ids), ledger.plan.arms
    answers = [
        Answer(name, arms[unit.arm], ledger.p_drawn(unit), unit.batch) for name, unit in zip(ids, units, strict=True)
    ]
    notes += opened.notes
    return AssignResult(
        options=options.recorded(), assignments=answers, new=len(new), assigned=ledger.assigned, notes=notes
    )


def _read_ids(units: Sequence[UnitId], roster: Data | None, column: str | None) -> tuple[list[str], list[str]]:
    if bool(units) == (roster is not None):
        raise NeymanError("Give either unit ids or a roster with --from, and not both.")
    if roster is None:
        if column:
            raise NeymanError("--unit names the id column of a roster given with --from. Give a single id without it.")
        return clean_ids(units), []
    from neyman_cli.tables.rosters import read_roster

    ids, notes = read_roster(roster, column)
    return clean_ids(ids), notes


def _check_room(ledger: Ledger, new: int, beyond_plan: bool) -> None:
    plan, total = ledger.plan, ledger.assigned + new
    if total > plan.units and not beyond_plan:
        raise NeymanError(
            f"The plan has {plan.units:,} units. With {ledger.assigned:,} assigned, {new:,} more would go past it, "
            "so none was assigned. Give --beyond-plan to go on; the analysis then keeps its wider any-time intervals."
        )
    if total > (limit := unit_limit(len(plan.arms))):
        raise NeymanError(f"A folder with {len(plan.arms):,} arms holds at most {limit:,} units. Start a new one.")
    if plan.batch_sizes and total > plan.units + (MAX_BATCHES_OPENED - len(plan.batch_sizes)) * plan.batch_sizes[-1]:
        raise NeymanError(f"A folder holds at most {MAX_BATCHES_OPENED:,} batches. Start a new one.")


def _check_openings(ledger: Ledger, new: int, without_outcomes: bool) -> None:
    """Refuse to fix a batch's split before anything has been learnt from the batch before it."""
    if without_outcomes or ledger.plan.split:
        return
    batch, room = len(ledger.splits), ledger.batch_end - ledger.assigned
    if not batch or ledger.batch_outcomes:
        batch, room = batch + 1, room + ledger.plan.batch_size(batch + 1)
    if new > room:
        fitting = (
            f"Only {room:,} of the {new:,} new units fit before batch {batch + 1}" if room else f"Batch {batch} is full"
        )
        raise NeymanError(
            f"{fitting}, and no outcome of batch {batch} has been recorded, so no unit was assigned. "
            f"Record outcomes first, or give --without-outcomes to fix the split of batch {batch + 1} without them."
        )


def _draw(ledger: Ledger, units: list[str]) -> list[Assignment]:
    draw, rows = ledger.secret.draw, []
    for position, unit in enumerate(units, start=ledger.assigned + 1):
        shares = ledger.next_probabilities()
        row = Assignment(position, unit, draw(position, shares), ledger.entries, ledger.next_batch, shares)
        ledger.add_assignment(row)
        rows.append(row)
    return rows
