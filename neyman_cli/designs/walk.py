"""Give out the arms within matched groups so that the covariates' differences cancel. Compiled.

One arm is split off at a time. Two undecided neighbours duel: their chances move in opposite directions until one of
them is 0 or 1, and a survivor goes on to the next. Many duels move at once, as in the Gram-Schmidt walk of Harshaw,
Sävje, Spielman and Zhang (2024): the oldest leads, and a ridge regression moves the others so as to cancel it. Every
step has mean zero, so each unit keeps its chance. Plain loops in a fixed order make the draw the same on any machine.
"""

import math
from typing import Any, NamedTuple

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.streams import child_key, uniform

PENALTY = 2.0
AT_THE_END = 1e-12
UNDECIDED = -1


class Field(NamedTuple):
    """The units that compete for one arm. A unit's chance is its `mass` over its cell's `capacity`."""

    cell: Ints
    group: Ints
    mass: Ints  # 0 once decided
    capacity: Ints
    undecided: Ints  # by group
    waiting: Ints  # a unit without a rival, or -1: one place for each group, then one for each cell


class Window(NamedTuple):
    """The duels under way, one in each slot."""

    first: Ints  # -1 in an empty slot
    second: Ints
    began: Ints
    room_up: Floats  # how far the first unit's chance can rise
    room_down: Floats
    gaps: Floats  # terms x slots: the first unit's terms minus the second's
    inverse: Floats  # of the penalty plus the gaps' cross-products
    solved: Floats
    speed: Floats


def walk_runs(terms: Floats, field: Field, window: Window, counts: Ints, keys: Any, drawn: Ints) -> None:
    """`field` and `window` are room to work in, and `counts` holds each run's cells x arms."""
    for run in range(len(keys)):
        own, arm_at = counts[run % len(counts)], drawn[run]
        for unit in range(len(terms)):
            arm_at[unit] = UNDECIDED
        for arm in range(own.shape[1]):
            _enter(field, own, arm, arm_at)
            _walk(terms, field, window, child_key(keys[run], arm), arm, arm_at)


def _enter(field: Field, counts: Ints, arm: int, arm_at: Ints) -> None:
    cell, group, mass, capacity, undecided, waiting = field
    capacity[:], undecided[:], waiting[:] = 0, 0, -1
    for unit in range(len(cell)):
        capacity[cell[unit]] += arm_at[unit] == UNDECIDED
    for unit in range(len(cell)):
        mass[unit] = counts[cell[unit], arm] if arm_at[unit] == UNDECIDED else 0
        if mass[unit] and mass[unit] == capacity[cell[unit]]:
            mass[unit], arm_at[unit] = 0, arm
        undecided[group[unit]] += mass[unit] > 0


def _walk(terms: Floats, field: Field, window: Window, key: Any, arm: int, arm_at: Ints) -> None:
    cell, group, mass, capacity, undecided, waiting = field
    first, second, began, room_up, room_down, gaps, inverse, solved, speed = window
    first[:], room_up[:], gaps[:], inverse[:] = -1, 0.0, 0.0, 0.0
    for term in range(len(inverse)):
        inverse[term, term] = 1 / PENALTY
    upcoming = duels = steps = 0
    while True:
        leader = -1
        for slot in range(len(first)):
            if min(room_up[slot], room_down[slot]) < AT_THE_END:
                unit = rival = -1
                if first[slot] >= 0:
                    _count_gap(gaps, inverse, solved, slot, -1.0)
                    ahead, behind = (
                        (first[slot], second[slot]) if room_up[slot] < AT_THE_END else (second[slot], first[slot])
                    )
                    unit = _settle(field, ahead, behind, arm, arm_at)
                while rival < 0 and (unit >= 0 or upcoming < len(mass)):
                    if unit < 0:
                        unit, upcoming = upcoming, upcoming + 1
                    if mass[unit]:
                        place = group[unit] if undecided[group[unit]] > 1 else len(undecided) + cell[unit]
                        rival = waiting[place]
                        waiting[place] = unit if rival < 0 else -1
                    if rival < 0:
                        unit = -1
                first[slot], second[slot], began[slot], room_up[slot], room_down[slot] = unit, rival, duels, 1.0, 1.0
                for term in range(len(gaps)):
                    gaps[term, slot] = terms[unit, term] - terms[rival, term] if unit >= 0 else 0.0
                if unit >= 0:
                    whole, duels = capacity[cell[unit]], duels + 1
                    room_up[slot] = min(whole - mass[unit], mass[rival]) / whole
                    room_down[slot] = min(mass[unit], whole - mass[rival]) / whole
                    _count_gap(gaps, inverse, solved, slot, 1.0)
            if first[slot] >= 0 and (leader < 0 or began[slot] < began[leader]):
                leader = slot
        if leader < 0:
            return
        _aim(gaps, inverse, solved, leader, speed)
        _step(room_up, room_down, speed, uniform(key, steps))
        steps += 1


def _settle(field: Field, ahead: int, behind: int, arm: int, arm_at: Ints) -> int:
    """End a duel. Gives the unit that now needs a rival, or -1."""
    cell, group, mass, capacity, undecided, waiting = field
    total, whole = mass[ahead] + mass[behind], capacity[cell[ahead]]
    if total >= whole:
        arm_at[ahead], ahead, behind, total = arm, behind, ahead, total - whole
    mass[ahead], mass[behind] = total, 0
    undecided[group[behind]] -= 1
    if total:
        return ahead
    undecided[group[ahead]] -= 1
    if undecided[group[ahead]] != 1:
        return -1
    alone, waiting[group[ahead]] = waiting[group[ahead]], -1  # it has no one left to wait for
    return alone


def _solve(gaps: Floats, inverse: Floats, solved: Floats, slot: int) -> float:
    """Multiply the slot's gap by the inverse, into `solved`. Gives its product with the gap."""
    for other in range(len(solved)):
        solved[other] = 0.0
    for term in range(len(solved)):
        gap = gaps[term, slot]
        for other in range(len(solved)):
            solved[other] += inverse[term, other] * gap
    leverage = 0.0
    for term in range(len(solved)):
        leverage += solved[term] * gaps[term, slot]
    return leverage


def _count_gap(gaps: Floats, inverse: Floats, solved: Floats, slot: int, sign: float) -> None:
    """Add a gap to the inverse, or take it out, by the Sherman-Morrison formula."""
    scale = sign / (1.0 + sign * _solve(gaps, inverse, solved, slot))
    for term in range(len(solved)):
        own = solved[term]
        for other in range(len(solved)):
            inverse[term, other] -= own * solved[other] * scale


def _aim(gaps: Floats, inverse: Floats, solved: Floats, leader: int, speed: Floats) -> None:
    scale = -1.0 / (1.0 - _solve(gaps, inverse, solved, leader))
    for slot in range(len(speed)):
        speed[slot] = 0.0
    for term in range(len(solved)):
        weight = solved[term] * scale
        for slot in range(len(speed)):
            speed[slot] += gaps[term, slot] * weight
    speed[leader] = 1.0


def _step(room_up: Floats, room_down: Floats, speed: Floats, chance: float) -> None:
    """Go forward or back until a duel ends, with the odds that keep the mean."""
    forward = backward = math.inf
    for slot in range(len(speed)):
        rising, time = speed[slot] > 0.0, 1.0 / abs(speed[slot])
        forward = min(forward, time * (room_up[slot] if rising else room_down[slot]))
        backward = min(backward, time * (room_down[slot] if rising else room_up[slot]))
    time = forward if chance * (forward + backward) < backward else -backward
    for slot in range(len(speed)):
        room_up[slot] -= time * speed[slot]
        room_down[slot] += time * speed[slot]
