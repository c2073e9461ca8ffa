"""`assign`: give units their arms."""

from array import array
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress
from operator import attrgetter

from neyman_cli.commands.command import variadic_command
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.live.cells import NEVER, Texts, as_list
from neyman_cli.live.drawing import Dealer, Lot, Traits, lot_cells, stored_lots
from neyman_cli.live.folder import Folder, open_folder
from neyman_cli.live.inputs import are_distinct, clean_ids, set_traits
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.plan import MAX_BATCHES_OPENED, LivePlan, read_plan
from neyman_cli.options.live import AssignOptions
from neyman_cli.results.live import Answer, AssignResult


@variadic_command(AssignOptions)
def assign(options: AssignOptions) -> AssignResult:
    """Assign the given units one by one, or draw those of the roster `from_` together: all of them or none.

    A unit that is known already gets the arm that it had. `set` gives the units' blocks, clusters and balanced columns,
    which a roster holds as columns. A table named in `output` gets the roster's columns too.

    Example:
        neyman.assign("trial", "user-1", set={"region": "north"}).rows[0]["arm"]
    """
    plan, roster, notes = read_plan(options.folder)[0], None, []
    if options.from_ is None:
        ids = clean_ids(options.units)
        traits = set_traits(plan, options.set if isinstance(options.set, Mapping) else {}, len(ids))
    else:
        from neyman_cli.live.rosters import read_arrivals

        ids, traits, roster, others = read_arrivals(plan, options.from_, options.unit)
        notes += roster.notes
        if others and not options.output:
            notes.append(f"The folder does not keep the columns {listing(others)}. A field list from -o FILE does.")
    distinct, traits = (ids, traits) if are_distinct(ids) else _each_once(as_list(ids), traits)
    with open_folder(options.folder, to_write=True) as folder:
        hand, new, assigned = folder.run(partial(_assign, folder, options, distinct, traits))
    if len(distinct) < len(ids):
        notes.append(f"{len(ids) - len(distinct):,} of the ids repeat an earlier one. A unit has one arm.")
        hand = list(map(dict(zip(as_list(distinct), hand, strict=True)).__getitem__, as_list(ids)))
    answers, notes = _answers(plan, as_list(ids), hand), notes + folder.notes
    result = AssignResult(options=options.recorded(), assignments=answers, new=new, assigned=assigned, notes=notes)
    if not options.output:
        return result
    from neyman_cli.live.rosters import field_list

    return result.holding(field_list(result.columns(), roster, notes))


def _answers(plan: LivePlan, ids: list[str], hand: list[Lot]) -> list[Answer]:
    labels = {lot: plan.arms[lot.arm] for lot in set(hand)}
    chances = {lot: lot.shares[lot.arm] for lot in labels}
    batches = map(attrgetter("batch"), hand)
    return list(map(Answer, ids, map(labels.__getitem__, hand), map(chances.__getitem__, hand), batches))


def _each_once(ids: list[str], traits: Traits) -> tuple[list[str], Traits]:
    first: dict[str, int] = {}
    for row, unit in enumerate(ids):
        for name, cells in traits.items():
            if (earlier := cells[first.get(unit, row)]) != cells[row]:
                raise NeymanError(
                    f"The unit '{unit}' is listed with two values of '{name}', '{earlier}' and '{cells[row]}', "
                    "so no unit was assigned. Give each unit its own id."
                )
        first.setdefault(unit, row)
    return list(first), {name: [cells[row] for row in first.values()] for name, cells in traits.items()}


def _assign(
    folder: Folder, options: AssignOptions, ids: Texts, traits: Traits, ledger: Ledger
) -> tuple[list[Lot], int, int]:
    """Each unit's lot, how many were new, and how many there are now."""
    plan, rows = ledger.plan, ledger.units.first_rows("unit", ids)
    known: list[Lot] = []
    if max(rows) >= 0:
        _check_same_groups(ledger, ids, rows, traits)
        known = stored_lots(ledger, array("i", filter((0).__le__, rows)))
        if len(known) == len(ids):
            return known, 0, ledger.assigned
        is_new = [row < 0 for row in rows]
        ids = list(compress(as_list(ids), is_new))
        traits = {name: list(compress(cells, is_new)) for name, cells in traits.items()}
    if absent := [name for name in plan.traits if name not in traits]:
        wanted = " ".join(f"--set {name}=VALUE" for name in absent)
        raise NeymanError(f"The unit '{ids[0]}' is new, and the experiment needs its {listing(absent)}. Give {wanted}.")
    _check_room(plan, ledger.assigned, len(ids), options.beyond_plan)
    if plan.batch_sizes and not (plan.split or options.without_outcomes):
        _check_openings(ledger, len(ids), str(options.folder))
    dealer, together = Dealer(ledger), options.from_ is not None and plan.format > 1
    if plan.cluster:
        dealer.recall_clusters(traits[plan.cluster])
    hand = dealer.deal(len(ids), traits, together)
    folder.add_assignments(
        ledger, {"unit": ids, "roster": ledger.rosters * together, **lot_cells(plan, hand), **traits}
    )
    if known:
        old, new = iter(known), iter(hand)
        hand = [next(new if row < 0 else old) for row in rows]
    return hand, len(ids), ledger.assigned


def _check_same_groups(ledger: Ledger, ids: Texts, rows: Sequence[int], traits: Traits) -> None:
    """Households that are numbered within each village would otherwise be taken for those of the first."""
    for name in traits.keys() & {*ledger.plan.block, ledger.plan.cluster}:
        column = as_list(ledger.units.cells[name])
        for place, (row, cell) in enumerate(zip(rows, traits[name], strict=True)):
            if row >= 0 and (stored := column[row]).casefold() != cell.casefold():
                raise NeymanError(
                    f"The unit '{ids[place]}' was assigned with {name} '{stored}', not '{cell}', so no unit was "
                    "assigned. If it is another unit, give it its own id."
                )


def _check_room(plan: LivePlan, assigned: int, new: int, beyond_plan: bool) -> None:
    total = assigned + new
    if total > plan.units and not beyond_plan:
        raise NeymanError(
            f"The plan has {plan.units:,} units. With {assigned:,} assigned, {new:,} more would go past it, "
            "so none was assigned. Give --beyond-plan to go on; the analysis then keeps its wider any-time intervals."
        )
    if total > plan.most_units:
        raise NeymanError(
            f"A folder with {len(plan.arms):,} arms holds at most {plan.most_units:,} units. Start a new one."
        )
    if plan.batch_sizes and total > plan.units + (MAX_BATCHES_OPENED - len(plan.batch_sizes)) * plan.batch_sizes[-1]:
        raise NeymanError(f"A folder holds at most {MAX_BATCHES_OPENED:,} batches. Start a new one.")


def _check_openings(ledger: Ledger, new: int, folder: str) -> None:
    """Refuse to fix a batch's split before the batch before it has had its say."""
    plan, batch, room = ledger.plan, ledger.batch, ledger.batch_end - ledger.assigned
    if new <= room:
        return
    cause = _why_unheard(ledger, folder) if batch else ""
    if not cause:
        batch, room = batch + 1, room + plan.batch_size(batch + 1)
        cause = f"no outcome of batch {batch} has been recorded. Record outcomes first."
    if new > room:
        fitting = (
            f"Only {room:,} of the {new:,} new units fit before batch {batch + 1}" if room else f"Batch {batch} is full"
        )
        raise NeymanError(
            f"{fitting}, and {cause} No unit was assigned; --without-outcomes would fix the split of batch "
            f"{batch + 1} from what counts now."
        )


def _why_unheard(ledger: Ledger, folder: str) -> str:
    """Empty if outcomes of the open batch count, and most of those that were recorded do."""
    plan, batch, due = ledger.plan, ledger.batch, ledger.informing()
    values, start = ledger.units.whole().values[plan.measures[0]], ledger.batch_end - plan.batch_size(batch)
    if plan.window and due <= start:
        return "the window of its units is still open. Wait for it to close."
    recorded, counting = (sum(value < NEVER for value in values[start:stop]) for stop in (ledger.assigned, due))
    if not (recorded or plan.default(plan.measures[0]) is not None):
        return f"no outcome of batch {batch} has been recorded. Record outcomes first."
    if not plan.window and 2 * counting < recorded:
        return f"only {counting:,} of its {recorded:,} outcomes count yet, since {ledger.still_pending(due, folder)}"
    return ""
