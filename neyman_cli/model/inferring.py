"""The one place that works out from a table how its units were assigned."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.model.data import ArmSummary, Labels, Log, Table
from neyman_cli.model.groups import own_shares
from neyman_cli.model.randomization import Randomization

MIN_PROBABILITY = 1e-12  # of an arm that was drawn
PLAUSIBLE_Z = 4.0
STRETCHES = 20
UNITS_PER_ARM = 10  # in a stretch, at the least
MIN_STEPS = 7  # so many outcomes in order, by chance, are rarer than 1 in 1,000

AnyTable = TypeVar("AnyTable", bound=Table)


def infer(table: Log | ArmSummary) -> Randomization:
    """What the table shows of the design. Its `notes` say what was assumed."""
    batch = table.batch if table.batch and len(table.batch.names) > 1 else None
    if isinstance(table, ArmSummary):
        return Randomization(arms=table.arms, rows=len(table.arm), arm=table.arm, n=table.n, batch=batch)
    rows, notes = len(table.arm), []
    if batch is None and (runs := _runs_with_dropped_arms(table)) is not None:
        batch, notes = _stand_ins(runs, "runs of equal probabilities")
    if batch and 2 * len(batch.names) > rows:  # the column only numbers the units
        batch = None
    ordered = (name for name, values in table.outcomes.items() if _in_order(values, len(batch.names) if batch else 1))
    return Randomization(
        arms=table.arms,
        rows=rows,
        probabilities=table.probabilities,
        block=table.block,
        cluster=table.cluster,
        batch=batch,
        arm=table.arm,
        p_drawn=table.p_drawn,
        sorted_outcome=next(ordered, None),
        notes=tuple(notes),
    )


def pooled(table: AnyTable) -> AnyTable:
    """For commands that pool the batches: the table with weights under which a batch counts the same in every arm."""
    if not isinstance(table, Log | ArmSummary) or (isinstance(table, Log) and table.p_drawn is not None):
        return table
    design = infer(table)
    if not (design.batch and design.shares_shift):
        return table
    batch, arms = design.batch.codes, len(design.arms)
    note = "The arms' shares changed between batches, so each batch is given the same weight in every arm."
    if len(design.by_batch.n) < arms * design.batches:
        note += " Some batches lack an arm, so a trend can still pass for an effect here; `neyman analyze` avoids that."
    if isinstance(table, Log):
        return replace(table, notes=[*table.notes, note], p_drawn=own_shares(batch, design.arm, arms))
    return replace(table, notes=[*table.notes, note], weight=design.batch_sizes[batch])


def in_batches(table: AnyTable) -> AnyTable:
    """For commands that do not weight: where the probabilities vary and no column names batches, find some."""
    if not isinstance(table, Log) or table.batch or not (design := infer(table)).adaptive:
        return table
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


def _runs_with_dropped_arms(log: Log) -> Ints | None:
    """Where an arm was dropped, a batch starts wherever the probabilities change, if that leaves enough to compare."""
    if log.probabilities is None or log.probabilities.min() > 0:
        return None
    codes = np.concatenate([[0], np.cumsum((log.probabilities[1:] != log.probabilities[:-1]).any(axis=1))])
    return codes if 0 < 2 * len(log.arms) * codes[-1] < len(codes) else None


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


def with_planned_probabilities(log: Log, split: tuple[float, ...]) -> Log:
    if len(split) != len(log.arms):
        raise NeymanError(f"--split gives {len(split)} shares, and {log.source} has {len(log.arms)} arms.")
    shares = np.array(split) / sum(split)
    return replace(log, p_drawn=shares[log.arm], probabilities=np.broadcast_to(shares, (len(log.arm), len(shares))))
