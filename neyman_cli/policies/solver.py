"""Find the split that is worth most if kept for the whole budget. These functions are compiled; see `kernels`.

Shares are floor + free w^2 with |w| = 1, which removes the square-root singularity at a share of 0 and leaves a
well-scaled problem. The value is not concave, so the search also moves between sets of arms. The leader comes first,
and then the other arms by their promise.
"""

import math
from typing import NamedTuple

from neyman_cli.core.arrays import Floats
from neyman_cli.policies.quadrature import Integral, expected_top

PANEL_WIDTH = 3.0
ROUGH, FINE = 1e-3, 1e-6  # the variance of the arms' marginal values, over their squared mean, at which a climb ends
MOST_STEPS = 200
PATIENCE = 3  # steps in a row that go downhill, after which the slope is only the quadrature's error
CANDIDATES = 4  # the arms outside the split that are tried for a place in it

# Toggle the leader; add an arm; drop the smallest share; swap it, or the last member, for an outsider; and, from a
# small split, start afresh with the leader and one arm, evenly or nearly all on that arm.
MOVES = 7
LEADER, ADD, DROP, SWAP, SWAP_LAST, PAIR, SOLO = range(MOVES)


class Task(NamedTuple):
    mean: Floats  # 0 for the k-th best arm
    variance: Floats
    signal: Floats  # variance x budget / noise variance
    reward: Floats  # what a whole share earns during the experiment
    floor: float
    sd: Floats  # room for the sd of each arm's final mean
    integral: Integral


def value_of(task: Task, roots: Floats, marginal: Floats) -> float:
    """Scale `roots` to length 1 and value their split. `marginal` gets the derivative by each share."""
    mean, variance, signal, reward, floor, sd, integral = task
    arms, squares, value = len(mean), 0.0, 0.0
    for arm in range(arms):
        squares += roots[arm] ** 2
    shrink = 1.0 / math.sqrt(squares)
    for arm in range(arms):
        roots[arm] *= shrink
        share = floor + (1.0 - arms * floor) * roots[arm] ** 2
        sd[arm], marginal[arm] = 0.0, 0.0
        value -= max(mean[arm], 0.0)  # so that the value is the gain over picking now
        if share > 0.0:
            left = 1.0 / (1.0 + signal[arm] * share)
            sd[arm] = math.sqrt(variance[arm] * signal[arm] * share * left)
            marginal[arm] = 0.5 * sd[arm] * left / share
            value += reward[arm] * share
    value += expected_top(mean, sd, PANEL_WIDTH, integral)
    for arm in range(arms):
        marginal[arm] = marginal[arm] * integral.by_sd[arm] + reward[arm]
    return value


def climb(task: Task, roots: Floats, tolerance: float, room: Floats) -> float:
    """Move `roots` uphill by gradient steps of Barzilai-Borwein length, and return the value there."""
    marginal, slope, trial, moved = room[0], room[1], room[2], room[3]
    arms = len(roots)
    value, step, size, average = value_of(task, roots, marginal), 0.0, 0.0, 0.0
    stalled = 0
    for count in range(MOST_STEPS):
        average, size, steepness, length, bend = 0.0, 1e-300, 0.0, 0.0, 0.0
        for arm in range(arms):
            average += roots[arm] ** 2 * marginal[arm]
            size += roots[arm] ** 2 * (abs(marginal[arm] - task.reward[arm]) + abs(task.reward[arm]))
        for arm in range(arms):
            new_slope = roots[arm] * (marginal[arm] - average)
            steepness += new_slope**2
            length += moved[arm] ** 2
            bend += moved[arm] * (slope[arm] - new_slope)
            slope[arm] = new_slope
        if steepness <= tolerance * size**2 or stalled == PATIENCE:
            break
        step = 0.5 / size if count == 0 else length / bend if bend > 0.0 else 4.0 * step
        step = min(step, 0.4 / math.sqrt(steepness))
        reached = -math.inf
        for _ in range(8):
            for arm in range(arms):
                trial[arm] = roots[arm] + step * slope[arm]
            reached = value_of(task, trial, marginal)
            if reached >= value - 1e-5 * size:  # the slack is the quadrature's error
                break
            step *= 0.3
        else:
            return value
        value, stalled = reached, stalled + 1 if reached < value else 0
        for arm in range(arms):
            moved[arm], roots[arm] = trial[arm] - roots[arm], trial[arm]
    for arm in range(arms):  # a share on its way to 0 never quite arrives
        if roots[arm] ** 2 < 10.0 * tolerance / arms and marginal[arm] < average - 0.2 * size:
            roots[arm] = 0.0
    return value


def best_equal_split(task: Task, roots: Floats, marginal: Floats) -> None:
    """Set `roots` to equal shares on the first m arms, for the best m of a rising ladder."""
    arms = len(roots)
    best, best_count, count, misses = -math.inf, 1, 0, 0
    while count < arms and misses < 2:
        count = min(arms, max(count + 1, int(1.4 * count)))
        for arm in range(arms):
            roots[arm] = arm < count
        value = value_of(task, roots, marginal)
        misses += 1
        if value > best:
            best, best_count, misses = value, count, 0
    for arm in range(arms):
        roots[arm] = arm < best_count


def propose(task: Task, roots: Floats, move: int, trial: Floats, marginal: Floats) -> bool:
    """Set `trial` to a neighbour of `roots`, or return False if the move does not apply."""
    arms, members, weakest = len(roots), 0, 0
    for arm in range(arms):
        trial[arm] = roots[arm]
        if roots[arm] != 0.0:
            members += 1
            if weakest == 0 or move == SWAP_LAST or abs(roots[arm]) <= abs(roots[weakest]):
                weakest = arm
    if move == SWAP_LAST and members - (roots[0] != 0.0) < 2:  # SWAP has just tried the same
        return False
    entry = 1.0 / math.sqrt(members)
    if move == LEADER:
        trial[0] = 0.0 if roots[0] else 0.7 * entry
        return weakest > 0
    if move == DROP:
        trial[weakest] = 0.0
        return members > 1
    if move in (PAIR, SOLO):
        if members > 3:
            return False
        for arm in range(arms):
            trial[arm] = 0.0
        trial[0], entry = 1.0, 0.7 if move == PAIR else 5.0
    elif move != ADD:
        entry, trial[weakest] = abs(roots[weakest]), 0.0
    best, joiner, tried = -math.inf, 0, 0
    for outsider in range(1, arms):
        if trial[outsider] == 0.0 and (outsider != weakest or move >= PAIR) and tried < CANDIDATES:
            tried += 1
            trial[outsider] = entry
            value = value_of(task, trial, marginal)
            entry, trial[outsider] = trial[outsider], 0.0
            if value > best:
                best, joiner = value, outsider
    trial[joiner] = entry
    return joiner > 0


def search(task: Task, moves: int, roots: Floats, room: Floats) -> None:
    """Leave in `roots` the best split found in so many `moves`. `room` has five rows of the same length."""
    trial = room[4]
    best_equal_split(task, trial, room[0])
    best, move, failures, ready = -math.inf, 0, 0, True
    for tried in range(moves):  # a move that works is tried again
        value = climb(task, trial, ROUGH, room) if ready else -math.inf
        if value - 2e-4 * abs(value) > best:
            best, failures = value, 0
            for arm in range(len(roots)):
                roots[arm] = trial[arm]
        else:
            move, failures = (move + 1) % MOVES, failures + 1
            if failures == MOVES:
                break
        ready = tried + 1 < moves and propose(task, roots, move, trial, room[0])
    climb(task, roots, FINE, room)
