"""The one place that works out from a table how its units were assigned."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import TypeVar

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.core.errors import NeymanError
from neyman_cli.model.data import ArmSummary, Dataset, Dropped, Labels, Log
from neyman_cli.model.groups import GroupCounts, sum_by
from neyman_cli.model.randomization import Randomization, shares_of

MIN_PROBABILITY = 1e-12  # of an arm that was drawn
PLAUSIBLE_Z = 4.0
STRETCHES = 20
UNITS_PER_ARM = 10  # in a stretch, at the least
MIN_STEPS = 7  # so many outcomes in order, by chance, are rarer than 1 in 1,000

AnyTable = TypeVar("AnyTable", bound=Dataset)


def infer(table: Log | ArmSummary) -> Randomization:
    """What the table shows of the design. Its `notes` say what was assumed."""
    batch = table.batch if table.batch and len(table.batch.names) > 1 else None
    if isinstance(table, ArmSummary):
        return Randomization(arms=table.arms, rows=len(table.arm), arm=table.arm, n=table.n, batch=batch)
    rows, notes = len(table.arm), []
    if batch and 2 * len(batch.names) > rows:
        batch, notes = None, ["The batches are not used: most hold one row, so they only number the units."]
    if batch is None and (runs := _runs_of_equal_rows(table)) is not None:
        batch, notes = _stand_ins(runs, "runs of equal probabilities")
    ordered = (name for name, values in table.outcomes.items() if _in_order(values, len(batch.names) if batch else 1))
    return Randomization(
        arms=table.arms,
        rows=rows,
        probabilities=table.probabilities,
        block=table.block,
        cluster=table.cluster,
        batch=batch,
        balance=table.balance,
        replay=table.replay,
        arm=table.arm,
        p_drawn=table.p_drawn,
        sorted_outcome=next(ordered, None),
        notes=tuple(notes),
    )


def pooled(table: AnyTable) -> AnyTable:
    """For commands that pool the rows: the table with weights under which each stratum counts the same in every arm.

    Where shares differ, no weight can stand in for an arm that a stratum lacks, so such strata are left out.
    """
    if not isinstance(table, Log | ArmSummary):
        return table
    design = infer(table)
    if design.p_own is None:
        return table
    p_own, notes, complete = design.p_own, list(table.notes), _could_get_every_arm(design)
    what = "batch" if design.block is None else "block" if design.batch is None else "block of each batch"
    if not complete.any():
        raise NeymanError(
            f"{table.source}: the arms' shares change, and no {what} holds every arm, so a trend could pass for an "
            "effect. Keep the arms that ran together with --where, or use `neyman analyze`."
        )
    if design.p_drawn is None:
        notes.append(f"The arms' shares differ, so each {what} is given the same weight in every arm.")
    lost = sum_by(design.arm[~complete], len(design.arms), None if design.n is None else design.n[~complete])
    reason = f"{what.split()[-1]} that lacks an arm" if design.probabilities is None else "probability of 0 for an arm"
    dropped = table.dropped + [Dropped(reason, arm, int(n)) for arm, n in zip(design.arms, lost, strict=True) if n]
    if isinstance(table, Log):
        log = replace(table, notes=notes, dropped=dropped, p_drawn=p_own)
        return log if complete.all() else log.take(np.flatnonzero(complete))
    weight = table.n / np.where(table.n > 0, p_own, 1)
    return replace(table, notes=notes, dropped=dropped, weight=weight, n=np.where(complete, table.n, 0))


def _could_get_every_arm(design: Randomization) -> Mask:
    drawn = design.counts > 0
    if design.probabilities is not None:
        return np.logical_and.reduce([column > 0 for column in compress(design.probabilities.T, drawn)])
    if design.strata is None or (design.p_drawn is not None and design.smallest > 0):
        return np.ones(design.rows, bool)
    cells = GroupCounts.of(design.strata.codes, design.arm, len(design.arms), design.n)
    return (np.bincount(cells.group, minlength=len(design.strata.names)) == drawn.sum())[design.strata.codes]


def in_batches(table: AnyTable) -> AnyTable:
    """For commands that do not weight: where the probabilities vary and no column names batches, find some."""
    if not isinstance(table, Log) or not (design := infer(table)).adaptive or (table.batch and not design.notes):
        return table
    if design.batch:
        return replace(table, batch=design.batch, notes=[*table.notes, *design.notes])
    most = design.rows // (UNITS_PER_ARM * len(design.arms))
    stretches = min(STRETCHES, most)
    if (sets := _sets_of_equal_rows(design)) is not None and sets.max() < most:
        batch, notes = _stand_ins(sets, "sets of rows with equal probabilities")
    elif stretches < 2 or np.count_nonzero(np.diff(design.arm)) < stretches * len(design.arms):  # or sorted by arm
        return replace(table, notes=[*table.notes, "The probabilities are not used: the rows form no batches."])
    else:
        batch, notes = _stand_ins(np.arange(design.rows) * stretches // design.rows, "equal stretches of rows")
    return replace(table, batch=batch, notes=table.notes + notes)


def fitting_reading(readings: Mapping[str, tuple[Floats, int]], arm: Ints, margin: float = 2) -> str | None:
    """Of two readings, each the probabilities of one arm with its code, the only one whose weights average 1."""
    (low, best), (high, _) = sorted((_misfit(*reading, arm), name) for name, reading in readings.items())
    return best if low < PLAUSIBLE_Z < high and high - low > margin else None


def _misfit(p_treated: Floats, treated: int, arm: Ints) -> float:
    """How many standard errors the other arm's mean weight lies from 1."""
    drawn = np.maximum(1 - p_treated[arm == 1 - treated], MIN_PROBABILITY)
    if (drawn == MIN_PROBABILITY).any():
        return np.inf
    return float(abs(np.sum(1 / drawn) - np.sum(arm >= 0)) / np.sqrt(max(np.sum((1 - drawn) / drawn**2), 1.0)))


def _runs_of_equal_rows(log: Log) -> Ints | None:
    """A batch starts wherever the probabilities change, if that leaves enough rows to compare in each.

    Where an arm was dropped no weight can stand in for it, so shorter runs have to do.
    """
    if log.probabilities is None or len(log.arm) < 2:
        return None
    changes = np.zeros(len(log.arm), bool)
    for column in log.probabilities.T:
        changes[1:] |= column[1:] != column[:-1]
    dropped = log.probabilities.min() == 0
    if not 0 < (2 if dropped else UNITS_PER_ARM) * len(log.arms) * np.count_nonzero(changes) < len(changes):
        return None
    codes = np.cumsum(changes, dtype=np.int32)
    # A rule that sat at its bound for long makes long runs too, between rows that each have a probability of their own.
    return codes if dropped or np.bincount(codes)[:-1].min() >= 2 * len(log.arms) else None


def _sets_of_equal_rows(design: Randomization) -> Ints | None:
    """Rows with the same probabilities can be compared wherever they stand."""
    if design.probabilities is None:
        return None
    mixed = design.probabilities @ np.sqrt(np.arange(2, len(design.arms) + 2))
    _, first, codes = np.unique(mixed.round(12), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def _stand_ins(codes: Ints, what: str) -> tuple[Labels, list[str]]:
    count = int(codes.max()) + 1
    note = f"The probabilities change and no column names batches, so {count:,} {what} stand in for them."
    return Labels(codes, tuple(map(str, range(1, count + 1)))), [note]


def _in_order(values: Floats, stretches: int) -> bool:
    """Whether the values were sorted, if only within each of so many stretches."""

    def turns(part: Floats) -> int:
        return int(min(np.count_nonzero(part[1:] > part[:-1]), np.count_nonzero(part[1:] < part[:-1])))

    if turns(values[: 100 * stretches + 10_000]) >= stretches:  # settled at once for most logs
        return False
    values = values[~np.isnan(values)]
    if turns(values) >= stretches:
        return False
    return len(values) - np.unique(values, return_counts=True)[1].max(initial=0) >= MIN_STEPS * stretches


def with_planned_probabilities(log: Log, split: Sequence[float] | Mapping[str, float]) -> Log:
    shares = shares_of(split, log.arms)
    return replace(log, p_drawn=shares[log.arm], probabilities=np.broadcast_to(shares, (len(log.arm), len(shares))))
