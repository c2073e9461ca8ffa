"""Checks on the outcomes: who is missing, and whether a few units carry the result."""

import numpy as np
from scipy.special import betainc

from neyman_cli.analysis.assignment_checks import check, over_arms, p_text, status_of
from neyman_cli.analysis.sample import Sample, UnitSample
from neyman_cli.arrays import Floats
from neyman_cli.estimators.lee import SortedOutcomes, lee_bounds
from neyman_cli.estimators.tally import rows_by
from neyman_cli.results import Row

MUCH_MISSING = 0.2
FEW_EVENTS = 10
DOMINANT_SHARE = 0.5
MIN_UNITS_FOR_OUTLIER = 20
SEVERITY = ("ok", "warn", "fail")


def outcome_checks(sample: Sample) -> list[Row]:
    checks = [_attrition(sample)]
    if sample.binary and sample.sums.n.any():
        checks.append(_events(sample))
    elif isinstance(sample, UnitSample) and len(sample.values) >= MIN_UNITS_FOR_OUTLIER:
        checks.append(_outlier(sample))
    return checks


def worst_of_each(checks: dict[str, list[Row]]) -> list[Row]:
    """One row for each kind of check, from the outcomes on which it went worst."""
    if len(checks) == 1:
        return next(iter(checks.values()))
    merged = []
    for name in dict.fromkeys(row["name"] for rows in checks.values() for row in rows):
        found = {outcome: row for outcome, rows in checks.items() for row in rows if row["name"] == name}
        status = max((row["status"] for row in found.values()), key=SEVERITY.index)
        details = {outcome: row["detail"] for outcome, row in found.items() if row["status"] != "ok" or status == "ok"}
        labelled = " ".join(f"{outcome}: {detail}" for outcome, detail in details.items())
        alike = status == "ok" and len(set(details.values())) == 1
        merged.append(check(name, status, next(iter(details.values())) if alike else labelled))
    return merged


def _attrition(sample: Sample) -> Row:
    assigned, missing = sample.assignment.counts, sample.missing
    if not missing.any():
        return check("attrition", "ok", "No outcome is missing.")
    drawn = assigned > 0
    rates, share = missing[drawn] / assigned[drawn], missing.sum() / assigned.sum()
    rarer = missing if share < 0.5 else sample.sums.n
    p_value = over_arms(_binomial_p(rarer[drawn], assigned[drawn] / assigned.sum(), 1 - min(share, 1 - share)))
    arms = np.array(sample.assignment.arms, object)[drawn]
    low, high = (
        f"{rates[index]:.1%} in '{arms[index]}'" for index in (rates.argmin(), len(rates) - 1 - rates[::-1].argmax())
    )
    detail = f"Missing outcomes: {missing.sum():,.0f}, from {low} to {high} ({p_text(p_value)} for a difference)."
    status = status_of(p_value)
    return check("attrition", "warn" if status == "ok" and share > MUCH_MISSING else status, detail)


def _binomial_p(counts: Floats, shares: Floats, shrinkage: float) -> Floats:
    """Two-sided, for each arm's part of the total. Drawing without replacement shrinks the variance by `shrinkage`."""
    counts = counts / shrinkage
    rest = counts.sum() - counts
    at_least = np.where(counts > 0, betainc(np.maximum(counts, 1), rest + 1, shares), 1.0)
    at_most = np.where(rest > 0, betainc(np.maximum(rest, 1), counts + 1, 1 - shares), 1.0)
    return 2 * np.minimum(at_least, at_most)


def lee_rows(sample: Sample) -> list[Row]:
    """Bounds on each effect, among the units whose outcome would be seen under either arm."""
    if not (isinstance(sample, UnitSample) and sample.missing.any() and sample.sums.n[0]):
        return []
    assignment, log = sample.assignment, sample.log
    if assignment.p_drawn is None and assignment.batches > 1 and assignment.shares_shift:
        return []  # pooling over batches would mix drift into the bounds
    weights = 1 / log.p_drawn if log.p_drawn is not None and assignment.adaptive else None
    assigned = np.bincount(log.arm, weights, len(log.arms))
    response, seen = sample.sums.w / np.where(assigned > 0, assigned, 1), sample.column(weights)
    groups = rows_by(sample.arm, len(log.arms))

    def outcomes(code: int) -> SortedOutcomes:
        return SortedOutcomes(sample.values[groups[code]] - sample.origin, None if seen is None else seen[groups[code]])

    control, rows = outcomes(0), []
    for code in (np.flatnonzero((sample.sums.n[1:] > 0) & ~assignment.unweighable) + 1).tolist():
        low, high = lee_bounds(outcomes(code), control, response[code] / response[0])
        labels = {"outcome": sample.name, "arm": log.arms[code], "control": log.arms[0]}
        rows.append({**labels, "lee_low": float(low), "lee_high": float(high)})
    return rows


def _events(sample: Sample) -> Row:
    n = sample.sums.n
    ones = np.rint((sample.means + sample.origin) * n)
    rarer = np.where(n > 0, np.minimum(ones, n - ones), np.inf)
    worst = int(rarer.argmin())
    if rarer[worst] >= FEW_EVENTS:
        return check("events", "ok", f"Every arm has at least {FEW_EVENTS} of each outcome.")
    found = f"'{sample.assignment.arms[worst]}' has {ones[worst]:,.0f} events in {n[worst]:,.0f} units"
    return check("events", "warn", f"{found}. With under {FEW_EVENTS} of either outcome, intervals are rough.")


def _outlier(sample: UnitSample) -> Row:
    ends = np.array([sample.values.argmin(), sample.values.argmax()])
    arm, total = sample.arm[ends], sample.spread.squares.sum()
    n = sample.sums.n[arm]
    removed = (sample.values[ends] - sample.origin - sample.means[arm]) ** 2 * n / np.maximum(n - 1, 1)
    if removed.max() <= DOMINANT_SHARE * total or not total:
        return check("outlier", "ok", "No single outcome carries most of the variance.")
    row = ends[removed.argmax()]
    found = f"One outcome, {sample.values[row]:.10g} in '{sample.log.arms[sample.arm[row]]}', carries"
    return check("outlier", "warn", f"{found} {removed.max() / total:.0%} of the variance. Check that it is real.")
