"""Missing outcomes: whether the arms lost them alike, and how far they could move the effects."""

import numpy as np

from neyman_cli.analysis.assignment_checks import binomial_p_values, over_arms, p_text, status_of
from neyman_cli.analysis.estimates import Fitted
from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.estimators.sample import Sample
from neyman_cli.inference.estimate import undefined_is_nan
from neyman_cli.model.groups import GroupCounts, one_for_each, own_shares, rows_by
from neyman_cli.model.randomization import Randomization
from neyman_cli.results.analyze import LeeBounds
from neyman_cli.results.result import Check

MUCH_MISSING = 0.2
PERIODS_PER_STRATUM = 10


def attrition_check(sample: Sample, what: str = "outcomes") -> Check:
    design, missing = sample.trial.design, sample.missing
    if design.n is not None:
        return Check("attrition", "skipped", "A summary does not show whether outcomes are missing.")
    if not missing.any():
        return Check("attrition", "ok", "No outcome is missing.")
    assigned = design.counts
    drawn, share = assigned > 0, missing.sum() / assigned.sum()
    rarer = np.full(design.rows, share < 0.5)
    rarer[sample.observed] = share >= 0.5
    p_value = over_arms(_p_values(design, rarer)[drawn])
    rates, arms = missing[drawn] / assigned[drawn], np.array(design.arms, object)[drawn]
    ends = rates.argmin(), len(rates) - 1 - rates[::-1].argmax()
    low, high = (f"{rates[index]:.1%} in '{arms[index]}'" for index in ends)
    detail = f"Missing {what}: {missing.sum():,.0f}, from {low} to {high} ({p_text(p_value)} for a difference)."
    status = status_of(p_value)
    return Check("attrition", "warn" if status == "ok" and share > MUCH_MISSING else status, detail)


def take_up_check(fitted: Fitted) -> Check | None:
    """The effect on compliers also loses the units whose take-up is blank, and often that is just one arm's."""
    if not fitted.compliers or (taken := fitted.compliers[0].effects.sample).n.sum() == fitted.sample.n.sum():
        return None
    found, lost = attrition_check(taken, "take-up or outcomes"), fitted.sample.n.sum() - taken.n.sum()
    left_out = f"The effect on compliers leaves out {lost:,.0f} more for a blank take-up."
    return Check("take_up", found.status, f"{left_out} {found.detail} If a blank means not taken, write 0 there.")


@undefined_is_nan
def _p_values(design: Randomization, marked: Mask) -> Floats:
    """Each arm's marked rows against the binomial with the mean and variance that chance gives within strata."""
    stratum = _strata(design)
    sizes, marks = np.bincount(stratum), np.bincount(stratum, marked)
    squares: np.ndarray
    if design.cluster:
        residuals = np.bincount(design.cluster.codes, marked - (marks / sizes)[stratum])
        home = one_for_each(design.cluster.codes, len(residuals), stratum)
        draws, squares = np.bincount(home, minlength=len(sizes)), np.bincount(home, residuals**2, len(sizes))
    else:
        draws, squares = sizes, marks * (1 - marks / sizes)
    group, arm, n = GroupCounts.of(stratum, design.arm, len(design.arms))
    share, scatter = n / sizes[group], (squares * draws / np.maximum(draws - 1, 1))[group]
    chance = np.bincount(arm, share * marks[group], len(design.arms)) / marks.sum()
    variance = np.bincount(arm, scatter * share * (1 - share), len(design.arms))
    scale = variance / (marks.sum() * chance * (1 - chance))
    own = np.bincount(design.arm, marked, len(design.arms)) / scale
    return binomial_p_values(own, marks.sum() / scale - own, chance)


def _strata(design: Randomization) -> Ints:
    """Groups of rows within which the arms had fixed chances."""
    if design.strata:
        return design.strata.codes
    if design.adaptive and design.periods:
        return design.periods.codes // PERIODS_PER_STRATUM
    return np.zeros_like(design.arm)


def lee_rows(fitted: Fitted) -> list[LeeBounds]:
    """Bounds on each effect on a mean, if an arm only ever adds outcomes or only ever removes them."""
    sample, measure, design = fitted.sample, fitted.measure, fitted.sample.trial.design
    if not (measure.is_mean and sample.missing.any() and sample.n[0]):
        return []
    arms, weights = len(design.arms), sample.trial.row_weights
    if design.shares_shift and len(design.by_batch.n) < arms * design.batches:
        return []  # no weight makes up for a batch that an arm missed
    if design.strata and not design.adaptive:
        weights = (1.0 if weights is None else weights) / own_shares(design.strata.codes, design.arm, arms)
    arm, values = design.arm[sample.observed], measure.values[sample.observed]
    seen, groups = None if weights is None else weights[sample.observed], rows_by(arm, arms)
    assigned = np.bincount(design.arm, weights, arms)
    response = np.bincount(arm, seen, arms) / np.where(assigned > 0, assigned, 1)

    def outcomes(code: int) -> SortedOutcomes:
        return SortedOutcomes(values[groups[code]] - values[0], None if seen is None else seen[groups[code]])

    control, rows = outcomes(0), []
    for code in (np.flatnonzero((response[1:] > 0) & ~design.unweighable) + 1).tolist():
        low, high = lee_bounds(outcomes(code), control, response[code] / response[0])
        rows.append(LeeBounds(measure.name, design.arms[code], design.arms[0], float(low), float(high)))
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
