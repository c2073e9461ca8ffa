"""Whiten the covariates, and put units that are alike into groups. Compiled.

A last digit can change a group, so every sum is a plain loop in a fixed order, which any machine repeats.
"""

import math

import numpy as np

from neyman_cli.core.arrays import Floats, Ints

SAMPLED_ROWS = 64  # enough to see which term a part is widest in
SWAP_PASSES = 6


def match(terms: Floats, starts: Ints, group: int, leaf: int, order: Ints, spreads: Floats) -> None:
    """Whiten `terms` in place, and arrange `order` within each block so that each `group` of places are alike.

    The units that are left over come last. `spreads` gets each place's distance from the rest of its group.
    """
    _whiten(terms)
    values, distances = np.zeros(len(terms)), np.zeros((leaf, leaf))
    members, near = np.zeros(leaf, np.int64), np.zeros((terms.shape[1], leaf))
    ends = np.zeros(64, np.int64)  # of the parts that are waiting, each half as long as the one before
    for block in range(len(starts) - 1):
        start, ends[0], depth = starts[block], starts[block + 1], 0
        while depth >= 0:
            stop = ends[depth]
            if stop - start > leaf:
                half = (stop - start) // (2 * group) * group
                _halve(terms, order[start:stop], values, half)
                depth += 1
                ends[depth] = start + half
            else:
                _match_leaf(terms, order[start:stop], group, near, distances, members[: stop - start], spreads[start:])
                start, depth = stop, depth - 1


def _whiten(terms: Floats) -> None:
    """By the Cholesky factor of the covariance, with a ridge that matters where terms are rare, many or collinear."""
    units, width = terms.shape
    factor = np.zeros((width, width))
    for unit in range(units):
        for one in range(width):
            for other in range(one + 1):
                factor[one, other] += terms[unit, one] * terms[unit, other]
    for one in range(width):
        for other in range(one + 1):
            rest = (factor[one, other] + (width if one == other else 0.0)) / units
            for earlier in range(other):
                rest -= factor[one, earlier] * factor[other, earlier]
            factor[one, other] = math.sqrt(rest) if one == other else rest / factor[other, other]
    for unit in range(units):
        for one in range(width):
            rest = terms[unit, one]
            for earlier in range(one):
                rest -= factor[one, earlier] * terms[unit, earlier]
            terms[unit, one] = rest / factor[one, one]


def _halve(terms: Floats, units: Ints, values: Floats, half: int) -> None:
    """Bring to the front the `half` units that are lowest in the widest term, by Hoare's selection."""
    widest, most, stride = 0, -1.0, 1 + len(units) // SAMPLED_ROWS
    for term in range(terms.shape[1]):
        spread = 0.0
        for place in range(stride, len(units), stride):
            spread += abs(terms[units[place], term] - terms[units[len(units) - place], term])
        if spread > most:
            widest, most = term, spread
    for place in range(len(units)):
        values[place] = terms[units[place], widest]
    low, high = 0, len(units) - 1
    while low < high:
        pivot, left, right = values[half], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                units[left], units[right] = units[right], units[left]
                left, right = left + 1, right - 1
        if right < half:
            low = left
        if half < left:
            high = right


def _match_leaf(
    terms: Floats, units: Ints, group: int, near: Floats, distances: Floats, members: Ints, spreads: Floats
) -> None:
    size = len(units)
    for one in range(size):
        members[one] = one
        for term in range(len(near)):
            near[term, one] = terms[units[one], term]
    for one in range(size):
        row = distances[one]
        for other in range(size):
            row[other] = 0.0
        for term in range(len(near)):
            column, own = near[term], near[term, one]
            for other in range(size):
                row[other] += (column[other] - own) * (column[other] - own)
        for other in range(size):
            row[other] = math.sqrt(row[other])
    _form_groups(distances, members, group, spreads)
    for start in range(0, size, group):
        part = members[start : start + group]
        if len(part) > 3:
            _form_groups(distances, part, 2, spreads[start:])  # neighbours meet first in the walk
        for place in range(len(part)):
            spreads[start + place] = _distance_to(distances, part[place], part, 0, len(part))
    for place in range(size):
        members[place] = units[members[place]]
    for place in range(size):
        units[place] = members[place]


def _form_groups(distances: Floats, members: Ints, group: int, remoteness: Floats) -> None:
    """The most remote unit takes its nearest ones, again and again, and then units swap groups while that helps."""
    size = len(members)
    grouped = size - size % group
    for place in range(size):
        remoteness[place] = _distance_to(distances, members[place], members, 0, size)
    for place in range(grouped):
        start, best, least = place - place % group, place, math.inf
        for other in range(place, size):
            cost = (
                _distance_to(distances, members[other], members, start, place) if place > start else -remoteness[other]
            )
            if cost < least:
                best, least = other, cost
        members[place], members[best] = members[best], members[place]
        remoteness[best] = remoteness[place]
    for _ in range(SWAP_PASSES):
        if not _swap_pass(distances, members[:grouped], group, remoteness):
            break


def _swap_pass(distances: Floats, members: Ints, group: int, costs: Floats) -> bool:
    for place in range(len(members)):
        start = place - place % group
        costs[place] = _distance_to(distances, members[place], members, start, start + group)
    swapped = False
    for start in range(0, len(members), group):
        for away in range(start + group, len(members), group):
            for place in range(start, start + group):
                for other in range(away, away + group):
                    one, two = members[place], members[other]
                    after = _distance_to(distances, one, members, away, away + group) - 2 * distances[one, two]
                    after += _distance_to(distances, two, members, start, start + group)
                    if after < (costs[place] + costs[other]) * (1 - 1e-9):
                        members[place], members[other], swapped = two, one, True
                        for step in range(group):
                            for home in (start, away):
                                costs[home + step] = _distance_to(
                                    distances, members[home + step], members, home, home + group
                                )
    return swapped


def _distance_to(distances: Floats, unit: int, members: Ints, start: int, stop: int) -> float:
    total = 0.0
    for place in range(start, stop):
        total += distances[unit, members[place]]
    return total
