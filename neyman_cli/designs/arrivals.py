"""Arms for units that come one at a time: permuted blocks and online balancing, in plain Python.

The caller supplies the random numbers. Before the first draw, every unit's chances are exactly the shares. Audits
replay these rules, so they must never change.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from neyman_cli.core.errors import NeymanError
from neyman_cli.designs.arithmetic import whole_parts

Uniform = Callable[[], float]
Value = float | str | None

USUAL_LENGTH = 8  # of the longest permuted block, unless the shares need more
MOST_PARTS = 20
MOST_LEAD = 3  # of one part over another, in a stratum
MOST_SDS = 3.0
LEAST_WEIGHT = 0.25  # of the part that would hurt the balance most, against about 1 for the others


def permuted_block(shares: Sequence[float], uniform: Uniform) -> list[int]:
    """The arms of one block. Its length is random, so that nobody can count towards its last unit."""
    parts = whole_parts(shares, max(MOST_PARTS, len(shares)))
    shortest = sum(parts) if parts else max(USUAL_LENGTH, 2 * len(shares))
    length = shortest * (1 + int(uniform() * max(USUAL_LENGTH // shortest, 2)))
    offset, running = uniform(), list(accumulate(parts or shares))
    arms: list[int] = []
    for arm, total in enumerate(running):  # one offset rounds all counts up or down, and keeps their means
        due = length * total / running[-1] if total < running[-1] else length
        arms += [arm] * (int(due) + (offset < due % 1) - len(arms))
    for place in range(1, length):
        other = int(uniform() * (place + 1))
        arms[place], arms[other] = arms[other], arms[place]
    return arms


def check_balancing(shares: Sequence[float]) -> list[int]:
    """The shares as equal parts: the arm of each."""
    parts = whole_parts(shares, max(MOST_PARTS, len(shares)))
    if parts is None:
        raise NeymanError(
            f"Balancing one unit at a time needs a split of whole numbers that sum to at most {MOST_PARTS}, "
            "such as 7,3. Round the split, or assign a roster with --from."
        )
    return [arm for arm, count in enumerate(parts) for _ in range(count)]


def balanced_arm(
    state: dict[str, Any], shares: Sequence[float], stratum: str, values: Sequence[Value], uniform: Uniform
) -> int:
    """Lean towards the arm that this unit would even out, after the walk of Arbour, Dimmery, Mai and Rao (2022).

    The rule treats the equal parts of the split alike, so by symmetry each has the same chance. `state` starts empty,
    is updated in place, and can be stored as JSON.
    """
    arm_of_part = check_balancing(shares)
    parts = len(arm_of_part)
    counts = state.setdefault("counts", {}).setdefault(stratum, [0] * parts)
    terms = [(counts, 1.0)]
    for name, value in _terms(state.setdefault("moments", {}), values):
        terms.append((state.setdefault("totals", {}).setdefault(name, [0.0] * parts), value))
    overlaps = [math.fsum(totals[part] * value for totals, value in terms) for part in range(parts)]
    allowed = [part for part in range(parts) if counts[part] - min(counts) < MOST_LEAD]
    least = min(overlaps[part] for part in allowed)
    size = math.fsum(value * value for _, value in terms)
    weights = [max(1 - (overlaps[part] - least) / size, LEAST_WEIGHT / (parts - 1)) for part in allowed]
    running = list(accumulate(weights))
    point = uniform() * running[-1]
    chosen = allowed[sum(total <= point for total in running[:-1])]
    for totals, value in terms:
        totals[chosen] += value
    return arm_of_part[chosen]


def _terms(moments: dict[str, list[float]], values: Sequence[Value]) -> list[tuple[str, float]]:
    """A number in sds from the mean so far, and an indicator for a text or a blank."""
    terms = []
    for column, value in enumerate(values):
        if value is None or isinstance(value, str):
            terms.append((f"{column}={value or ''}", 1.0))
            continue
        n, mean, squares = moments.get(str(column), (0.0, value, 0.0))
        if n >= 5 and squares:  # an outlier would inflate the sd for good
            reach = 2 * MOST_SDS * math.sqrt(squares / n)
            value = min(max(value, mean - reach), mean + reach)
        shift = (value - mean) / (n + 1)
        n, mean, squares = moments[str(column)] = [n + 1, mean + shift, squares + shift * shift * n * (n + 1)]
        score = (value - mean) / math.sqrt(squares / n) if squares else 0.0
        terms.append((str(column), min(max(score, -MOST_SDS), MOST_SDS)))
    return terms
