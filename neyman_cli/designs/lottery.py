"""Draw the arms of a whole roster: exact counts in every block and overall, whole clusters, and balanced columns."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core import streams
from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.core.streams import child_key, uniform
from neyman_cli.designs import counts, matching, walk
from neyman_cli.designs.arithmetic import whole_parts
from neyman_cli.designs.counts import TICKETS, tickets_of
from neyman_cli.designs.terms import balance_terms
from neyman_cli.model.groups import one_for_each, sum_by
from neyman_cli.model.randomization import Randomization

LARGEST_GROUP = 24
USUAL_GROUP = 8  # where no small group holds the shares exactly
LEAST_WINDOW = 64
MATCHING_BUDGET = 2**22  # units x the units that each is compared with
WORTH_COMPILING = 20_000  # fractions to round

_COMPILING = threading.Lock()


class Matched(NamedTuple):
    """By place. A group's places are adjacent, and the groups whose units differ most come first."""

    terms: Floats
    cell: Ints
    group: Ints


@dataclass(frozen=True, eq=False)
class Lottery:
    """A roster made ready for drawing. Each unit or cluster has a place, and each place lies in a cell.

    A cell is a block. Under balancing, the units that a block's matched groups leave over form a cell of their own.
    """

    shares: Floats
    place: Ints  # of each row
    sizes: Ints  # of each cell
    stratum: Ints  # of each cell, as the design numbers them
    matched: Matched | None = None

    @classmethod
    def of(cls, design: Randomization, in_waves: bool = False, order: Ints | None = None) -> "Lottery":
        """`in_waves` says that each draw will bring its own shares. The rows are drawn as if they stood in `order`."""
        if order is not None:
            lottery = cls.of(design.take(order), in_waves)
            return replace(lottery, place=one_for_each(order, len(order), lottery.place))
        shares = np.full(len(design.arms), 1 / len(design.arms)) if design.shares is None else design.shares
        unit = _by_appearance(design.cluster.codes)[0] if design.cluster else np.arange(design.rows)
        units = int(unit.max()) + 1
        codes = one_for_each(unit, units, design.strata.codes) if design.strata else np.zeros(units, np.uint8)
        block, stratum = _by_appearance(codes)
        sizes = np.bincount(block)
        if not design.balance:
            order = np.argsort(block.astype(np.min_scalar_type(len(sizes))), kind="stable")
            return cls(shares, _inverse(order)[unit], sizes, stratum)
        parts = None if in_waves else whole_parts(shares.tolist(), LARGEST_GROUP)
        order, matched = _match(balance_terms(design.balance, unit, block), block, sum(parts) if parts else None)
        cell_sizes = np.bincount(matched.cell, minlength=2 * len(sizes))
        return cls(shares, _inverse(order)[unit], cell_sizes, np.repeat(stratum, 2), matched)

    @classmethod
    def of_blocks(cls, sizes: Ints) -> "Lottery":
        """Blocks that lie one after the other, for `deal`."""
        return cls(np.ones(1), np.arange(sizes.sum()), sizes, np.arange(len(sizes)))

    def among(self, rows: Ints, second: Mask) -> tuple["Lottery", Ints]:
        """The matched rows of two arms alone, for `deal`, with the cells x 2 counts that they have."""
        assert self.matched
        kept, place = np.unique(self.place[rows], return_inverse=True)
        matched = Matched(self.matched.terms[kept], self.matched.cell[kept], self.matched.group[kept])
        due = np.bincount(2 * matched.cell[place] + second, minlength=2 * len(self.sizes)).reshape(-1, 2)
        return replace(self, place=place, sizes=due.sum(axis=1), matched=matched), due

    def could_give(self, arm: Ints) -> bool:
        """Whether the rows' arms have the counts that a balanced draw gives each cell and each matched group."""
        assert self.matched
        _, cell, group = self.matched
        got = one_for_each(self.place, len(cell), arm)
        if (got[self.place] != arm).any():
            return False
        groups_fit = False
        for each, share in enumerate(self.shares):
            count, cell_share = np.bincount(group, got == each), np.bincount(cell, got == each)[cell] / self.sizes[cell]
            if (abs(cell_share - share) * self.sizes[cell] > 1 - 1e-6).any():
                return False
            groups_fit |= bool(share and (abs(count - np.bincount(group, cell_share)) < 1 - 1e-6).all())
        return groups_fit  # only the arm that was split off first is sure to

    def draw(self, seed: int, shares: Floats | None = None) -> Ints:
        """Each row's arm. Stored experiments and published seeds depend on this draw: never change it."""
        keys = np.array([int.from_bytes(blake2b(b"%d" % seed, digest_size=8).digest())], np.uint64)
        tickets = self._tickets(None if shares is None else np.atleast_2d(shares)[None])
        if self.matched:
            return self.deal(self._counts(tickets, keys), keys)[0]
        return _sorted_shuffle(self._counts(tickets, keys, WORTH_COMPILING)[0], child_key(keys, _ONE))[self.place]

    def draws(self, keys: Any, shares: Floats | None = None) -> Ints:
        """Runs x rows of arms, each run from its key alone. `shares` is runs x strata x arms, or 1 along an axis."""
        return self.deal(self._counts(self._tickets(shares), keys), keys)

    def deal(self, due: Ints, keys: Any) -> Ints:
        """Runs x rows of arms, given whole counts for runs x cells x arms, or for one run that stands for all."""
        drawn, keys = np.empty((len(keys), self.sizes.sum()), np.int16), child_key(keys, _ONE)
        if self.matched:
            _compiled(walk.walk_runs)(
                self.matched.terms, *_room_to_walk(self.matched, len(self.sizes)), due, keys, drawn
            )
        else:
            _compiled(counts.shuffle_runs)(due, keys, drawn)
        return drawn.take(self.place, axis=1)

    def _tickets(self, shares: Floats | None) -> Ints:
        tickets = tickets_of(np.array(self.shares if shares is None else shares, float, ndmin=3))
        return self.sizes[:, None] * (tickets[:, self.stratum] if tickets.shape[1] > 1 else tickets)

    def _counts(self, tickets: Ints, keys: Any, compiled_from: int = 0) -> Ints:
        whole, fractions = np.divmod(tickets, TICKETS)
        uneven = np.flatnonzero(fractions.any(axis=(0, 2)))
        if not len(uneven):
            return np.ascontiguousarray(whole)
        extra = np.zeros((len(keys), len(uneven), whole.shape[2]), np.int64)
        round_runs = _compiled(counts.round_runs) if extra.size >= compiled_from else counts.round_runs
        with np.errstate(over="ignore"):  # the generator's arithmetic wraps round
            round_runs(np.ascontiguousarray(fractions[:, uneven]), child_key(keys, 0 * _ONE), extra)
        due = np.array(np.broadcast_to(whole, (len(keys), *whole.shape[1:])), order="C")
        due[:, uneven] += extra
        return due


_ONE = np.ones(1, np.uint64)


def coin_draws(design: Randomization, keys: Any, shares: Floats | None = None) -> Ints:
    """Runs x rows of arms, with a toss for each unit or cluster. `shares` is as for `Lottery.draws`."""
    given = design.shares if shares is None else shares
    edges = np.cumsum(np.array(np.ones(len(design.arms)) if given is None else given, float, ndmin=3), axis=2)
    edges = edges[:, design.strata.codes] if design.strata and edges.shape[1] > 1 else edges
    chance = uniform(keys[:, None], design.cluster.codes if design.cluster else np.arange(design.rows))
    return (chance[:, :, None] >= edges[..., :-1] / edges[..., -1:]).sum(axis=2, dtype=np.int16)


def id_order(ids: Any) -> Ints:
    """The rows by their ids, which are Arrow text. Shorter ones come first, so that 9 precedes 10."""
    import pyarrow as pa
    import pyarrow.compute as pc

    lengths = pc.binary_length(ids)
    if pc.max(lengths).as_py() <= 8:  # as one word each, they sort in a third of the time
        words = pa.concat_arrays(pc.ascii_lpad(pa.chunked_array(ids), 8, "\0").chunks).buffers()[2]
        return np.argsort(np.frombuffer(words, ">u8", len(ids)).astype(np.uint64), kind="stable")
    keys = pa.table([lengths, ids], ["length", "id"])
    return np.from_dlpack(pc.sort_indices(keys, [("length", "ascending"), ("id", "ascending")])).astype(np.intp)


def _by_appearance(codes: Ints) -> tuple[Ints, Ints]:
    """The codes renumbered from 0 as they first appear, and the old code of each."""
    first = np.full(int(codes.max()) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    old = np.argsort(first, kind="stable")
    return _inverse(old)[codes], old[: np.count_nonzero(first < len(codes))]


def _inverse(order: Ints) -> Ints:
    return one_for_each(order, len(order), np.arange(len(order)))


def _sort_at_random(block: Ints, key: Any, cargo: Ints) -> Ints:
    """The cargo by block, in a random order within each. One word holds all three, so any sort gives one answer."""
    block_bits, cargo_bits = (np.uint64(max(int(each.max()).bit_length(), 1)) for each in (block, cargo))
    words = child_key(key, np.arange(len(block))) >> (block_bits + cargo_bits) << cargo_bits
    words |= block.astype(np.uint64) << (np.uint64(64) - block_bits) | cargo.astype(np.uint64)
    words.sort()
    return (words & ((np.uint64(1) << cargo_bits) - np.uint64(1))).astype(cargo.dtype)


def _sorted_shuffle(due: Ints, key: Any) -> Ints:
    """The shuffle of `counts.shuffle_runs` by sorting, which for one draw is quicker than loading the compiler."""
    cells, arms = due.shape
    arm = np.repeat(np.tile(np.arange(arms, dtype=np.int16), cells), due.ravel())
    return _sort_at_random(np.repeat(np.arange(cells), due.sum(axis=1)), key, arm)


def _match(terms: Floats, block: Ints, fitting: int | None) -> tuple[Ints, Matched]:
    """The unit at each place, and the groups. `fitting` is the size of a group that holds the shares exactly."""
    size, sizes = max(fitting or USUAL_GROUP, 2), np.bincount(block)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    order = _sort_at_random(block, _ONE, np.arange(len(block)))  # so that ties follow no pattern in the roster
    leaf, spreads = max(min(MATCHING_BUDGET // len(block), 256), 32, 2 * size), np.zeros(len(block))
    _compiled(matching.match)(terms, starts, size, leaf, order, spreads)
    block = block[order]
    within = np.arange(len(block)) - starts[block]
    group = np.cumsum(within % size == 0) - 1
    left_over = (within >= (sizes - sizes % size)[block]) & bool(fitting)
    places = np.argsort(-sum_by(group, int(group[-1]) + 1, spreads)[group], kind="stable")
    return order[places], Matched(terms[order[places]], (2 * block + left_over)[places], group[places])


def _room_to_walk(matched: Matched, cells: int) -> tuple[walk.Field, walk.Window]:
    (units, width), groups = matched.terms.shape, int(matched.group.max()) + 1
    slots = min(max(LEAST_WINDOW, 3 * width), units // 2)
    whole = (np.zeros(size, np.int64) for size in (units, cells, groups, groups + cells, slots, slots, slots))
    mass, capacity, undecided, waiting, first, second, began = whole
    real = map(np.zeros, [slots, slots, (width, slots), (width, width), width, slots])
    field = walk.Field(matched.cell, matched.group, mass, capacity, undecided, waiting)
    return field, walk.Window(first, second, began, *real)


def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    with _COMPILING:
        return _compile_once(function)


@cache
def _compile_once(function: Callable[..., None]) -> Callable[..., None]:
    from neyman_cli.core.compiling import compile_kernel

    return compile_kernel(function, [counts, matching, walk, streams])
