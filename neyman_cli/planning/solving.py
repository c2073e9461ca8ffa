"""Given two of effect, power and size, find the third for one way to split the units."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from neyman_cli.core.errors import NeymanError
from neyman_cli.designs.arithmetic import neyman_shares
from neyman_cli.options.plan import MAX_UNITS
from neyman_cli.planning.power import Assumptions, power_of
from neyman_cli.planning.rehearsal import widening
from neyman_cli.results.plan import Unknown

MIN_ARM = 2
CORRECTIONS = 3
LEAST_SHARE = 0.02  # with two arms; `analyze` warns of smaller probabilities

Split = Callable[[Assumptions, float], Sequence[float]]  # the arms' shares, given the effect


class UnreachableError(NeymanError):
    """No size or effect gives the power that was asked for."""


@dataclass(frozen=True)
class PlanQuestion:
    """One of the effect, the power and the size (draws or budget) is None."""

    effect: float | None
    power: float | None
    draws: int | None
    budget: float | None
    costs: tuple[float, ...]  # of a draw in each arm
    alpha: float
    adjusted: bool  # whether `alpha` covers the comparisons of all arms together
    direction: float = 1.0  # the sign of an effect that is solved for

    @property
    def unknown(self) -> Unknown:
        return "effect" if self.effect is None else "power" if self.power is None else "units"

    def price(self, amounts: Sequence[float]) -> float:
        return math.fsum(cost * amount for cost, amount in zip(self.costs, amounts, strict=True))

    def neyman_split(self, assumed: Assumptions, effect: float) -> list[float]:
        """The split that buys precision most cheaply: shares follow spread over the square root of cost."""
        shares = np.array(neyman_shares(assumed.sd_of_draws(effect).tolist(), self.costs))
        least = 2 * LEAST_SHARE / len(shares)
        spare = np.maximum(shares - least, 0.0)
        return (least + spare / spare.sum() * (1 - 2 * LEAST_SHARE)).tolist()

    def level(self, assumed: Assumptions, effect: float, shares: Sequence[float]) -> float:
        """Of each comparison with the control."""
        if len(shares) == 2 or not self.adjusted:
            return self.alpha
        sd = assumed.sd_of_draws(effect)
        parts = np.square(sd / sd.max()) / shares
        return _dunnett_level(tuple(np.sqrt(parts[0] / (parts[0] + parts[1:])).round(2).tolist()), self.alpha)


class SizedPlan(NamedTuple):
    shares: Sequence[float]
    draws: list[int]
    effect: float
    power: float
    widening: float
    level: float


def equal_split(assumed: Assumptions, effect: float) -> list[float]:
    return [1 / assumed.arms] * assumed.arms


def solve(question: PlanQuestion, assumed: Assumptions, split: Split) -> SizedPlan:
    """The correction to the formula depends a little on the answer, so the two are found in turn."""
    plan = solve_by_formula(question, assumed, split, 1.0)
    for _ in range(CORRECTIONS):
        found = widening(assumed, plan.draws, plan.effect, plan.level, plan.power)
        if math.isclose(found, plan.widening, rel_tol=0.01):
            break
        plan = solve_by_formula(
            question, assumed, split, found if plan.widening == 1 else (2 * found + plan.widening) / 3
        )
    return plan


def solve_by_formula(question: PlanQuestion, assumed: Assumptions, split: Split, widened: float) -> SizedPlan:
    def plan_for(effect: float, total: int | None = None) -> SizedPlan:
        shares = split(assumed, effect)
        draws = arm_sizes(total, shares) if total else _sizes_allowed(question, shares)
        level = question.level(assumed, effect, shares)
        return SizedPlan(shares, draws, effect, power_of(assumed, draws, effect, level, widened), widened, level)

    effect, power = question.effect, question.power
    if effect is not None and power is not None:
        return _fewest_draws(lambda total: plan_for(effect, total), power, assumed)
    if power is not None:
        largest = min(assumed.room(question.direction), 1e4 * assumed.sd_of_units(0.0).max() / assumed.take_up)
        return _smallest_effect(lambda size: plan_for(question.direction * size), power, largest)
    assert effect is not None
    return plan_for(effect)


def arm_sizes(total: int, shares: Sequence[float]) -> list[int]:
    """Whole numbers as near the shares as leaves each arm its least."""
    due = total * np.array(shares)
    sizes = np.maximum(np.floor(due), MIN_ARM).astype(np.int64)
    while spare := total - int(sizes.sum()):
        behind = due - sizes
        sizes[behind.argmax() if spare > 0 else np.where(sizes > MIN_ARM, behind, np.inf).argmin()] += np.sign(spare)
    return sizes.tolist()


def _sizes_allowed(question: PlanQuestion, shares: Sequence[float]) -> list[int]:
    if question.budget is None:
        assert question.draws is not None
        return arm_sizes(question.draws, shares)
    low, high = MIN_ARM * len(shares), MAX_UNITS + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if question.price(arm_sizes(middle, shares)) <= question.budget else (low, middle)
    return arm_sizes(low, shares)


def _fewest_draws(plan_for: Callable[[int], SizedPlan], power: float, assumed: Assumptions) -> SizedPlan:
    low, high = MIN_ARM * assumed.arms - 1, max(int(MAX_UNITS / assumed.draw_size), MIN_ARM * assumed.arms)
    if plan_for(high).power < power:
        raise UnreachableError(
            f"The effect is too small beside the spread: it would take over {MAX_UNITS:,} units. Raise --effect."
        )
    while high - low > 1:
        middle = max(math.isqrt(low * high), low + 1) if high > 2 * low else (low + high) // 2
        low, high = (low, middle) if plan_for(middle).power >= power else (middle, high)
    found = plan_for(high)
    return plan_for(high + -high % assumed.arms) if math.isclose(min(found.shares), max(found.shares)) else found


def _smallest_effect(plan_for: Callable[[float], SizedPlan], power: float, largest: float) -> SizedPlan:
    low, high = 1e-15 * largest, largest
    if plan_for(high).power < power:
        raise UnreachableError("No possible effect reaches that power with so few units. Add units, or lower --power.")
    while high - low > 1e-8 * high:
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (low, middle) if plan_for(middle).power >= power else (middle, high)
    return plan_for(high)._replace(power=power)


@lru_cache(maxsize=256)
def _dunnett_level(loadings: tuple[float, ...], alpha: float) -> float:
    """The level of each comparison at which any errs with probability `alpha`, given how each rests on the control."""
    from neyman_cli.analysis.multiplicity import Family, max_t

    correlation = np.outer(loadings, loadings)
    np.fill_diagonal(correlation, 1.0)
    return max_t(Family(np.ones(len(loadings)), alpha, lambda: correlation)).alpha
