"""Weights that make up for shares that changed between batches, where a table holds no probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np

from neyman_cli.model.shares import GroupCounts, own_shares


def balanced_over_batches(table: Any) -> Any:
    """Any table, for commands that pool the batches: with weights under which a batch counts the same in every arm."""
    if not getattr(table, "batch", None) or getattr(table, "p_drawn", None) is not None:
        return table
    batch, arms, units = table.batch.codes, len(table.arms), getattr(table, "n", None)
    counts = GroupCounts.of(batch, table.arm, arms, units)
    if not counts.shift:
        return table
    note = "The arms' shares changed between batches, so each batch is given the same weight in every arm."
    if len(counts.n) < arms * len(table.batch.names):
        note += " Some batches lack an arm, so a trend can still pass for an effect here; `neyman analyze` avoids that."
    if units is None:
        return replace(table, notes=[*table.notes, note], p_drawn=own_shares(batch, table.arm, arms))
    return replace(table, notes=[*table.notes, note], weight=np.bincount(batch, units)[batch])
