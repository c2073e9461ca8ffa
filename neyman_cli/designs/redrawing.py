"""The other assignments that a finished trial's design could have made, for tests that compare with them."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, combinations, islice, product
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.progress import progress_bar
from neyman_cli.core.streams import run_keys
from neyman_cli.designs.lottery import LARGEST_GROUP, Lottery, id_order
from neyman_cli.model.groups import blocks, cross, one_for_each, own_shares, rows_by
from neyman_cli.model.randomization import Randomization

CHUNK_ENTRIES = 2**18  # runs x units that are held at once
LUMPY_LEVEL = 0.05

SPLIT_CLUSTERS = (
    "Some clusters hold several arms, yet their rows were not drawn one by one. The test takes a cluster's rows of "
    "one arm as drawn together, which is an approximation."
)
NOT_OUR_DRAW = (
    "These arms are not a draw that `neyman randomize` could make from these rows with this --balance, as when rows "
    "were removed since. The test therefore ignores the balancing, which makes its p-values too large if anything."
)


class DrawnUnits(NamedTuple):
    """What got an arm by one draw: a cluster, its rows of one arm where it holds several, or else a row."""

    of_row: Ints
    row: Ints  # one of each
    arm: Ints
    stratum: Ints

    @classmethod
    def of(cls, design: Randomization) -> "DrawnUnits":
        of_row = row = np.arange(design.rows)
        if design.cluster and (design.whole_clusters or _lumpy(design)):
            parts, _ = cross(design.cluster.codes, design.arm, len(design.arms))
            of_row = (np.cumsum(np.bincount(parts) > 0) - 1)[parts]
            row = one_for_each(of_row, int(of_row.max()) + 1, row)
        stratum = design.strata.codes[row] if design.strata else np.zeros(len(row), np.intp)
        return cls(of_row, row, design.arm[row], stratum.astype(np.intp))

    def counts(self, arms: int) -> Ints:
        """Strata x arms."""
        strata = int(self.stratum.max()) + 1
        return np.bincount(self.stratum * arms + self.arm, minlength=strata * arms).reshape(strata, arms)


def _lumpy(design: Randomization) -> bool:
    """Whether the clusters' rows share arms more than rows drawn one by one within strata would, by Pearson's test."""
    from scipy.special import chdtrc

    assert design.cluster
    stratum, arms = design.strata.codes if design.strata else np.zeros_like(design.arm), len(design.arms)
    part, _ = cross(stratum, design.cluster.codes, len(design.cluster.names))
    statistic = (own_shares(part, design.arm, arms) / own_shares(stratum, design.arm, arms)).sum() - design.rows
    parts, strata = (np.count_nonzero(np.bincount(codes)) for codes in (part, stratum))
    return bool(parts > strata and chdtrc((parts - strata) * (arms - 1), statistic) < LUMPY_LEVEL)


def balanced_again(design: Randomization, drawn: DrawnUnits, ids: Any = None) -> Lottery | None:
    """The lottery for the drawn units, if it could have given them their arms. `ids` undo a sorting of the file."""
    planned = replace(design, shares=planned_shares(design, np.bincount(drawn.arm, minlength=len(design.arms))))
    for order in [None] if ids is None else [id_order(ids), None]:
        lottery = Lottery.of(planned, order=order)
        if lottery.could_give(design.arm):
            return replace(lottery, place=lottery.place[drawn.row])
    return None


def planned_shares(design: Randomization, counts: Ints) -> Floats:
    """As stated, or else the simplest that exact counts would have turned into these."""
    if design.shares is not None:
        return design.shares
    if design.probabilities is not None and not design.adaptive:
        return design.probabilities[0] / design.probabilities[0].sum()
    for size in range(2, LARGEST_GROUP + 1):
        parts = np.rint(counts * size / counts.sum())
        if parts.sum() == size and (abs(counts - counts.sum() * parts / size) < 1).all():
            return parts / size
    return counts / counts.sum()


def sum_over_runs(count: Callable[[Any], np.ndarray], draws: int, seed: int, units: int) -> np.ndarray:
    """Add up what `count` makes of each chunk of the runs' keys. The chunks never depend on the threads."""
    chunks = [range(draws)[part] for part in blocks(draws, max(CHUNK_ENTRIES // units, 1))]
    with ThreadPoolExecutor(os.cpu_count()) as pool, progress_bar("Drawing again", len(chunks)) as advance:
        total: Any = 0
        for part in pool.map(lambda runs: count(run_keys(seed, runs)), chunks):
            total = total + part
            advance(1)
    return total


def ways(counts: Ints, most: int) -> int | None:
    """The assignments that keep these strata x 2 counts, if there are at most `most`."""
    total = 1
    for first, second in counts.tolist():
        if min(first, second) > most.bit_length() or (total := total * math.comb(first + second, first)) > most:
            return None
    return total


def every_assignment(stratum: Ints, counts: Ints) -> Iterator[Ints]:
    """All assignments to arms 0 and 1 that keep the counts, in chunks of runs x units."""
    usual = counts.argmax(axis=1)[stratum]
    members: Sequence[Ints] = rows_by(stratum, len(counts))
    choices = product(
        *(combinations(rows.tolist(), few) for rows, few in zip(members, counts.min(axis=1), strict=True))
    )
    while chunk := [list(chain(*choice)) for choice in islice(choices, max(CHUNK_ENTRIES // len(stratum), 1))]:
        arms = np.tile(usual, (len(chunk), 1))
        arms[np.arange(len(chunk))[:, None], np.array(chunk, np.intp)] ^= 1
        yield arms
