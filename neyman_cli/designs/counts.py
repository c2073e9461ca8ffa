"""How many units of each block get each arm, and a plain shuffle of them. The functions run compiled or as they are.

Counts are worked out in whole tickets, so that no rounding error can move a unit.
"""

from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.streams import uniform

TICKETS = 2**6 * 3**3 * 5**4 * 7 * 11 * 13 * 17  # in one unit; the usual shares are whole numbers of them


def tickets_of(shares: Floats) -> Ints:
    """Each arm's part of one unit, along the last axis."""
    running = np.cumsum(shares, axis=-1)
    return np.diff(np.rint(running / running[..., -1:] * TICKETS), prepend=0).astype(np.int64)


def round_runs(fractions: Ints, keys: Any, extra: Ints) -> None:
    """Round each run's blocks x arms fractions to 0 or 1, keeping every mean and every block's total.

    Each arm's total moves by less than 1. This is controlled rounding (Cox 1987): a fractional entry always lies on a
    cycle of such entries, which can rise and fall by turns until one of them is whole.
    """
    blocks, arms = fractions.shape[1:]
    table, order = np.zeros((blocks + 1, arms), np.int64), np.zeros(blocks + 1, np.int64)
    stacks, heights = np.zeros((arms, blocks + 1), np.int64), np.zeros(arms, np.int64)
    rows, columns = np.zeros(arms + 1, np.int64), np.zeros(arms + 1, np.int64)
    for run in range(len(keys)):
        drawn = _stack_blocks(fractions[run % len(fractions)], keys[run], table, order, stacks, heights)
        for arm in range(arms):
            while _open_row(table, stacks, heights, arm, -1) >= 0:
                start, stop = _find_cycle(table, stacks, heights, arm, rows, columns)
                _push_round(table, rows[start:stop], columns[start : stop + 1], uniform(keys[run], drawn))
                drawn += 1
        for block in range(blocks):
            for arm in range(arms):
                extra[run, block, arm] = table[block, arm] // TICKETS


def _stack_blocks(fractions: Ints, key: Any, table: Ints, order: Ints, stacks: Ints, heights: Ints) -> int:
    """Fill the table, with a last row that makes each arm's total whole, and stack its rows in a random order."""
    blocks, arms = fractions.shape
    uneven, order[0] = 1, blocks
    for arm in range(arms):
        table[blocks, arm] = 0
    for block in range(blocks):
        total = 0
        for arm in range(arms):
            table[block, arm] = fractions[block, arm]
            table[blocks, arm] = (table[blocks, arm] - fractions[block, arm]) % TICKETS
            total += fractions[block, arm]
        if total:
            place = 1 + int(uniform(key, uneven) * uneven)
            order[uneven], order[place] = order[place], block
            uneven += 1
    for arm in range(arms):
        heights[arm] = uneven
        for place in range(uneven):
            stacks[arm, place] = order[place]
    return uneven


def _open_row(table: Ints, stacks: Ints, heights: Ints, arm: int, avoided: int) -> int:
    """The topmost row, other than `avoided`, whose entry for the arm is still a fraction, or -1."""
    while heights[arm]:
        top = heights[arm] - 1
        place = top - 1 if stacks[arm, top] == avoided else top
        if table[stacks[arm, place], arm] % TICKETS:
            return stacks[arm, place]
        stacks[arm, place], heights[arm] = stacks[arm, top], top
    return -1


def _find_cycle(table: Ints, stacks: Ints, heights: Ints, arm: int, rows: Ints, columns: Ints) -> tuple[int, int]:
    """Go from column to column, through rows that are fractional in both, until a column comes up again."""
    columns[0], row, stop = arm, -1, 0
    while True:
        row = rows[stop] = _open_row(table, stacks, heights, columns[stop], row)
        column = 0
        while column == columns[stop] or table[row, column] % TICKETS == 0:
            column += 1
        stop += 1
        columns[stop] = column
        for start in range(stop):
            if columns[start] == column:
                if rows[start] != row:
                    return start, stop
                columns[stop] = columns[start + 1]  # the cycle would leave by the row that it came in by
                return start + 1, stop


def _push_round(table: Ints, rows: Ints, columns: Ints, chance: float) -> None:
    """Move tickets round the cycle as far as they go, one way or the other, with the odds that keep the means."""
    forward = backward = TICKETS
    for step in range(len(rows)):
        rising, falling = table[rows[step], columns[step]], table[rows[step], columns[step + 1]]
        forward, backward = min(forward, TICKETS - rising, falling), min(backward, rising, TICKETS - falling)
    moved = forward if chance * (forward + backward) < backward else -backward
    for step in range(len(rows)):
        table[rows[step], columns[step]] += moved
        table[rows[step], columns[step + 1]] -= moved


def shuffle_runs(counts: Ints, keys: Any, drawn: Ints) -> None:
    """Deal each block's counts out in a random order. The blocks lie one after the other."""
    for run in range(len(keys)):
        own, key, arm_at, place = counts[run % len(counts)], keys[run], drawn[run], 0
        for block in range(len(own)):
            start = place
            for arm in range(own.shape[1]):
                alike = place == start  # the first arm's units need no shuffling among themselves
                for _ in range(own[block, arm]):
                    other = place if alike else start + int(uniform(key, place) * (place - start + 1))
                    arm_at[place] = arm_at[other]
                    arm_at[other] = arm
                    place += 1
