"""`record`: store outcomes, whenever they come."""

import math
from typing import Any

from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.sources import Data, source_name
from neyman_cli.live.folder import open_folder
from neyman_cli.live.inputs import MISSING, UnitId, clean_ids, clean_outcome
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.rows import Entry
from neyman_cli.options.live import RecordOptions
from neyman_cli.results.live import Recorded, RecordResult

Outcomes = dict[str, float | None]  # None is missing for good


@command(RecordOptions)
def record(options: RecordOptions) -> RecordResult:
    """Record one unit's outcome, or the table `from_`, whose columns `unit` and `outcome` then name: all or none.

    An outcome that is known already changes nothing, and one that differs needs `correct`. The outcome "NA" says that
    a unit will never have one, and `rest_missing` says so of every unit that is still pending afterwards.

    Example:
        neyman.record("trial", "user-1", 12.5)
    """
    if options.unit_id is not None and options.given("from_", "unit", "outcome"):
        raise NeymanError("Give either a unit and its outcome, or a file with --from and the names of its columns.")
    given, notes = (
        _read_one(options.unit_id, options.value, options.rest_missing)
        if options.from_ is None
        else _read_table(options.from_, options.unit, options.outcome)
    )
    with open_folder(options.folder, to_write=True) as opened:
        ledger = opened.ledger(None if options.rest_missing else list(given))
        changes = _changes(ledger, given)
        corrections = [name for name in changes if ledger.units[name].outcome is not None]
        if corrections and not options.correct:
            raise _conflict(ledger, corrections, given)
        if corrections and opened.plan.design:
            ledger = opened.whole_history()
        unchanged = len(given) - len(changes)
        if options.rest_missing:
            changes |= {name: None for name, known in ledger.units.items() if not known.settled and name not in given}
        opened.save_entries(ledger, [_enter(ledger, name, value) for name, value in changes.items()])
    missing = sum(value is None for value in changes.values())
    corrected = sum(changes[name] is not None for name in corrections)
    counts = Recorded(len(changes) - missing - corrected, corrected, missing, unchanged)
    return RecordResult(options=options.recorded(), outcomes=[counts], notes=notes + opened.notes)


def _read_one(unit: Any, outcome: Any, rest_missing: bool) -> tuple[Outcomes, list[str]]:
    if unit is not None and outcome is not None:
        return {clean_ids([unit])[0]: clean_outcome(outcome)}, []
    if unit is None and outcome is None and rest_missing:
        return {}, []
    raise NeymanError("Give a unit and its outcome, or a file of them with --from.")


def _read_table(data: Data, unit: UnitId | None, outcome: float | str | None) -> tuple[Outcomes, list[str]]:
    from neyman_cli.tables.rosters import read_unit_outcomes

    ids, values, notes = read_unit_outcomes(data, *(None if name is None else str(name) for name in (unit, outcome)))
    given: Outcomes = {}
    blank = 0
    for name, value in zip(clean_ids(ids), values.tolist(), strict=True):
        if math.isnan(value):
            blank += 1
        elif given.setdefault(name, value) != value:
            raise NeymanError(
                f"{source_name(data)} gives unit '{name}' two outcomes, {given[name]!r} and {value!r}, "
                "so nothing was recorded. Keep one of them."
            )
    if blank:
        notes.append(f"Rows without an outcome: {blank:,}. They change nothing.")
    if repeats := len(ids) - blank - len(given):
        notes.append(f"Rows that repeat an earlier one: {repeats:,}. Each unit counts once.")
    return given, notes


def _changes(ledger: Ledger, given: Outcomes) -> Outcomes:
    units = ledger.units
    if unknown := [f"'{name}'" for name in given if name not in units]:
        subject = f"The unit {unknown[0]} has" if len(unknown) == 1 else f"The units {listing(unknown, 5)} have"
        raise NeymanError(
            f"{subject} not been assigned, so nothing was recorded. Ids are compared as text: 007 is not 7."
        )
    return {name: value for name, value in given.items() if not units[name].settled or units[name].outcome != value}


def _conflict(ledger: Ledger, names: list[str], given: Outcomes) -> NeymanError:
    first, others = names[0], f" (and {len(names) - 1:,} more differ)" if names[1:] else ""
    new = MISSING if given[first] is None else given[first]
    return NeymanError(
        f"The unit '{first}' has the outcome {ledger.units[first].outcome} already, not {new}{others}, so nothing "
        "was recorded. Give --correct to replace it; the file keeps both."
    )


def _enter(ledger: Ledger, unit: str, outcome: float | None) -> Entry:
    # Adding 0 turns -0.0, which neither SQLite nor a spreadsheet keeps, into 0.0.
    row = Entry(ledger.entries + 1, unit, None if outcome is None else outcome + 0.0, ledger.assigned)
    ledger.add_entry(row)
    return row
