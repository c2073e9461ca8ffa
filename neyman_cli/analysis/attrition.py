"""Missing outcomes: whether the arms lost them alike, and how far they could move the effects."""

import numpy as np

from neyman_cli.analysis.assignment_checks import binomial_p_values, over_arms, p_text, status_of
from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.estimators.sample import Sample, UnitSample
from neyman_cli.inference.estimate import undefined_is_nan
from neyman_cli.model.grouping import Grouping
from neyman_cli.model.groups import GroupCounts, one_for_each, own_shares, rows_by
from neyman_cli.results.analyze import LeeBounds
from neyman_cli.results.result import Check

MUCH_MISSING = 0.2
PERIODS_PER_STRATUM = 10


def attrition_check(sample: Sample, grouping: Grouping) -> Check:
    assigned, missing = sample.assignment.counts, sample.missing
    if not (isinstance(sample, UnitSample) and missing.any()):
        return Check("attrition", "ok", "No outcome is missing.")
    drawn, share = assigned > 0, missing.sum() / assigned.sum()
    rarer = ~sample.observed if share < 0.5 else sample.observed
    p_value = over_arms(_p_values(sample, grouping, rarer)[drawn])
    rates, arms = missing[drawn] / assigned[drawn], np.array(sample.assignment.arms, object)[drawn]
    ends = rates.argmin(), len(rates) - 1 - rates[::-1].argmax()
    low, high = (f"{rates[index]:.1%} in '{arms[index]}'" for index in ends)
    detail = f"Missing outcomes: {missing.sum():,.0f}, from {low} to {high} ({p_text(p_value)} for a difference)."
    status = status_of(p_value)
    return Check("attrition", "warn" if status == "ok" and share > MUCH_MISSING else status, detail)


@undefined_is_nan
def _p_values(sample: UnitSample, grouping: Grouping, marked: Mask) -> Floats:
    """Each arm's marked rows against the binomial with the mean and variance that chance gives within strata."""
    log, stratum = sample.log, _strata(sample, grouping)
    sizes, marks = np.bincount(stratum), np.bincount(stratum, marked)
    squares: np.ndarray
    if log.cluster:
        residuals = np.bincount(log.cluster.codes, marked - (marks / sizes)[stratum])
        home = one_for_each(log.cluster.codes, len(residuals), stratum)
        draws, squares = np.bincount(home, minlength=len(sizes)), np.bincount(home, residuals**2, len(sizes))
    else:
        draws, squares = sizes, marks * (1 - marks / sizes)
    group, arm, n = GroupCounts.of(stratum, log.arm, len(log.arms))
    share, scatter = n / sizes[group], (squares * draws / np.maximum(draws - 1, 1))[group]
    chance = np.bincount(arm, share * marks[group], len(log.arms)) / marks.sum()
    variance = np.bincount(arm, scatter * share * (1 - share), len(log.arms))
    scale = variance / (marks.sum() * chance * (1 - chance))
    own = np.bincount(log.arm, marked, len(log.arms)) / scale
    return binomial_p_values(own, marks.sum() / scale - own, chance)


def _strata(sample: UnitSample, grouping: Grouping) -> Ints:
    """Groups of rows within which the arms had fixed chances."""
    assignment, log = sample.assignment, sample.log
    if grouping.block:
        return grouping.block.codes
    if assignment.batch and not log.cluster:
        return assignment.batch.codes
    if assignment.adaptive and assignment.periods:
        return assignment.periods.codes // PERIODS_PER_STRATUM
    return np.zeros_like(log.arm)


def lee_rows(sample: Sample, grouping: Grouping) -> list[LeeBounds]:
    """Bounds on each effect, among the units whose outcome would be seen under either arm."""
    if not (isinstance(sample, UnitSample) and sample.missing.any() and sample.sums.n[0]):
        return []
    assignment, log = sample.assignment, sample.log
    if assignment.p_drawn is None and assignment.batches > 1 and assignment.shares_shift:
        return []  # pooling over batches would mix drift into the bounds
    weights = 1 / log.p_drawn if log.p_drawn is not None and assignment.adaptive else None
    if weights is None and grouping.block:
        weights = 1 / own_shares(grouping.block.codes, log.arm, len(log.arms))
    seen, groups = sample.column(weights), rows_by(sample.arm, len(log.arms))
    assigned = np.bincount(log.arm, weights, len(log.arms))
    response = np.bincount(sample.arm, seen, len(log.arms)) / np.where(assigned > 0, assigned, 1)

    def outcomes(code: int) -> SortedOutcomes:
        return SortedOutcomes(sample.values[groups[code]] - sample.origin, None if seen is None else seen[groups[code]])

    control, rows = outcomes(0), []
    for code in (np.flatnonzero((sample.sums.n[1:] > 0) & ~assignment.unweighable) + 1).tolist():
        low, high = lee_bounds(outcomes(code), control, response[code] / response[0])
        rows.append(LeeBounds(sample.name, log.arms[code], log.arms[0], float(low), float(high)))
    return rows


class SortedOutcomes:
    """One arm's observed outcomes, ready to be trimmed from either end."""

    def __init__(self, values: Floats, weights: Floats | None) -> None:
        if weights is None:
            values, weights = np.sort(values), np.ones(len(values))
        else:
            order = np.argsort(values)
            values, weights = values[order], weights[order]
        weights = weights / weights.sum()
        self._shares = np.concatenate([[0.0], np.cumsum(weights)])
        self._totals = np.concatenate([[0.0], np.cumsum(weights * values)])

    def trimmed_means(self, kept: float) -> tuple[float, float]:
        """The means of the lowest and of the highest share `kept`."""
        lowest, cut = np.interp([kept, 1 - kept], self._shares, self._totals)
        return lowest / kept, (self._totals[-1] - cut) / kept


def lee_bounds(arm: SortedOutcomes, control: SortedOutcomes, response_ratio: float) -> tuple[float, float]:
    """`response_ratio` is the arm's share of observed outcomes over the control's."""
    arm_low, arm_high = arm.trimmed_means(min(1.0, 1 / response_ratio))
    control_low, control_high = control.trimmed_means(min(1.0, response_ratio))
    return arm_low - control_high, arm_high - control_low
