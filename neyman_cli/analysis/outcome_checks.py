"""Checks on the outcomes: who is missing, and whether a few units carry the result."""

import numpy as np

from neyman_cli.analysis.attrition import attrition_check
from neyman_cli.estimators.sample import Sample, UnitSample
from neyman_cli.model.grouping import Grouping
from neyman_cli.results.result import Check

FEW_EVENTS = 10
DOMINANT_SHARE = 0.5
MIN_UNITS_FOR_OUTLIER = 20
SEVERITY = ("ok", "warn", "fail")


def outcome_checks(sample: Sample, grouping: Grouping) -> list[Check]:
    checks = [attrition_check(sample, grouping)]
    if sample.binary and sample.sums.n.any():
        checks.append(_events(sample))
    elif isinstance(sample, UnitSample) and len(sample.values) >= MIN_UNITS_FOR_OUTLIER:
        checks.append(_outlier(sample))
    return checks


def worst_of_each(checks: dict[str, list[Check]]) -> list[Check]:
    """One row for each kind of check, from the outcomes on which it went worst."""
    if len(checks) == 1:
        return next(iter(checks.values()))
    merged = []
    for name in dict.fromkeys(row.name for rows in checks.values() for row in rows):
        found = {outcome: row for outcome, rows in checks.items() for row in rows if row.name == name}
        status = max((row.status for row in found.values()), key=SEVERITY.index)
        details = {outcome: row.detail for outcome, row in found.items() if row.status != "ok" or status == "ok"}
        labelled = " ".join(f"{outcome}: {detail}" for outcome, detail in details.items())
        alike = status == "ok" and len(set(details.values())) == 1
        merged.append(Check(name, status, next(iter(details.values())) if alike else labelled))
    return merged


def _events(sample: Sample) -> Check:
    n = sample.sums.n
    ones = np.rint((sample.means + sample.origin) * n)
    rarer = np.where(n > 0, np.minimum(ones, n - ones), np.inf)
    worst = int(rarer.argmin())
    if rarer[worst] >= FEW_EVENTS:
        return Check("events", "ok", f"Every arm has at least {FEW_EVENTS} of each outcome.")
    found = f"'{sample.assignment.arms[worst]}' has {ones[worst]:,.0f} events in {n[worst]:,.0f} units"
    return Check("events", "warn", f"{found}. With under {FEW_EVENTS} of either outcome, intervals are rough.")


def _outlier(sample: UnitSample) -> Check:
    ends = np.array([sample.values.argmin(), sample.values.argmax()])
    arm, total = sample.arm[ends], sample.spread.squares.sum()
    n = sample.sums.n[arm]
    removed = (sample.values[ends] - sample.origin - sample.means[arm]) ** 2 * n / np.maximum(n - 1, 1)
    if removed.max() <= DOMINANT_SHARE * total or not total:
        return Check("outlier", "ok", "No single outcome carries most of the variance.")
    row = ends[removed.argmax()]
    found = f"One outcome, {sample.values[row]:.10g} in '{sample.log.arms[sample.arm[row]]}', carries"
    return Check("outlier", "warn", f"{found} {removed.max() / total:.0%} of the variance. Check that it is real.")
