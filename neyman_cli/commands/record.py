"""`record`: store outcomes, whenever they come."""

from array import array
from collections.abc import Sequence
from functools import partial
from itertools import compress

from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError, check_choice, listing
from neyman_cli.core.sources import source_name
from neyman_cli.core.specs import split_list
from neyman_cli.live.cells import NEVER, PENDING, Cells, Texts, as_list
from neyman_cli.live.folder import Folder, open_folder
from neyman_cli.live.inputs import MISSING, are_distinct, check_usable, clean_ids, clean_outcome
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.plan import LivePlan, read_plan
from neyman_cli.options.live import RecordOptions
from neyman_cli.results.live import Recorded, RecordResult

SURVEY_PART = 10  # a file with one in so many of the units is worth a look at all of them


@command(RecordOptions)
def record(options: RecordOptions) -> RecordResult:
    """Record one unit's outcome, or the table `from_`: all of it or none.

    An outcome that is known already changes nothing, and one that differs needs `correct`. The outcome "NA" says that
    a unit will never have one, and `rest_missing` says so of every unit that is still pending afterwards. Where the
    experiment has several outcomes, `outcome` picks among them.

    Example:
        neyman.record("trial", "user-1", 12.5)
    """
    plan = read_plan(options.folder)[0]
    named = [each for text in map(str, options.outcome) for each in (split_list(text) if plan.measures[1:] else [text])]
    if options.from_ is None:
        ids, given, notes = *_read_one(plan, options, named), list[str]()
    else:
        from neyman_cli.live.rosters import read_outcomes

        ids, given, notes = read_outcomes(plan, options.from_, options.unit, named)
        ids, given = _each_once(source_name(options.from_), ids, given, notes)
    check_usable(plan, given.get(plan.measures[0], ()))
    with open_folder(options.folder, to_write=True) as folder:
        counts = folder.run(partial(_record, folder, options, ids, given))
    return RecordResult(options=options.recorded(), outcomes=[counts], notes=notes + folder.notes)


def _read_one(plan: LivePlan, options: RecordOptions, named: list[str]) -> tuple[Texts, Cells]:
    for name in named:
        check_choice("outcome", name, plan.measures)
    if options.unit_id is None:
        return [], {name: array("d") for name in named or plan.measures}
    if named[1:]:
        raise NeymanError("One value is one outcome. Give one --outcome, or a file with --from.")
    measure = (named or plan.measures)[0]
    return clean_ids([options.unit_id]), {measure: array("d", [clean_outcome(options.value)])}


def _each_once(source: str, ids: Texts, given: Cells, notes: list[str]) -> tuple[Texts, Cells]:
    """Without the rows that say nothing, and with those of one unit merged."""
    if not all(total == total for total in map(sum, given.values())):
        filled = [any(value == value for value in row) for row in zip(*given.values(), strict=True)]
        notes += [f"Rows without an outcome: {filled.count(False):,}. They change nothing."] * (not all(filled))
        ids, given = _where(filled, ids, given)
    if are_distinct(ids):
        return ids, given
    ids = as_list(ids)
    rows = {unit: row for row, unit in enumerate(dict.fromkeys(ids))}
    notes.append(f"Rows that repeat an earlier one: {len(ids) - len(rows):,}. Each unit counts once.")
    merged = {measure: array("d", [PENDING]) * len(rows) for measure in given}
    for measure, values in merged.items():
        for unit, value in zip(ids, given[measure], strict=True):
            if (earlier := values[rows[unit]]) != earlier:
                values[rows[unit]] = value
            elif earlier != value == value:
                raise NeymanError(
                    f"{source} gives unit '{unit}' two outcomes, {earlier!r} and {value!r}, "
                    "so nothing was recorded. Keep one of them."
                )
    return list(rows), merged


def _record(folder: Folder, options: RecordOptions, ids: Texts, given: Cells, ledger: Ledger) -> Recorded:
    plan, counts = ledger.plan, Recorded(0, 0, 0, 0)
    positions = ledger.units.first_rows("unit", ids) if ids else []
    if min(positions, default=0) < 0:
        unknown = [f"'{unit}'" for unit, position in zip(as_list(ids), positions, strict=True) if position < 0]
        subject = f"The unit {unknown[0]} has" if len(unknown) == 1 else f"The units {listing(unknown, 5)} have"
        raise NeymanError(
            f"{subject} not been assigned, so nothing was recorded. Ids are compared as text: 007 is not 7."
        )
    survey = options.from_ is not None and not plan.window and len(ids) * SURVEY_PART >= ledger.assigned
    if survey:
        ledger.units.whole()  # before anything is written
    if options.rest_missing:
        ids, positions, given = _with_rest_missing(ledger, positions, given)
    cells = {measure: array("d", [PENDING]) * len(ids) for measure in plan.measures}
    for measure, values in given.items():
        cells[measure] = _changes(ids, ledger.units.settled(measure, positions), values, counts, options.correct)
    if counts.new + counts.corrected + counts.missing < len(ids) * len(given):
        changed = [any(value == value for value in row) for row in zip(*cells.values(), strict=True)]
        positions, (ids, cells) = list(compress(positions, changed)), _where(changed, ids, cells)
    if ids:
        folder.add_entries(ledger, positions, {"unit": ids, **cells})
    if survey:
        from neyman_cli.live.logs import stall

        folder.notes += filter(None, [stall(ledger, options.folder, given)])
    return counts


def _changes(ids: Texts, known: dict[int, float], given: array, counts: Recorded, correct: bool) -> array:
    """The given values, pending where they change nothing. They are added to the counts."""
    changes, conflicts = array("d", given), []
    for row in known:
        if known[row] == given[row]:
            changes[row], counts.unchanged = PENDING, counts.unchanged + 1
        elif known[row] < NEVER and given[row] == given[row]:
            conflicts.append(row)
    if conflicts and not correct:
        row, others = conflicts[0], f" (and {len(conflicts) - 1:,} more differ)" if conflicts[1:] else ""
        raise NeymanError(
            f"The unit '{ids[row]}' has the outcome {known[row]} already, not "
            f"{MISSING if given[row] == NEVER else given[row]}{others}, so nothing was recorded. "
            "Give --correct to replace it; the file keeps both."
        )
    corrected = sum(given[row] < NEVER for row in conflicts)
    counts.new += sum(map(NEVER.__gt__, changes)) - corrected
    counts.corrected += corrected
    counts.missing += changes.count(NEVER)
    return changes


def _with_rest_missing(ledger: Ledger, positions: Sequence[int], given: Cells) -> tuple[Texts, range, Cells]:
    """A row for every unit. Only the outcomes that the call is about are closed."""
    if ledger.plan.window:
        raise NeymanError("--rest-missing would have no effect: the experiment's window closes each outcome in time.")
    units, everyone = ledger.units.whole(), {}
    for measure, values in given.items():
        everyone[measure] = array("d", [PENDING if known == known else NEVER for known in units.values[measure]])
        for position, value in zip(positions, values, strict=True):
            if value == value:
                everyone[measure][position] = value
    return units.cells["unit"], range(ledger.assigned), everyone


def _where(chosen: list[bool], ids: Texts, cells: Cells) -> tuple[Texts, Cells]:
    return list(compress(as_list(ids), chosen)), {
        name: array("d", compress(column, chosen)) for name, column in cells.items()
    }
