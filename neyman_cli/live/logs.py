"""The experiment as a log, with the design that its plan declares: for `analyze`, `status` and `export`."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.outcomes import Outcome, parse_outcome
from neyman_cli.core.specs import split_list
from neyman_cli.live.batches import outcomes_of
from neyman_cli.live.cells import NEVER
from neyman_cli.live.folder import FolderName, open_folder
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.rerunning import Rerun, drawn, in_order
from neyman_cli.live.traits import groups_of, labels_of, typed_traits
from neyman_cli.model.data import Labels, Log
from neyman_cli.tables.arms import control_first, given_control

FEW = 10  # one in so many


class AnalysisInput(NamedTuple):
    log: Log
    planned_units: int
    planned_batches: int | None
    minimize: bool
    complete: bool
    reason: str  # a note on why it is not complete


def analysis_input(
    folder: FolderName,
    control: str | None = None,
    outcomes: Sequence[str] = (),
    covariates: Sequence[str] = (),
    by: Sequence[str] = (),
) -> AnalysisInput:
    """The lists are as `analyze` takes them. `outcomes` replaces those of the plan."""
    with open_folder(folder) as opened:
        ledger = opened.whole()
    plan, reason = ledger.plan, why_incomplete(ledger)
    if not ledger.assigned:
        raise NeymanError(f"{folder} has no units yet. Add them with `neyman assign`.")
    asked = [parse_outcome(each) for text in outcomes for each in split_list(text, whole=plan.measures)]
    log = log_of(ledger, str(folder), asked, control)
    if cause := stall(ledger, folder, [*log.outcomes, *log.numbers]):
        raise NeymanError(cause)
    if not len(log.arm):
        raise NeymanError(" ".join([f"No outcome of {folder} can be analysed yet.", *held_back(ledger, folder)]))
    log = replace(
        log,
        notes=opened.notes + held_back(ledger, folder),
        covariates=_stored(ledger, covariates, "--covariates", len(log.arm)),
        by={name: labels_of(ledger.units.cells[name][: len(log.arm)]) for name in _stored(ledger, by, "--by", 0)},
    )
    return AnalysisInput(log, plan.units, len(plan.batch_sizes) or None, plan.minimize, not reason, reason)


def log_of(ledger: Ledger, source: str, asked: Sequence[Outcome] = (), control: str | None = None) -> Log:
    """The earliest units, as far as their outcomes have had time to come."""
    plan, asked = ledger.plan, list(asked or map(parse_outcome, ledger.plan.outcomes))
    used = dict.fromkeys(name for each in asked for name in (each.column, *each.extra_columns))
    if unknown := [
        name for name in used if name not in (*plan.measures, *filter(ledger.numeric.get, plan.traits), *plan.baselines)
    ]:
        raise NeymanError(f"{source} has no outcome '{unknown[0]}'. It records: {listing(plan.measures)}.")
    rows = max((ledger.due(name) for name in used if name in plan.measures), default=ledger.assigned)
    cells = {name: column[:rows] if rows < len(column) else column for name, column in ledger.units.cells.items()}
    numbers = {name: _numbers(ledger, name, rows) for name in used}
    order = np.array(control_first(len(plan.arms), 0 if control is None else given_control(plan.arms, control)))
    arm, probabilities = in_order(*drawn(cells, plan.share_columns, rows), order)
    block, cluster = groups_of(ledger, cells)
    batch = np.array(cells.get("batch", ()), np.int32) - 1
    drawn_at_once = plan.split and ledger.rosters == 1 and not ledger.drawn_alone and rows == ledger.assigned
    return Log(
        source=source,
        columns={"control": plan.arms[order[0]]},
        arms=tuple(plan.arms[code] for code in order),
        arm=arm,
        asked=asked,
        outcomes={each.column: numbers[each.column] for each in asked},
        numbers={name: numbers[name] for each in asked for name in each.extra_columns},
        p_drawn=probabilities[np.arange(rows), arm],
        probabilities=probabilities,
        batch=Labels(batch, tuple(map(str, range(1, batch.max() + 2)))) if len(batch) else None,
        block=block,
        cluster=cluster,
        balance=typed_traits(ledger, cells, plan.balance),
        replay=None if drawn_at_once else Rerun(source, rows, order),
    )


def why_incomplete(ledger: Ledger) -> str:
    """Empty once the data can no longer depend on when someone chose to look."""
    plan, lead = ledger.plan, "The intervals are valid at any time, and so wider, because"
    if ledger.assigned < plan.units:
        return f"{lead} only {ledger.assigned:,} of the {plan.units:,} planned units are assigned."
    if ledger.assigned > plan.units:
        return f"{lead} the experiment went past its plan of {plan.units:,} units."
    if (due := min(map(ledger.due, plan.measures))) == ledger.assigned:
        return ""
    if plan.window:
        return f"{lead} the window is still open for {ledger.assigned - due:,} of the units."
    return f"{lead} outcomes are pending. If they will never come, run `neyman record DIR --rest-missing`."


def held_back(ledger: Ledger, folder: FolderName) -> list[str]:
    """A note, if there are recorded outcomes that do not count yet."""
    plan, values = ledger.plan, ledger.units.values
    if cause := stall(ledger, folder, plan.measures):
        return [cause]
    counts = {name: np.count_nonzero(np.asarray(values[name])[ledger.due(name) :] < NEVER) for name in plan.measures}
    if not (held := [name for name in counts if counts[name]]):
        return []
    amounts = listing(f"{counts[name]:,}" + f" of {name}" * len(plan.measures[1:2]) for name in held)
    why = "their window is still open." if plan.window else ledger.still_pending(ledger.due(held[0]), str(folder))
    return [f"Recorded outcomes that do not count yet: {amounts}. Those that come first are no fair sample, and {why}"]


def stall(ledger: Ledger, folder: FolderName, columns: Iterable[str]) -> str:
    """Empty unless pending outcomes hold back most of the recorded ones, or a few of them a good part.

    That is how a finished survey with some absent people looks. Only the user knows that they will never answer.
    """
    plan = ledger.plan
    for name in () if plan.window else filter(plan.measures.__contains__, columns):
        values, due = np.asarray(ledger.units.whole().values[name]), ledger.due(name)
        counted, held = (np.count_nonzero(part < NEVER) for part in (values[:due], values[due:]))
        pending = np.count_nonzero(np.isnan(values))
        if held > counted or (held > FEW * pending and FEW * held > counted):
            which = ["--outcome", name] * len(plan.measures[1:2])
            closing = shlex.join(["neyman", "record", str(folder), "--rest-missing", *which])
            return (
                f"Only {counted:,} of the {counted + held:,} recorded outcomes{f' of {name}' * bool(which)} can be "
                f"analysed: the earlier unit '{ledger.units.cells['unit'][due]}' is still pending, and outcomes that "
                f"come first are no fair sample. If the {pending:,} pending will never come, run `{closing}`. "
                "If they are only slow, wait for them."
            )
    return ""


def _numbers(ledger: Ledger, name: str, rows: int) -> Floats:
    if name in ledger.plan.measures:
        return np.concatenate(
            [outcomes_of(ledger, name, 0, ledger.due(name)), np.full(rows - ledger.due(name), np.nan)]
        )
    typed = typed_traits(ledger, {name: ledger.units.cells[name][:rows]}, [name])[name]
    return np.full(rows, np.nan) if isinstance(typed, Labels) else typed  # a baseline that has been blank so far


def _stored(ledger: Ledger, lists: Sequence[str], flag: str, rows: int) -> dict[str, Floats | Labels]:
    traits, columns = ledger.plan.traits, dict[str, Floats | Labels]()
    for text in (each for listed in lists for each in split_list(listed, whole=traits)):
        if (name := text.removesuffix(":as=category")) not in traits:
            kept = f"It keeps {listing(traits)}. " * bool(traits)
            raise NeymanError(f"The folder has no column '{name}' for {flag}. {kept}Use `neyman export`, and add it.")
        cells = {name: ledger.units.cells[name][:rows]}
        columns |= typed_traits(ledger, cells, [name]) if name == text else {name: labels_of(cells[name])}
    return columns
