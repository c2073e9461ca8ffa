"""The blocks and clusters that a design-based analysis uses."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.model.assignment import Assignment
from neyman_cli.model.data import Labels, Log
from neyman_cli.model.groups import blocks, cross, one_for_each


class Grouping(NamedTuple):
    block: Labels | None = None
    cluster: Labels | None = None
    weighted: bool = False  # whether probabilities differ inside the blocks, so that units need weights
    notes: tuple[str, ...] = ()


def find_grouping(assignment: Assignment) -> Grouping:
    log = assignment.log
    if log is None:
        return Grouping()
    block, cluster, notes = log.block, log.cluster, []
    if cluster:
        _check_nested(log, cluster)
    if log.batch and assignment.batches > 1 and _batches_matter(assignment, log):
        batch = _first_batches(cluster, log.batch) if cluster else log.batch
        block = _crossed(block, batch) if block else batch
        notes.append(f"Arms are compared within each batch{' of each block' if log.block else ''}.")
    weighted = assignment.adaptive and (block is None or assignment.varies_within(block.codes))
    if weighted and block:
        notes = ["The probabilities differ within blocks, so units are weighted by them and the blocks are not used."]
    return Grouping(None if weighted else block, cluster, weighted, tuple(notes))


def _batches_matter(assignment: Assignment, log: Log) -> bool:
    """Whether batches have to serve as blocks, because nothing else allows for shares that changed between them."""
    if log.cluster and log.batch and _straddler(log.cluster, log.batch.codes) is not None:
        return assignment.shares_shift if log.p_drawn is None else assignment.adaptive
    if log.block:
        return assignment.shares_shift if log.p_drawn is None else assignment.varies_within(log.block.codes)
    if log.p_drawn is None:
        return bool(log.cluster or log.covariates)
    return bool(log.cluster) and assignment.adaptive


def _check_nested(log: Log, cluster: Labels) -> None:
    name = _straddler(cluster, log.arm)
    if name is not None:
        raise NeymanError(
            f"Cluster '{name}' holds units of more than one arm. --cluster names the groups that were assigned whole; "
            "if units were assigned within these groups, give --block instead."
        )
    if log.block and (name := _straddler(cluster, log.block.codes)) is not None:
        raise NeymanError(f"Cluster '{name}' lies in more than one block. Give each cluster an id of its own.")


def _straddler(cluster: Labels, codes: Ints) -> str | None:
    """A cluster whose rows differ in `codes`."""
    usual = one_for_each(cluster.codes, len(cluster.names), codes)
    for part in blocks(len(codes)):
        differs = usual.take(cluster.codes[part]) != codes[part]
        if differs.any():
            return cluster.names[cluster.codes[part][differs.argmax()]]
    return None


def _first_batches(cluster: Labels, batch: Labels) -> Labels:
    """A cluster got its arm in the batch where it first appears."""
    first = np.full(len(cluster.names), len(batch.names), batch.codes.dtype)
    np.minimum.at(first, cluster.codes, batch.codes)
    return batch._replace(codes=first[cluster.codes])


def _crossed(block: Labels, batch: Labels) -> Labels:
    codes, keys = cross(block.codes, batch.codes, len(batch.names))
    pairs = zip(*np.divmod(keys, len(batch.names)), strict=True)
    return Labels(codes, tuple(f"{block.names[first]} in batch {batch.names[second]}" for first, second in pairs))
