"""Checks on the outcomes: who is missing, and whether a few units carry the result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from neyman_cli.analysis.attrition import attrition_check, take_up_check
from neyman_cli.analysis.estimates import Fitted
from neyman_cli.core.arrays import Floats
from neyman_cli.core.outcomes import Outcome
from neyman_cli.estimators.sample import FEW_EVENTS, Sample
from neyman_cli.results.result import Check

DOMINANT_SHARE = 0.5
MIN_UNITS_FOR_OUTLIER = 20
CAPS = (0.999, 0.99, 0.95)
SEVERITY = ("skipped", "ok", "warn", "fail")
MAX_NAMED_OUTCOMES = 8


def outcome_checks(fits: Sequence[Fitted]) -> list[Check]:
    """One row for each kind of check, from the outcomes on which it went worst."""
    kinds: dict[str, dict[str, Check]] = {}
    for fitted in fits:
        for check in _checks_of(fitted):
            kinds.setdefault(check.name, {})[fitted.measure.name] = check
    return [_worst(name, found, len(fits)) for name, found in kinds.items()]


def _worst(name: str, found: dict[str, Check], outcomes: int) -> Check:
    status = max((check.status for check in found.values()), key=SEVERITY.index)
    calm = status in ("skipped", "ok")
    ranked = sorted(found.items(), key=lambda item: -SEVERITY.index(item[1].status))
    details = {outcome: check.detail for outcome, check in ranked if calm or check.status in ("warn", "fail")}
    if outcomes == 1 or (calm and len(set(details.values())) == 1):
        return Check(name, status, next(iter(details.values())))
    if calm:
        return Check(name, status, "Nothing stands out on any outcome.")
    lines = [f"{outcome}: {detail}" for outcome, detail in details.items()]
    rest = len(lines) - MAX_NAMED_OUTCOMES
    return Check(name, status, " ".join(lines[:MAX_NAMED_OUTCOMES]) + f" So too on {rest:,} more." * (rest > 0))


def _checks_of(fitted: Fitted) -> Iterator[Check]:
    sample, measure = fitted.sample, fitted.measure
    yield attrition_check(sample)
    if take_up := take_up_check(fitted):
        yield take_up
    if measure.asked.quantile or not sample.n.any():
        return
    if events := _events(sample):
        yield events
    if not (sample.binary or sample.summary) and len(sample.values) >= MIN_UNITS_FOR_OUTLIER:
        yield _outlier(sample, None if measure.is_index else measure.asked)


def _events(sample: Sample) -> Check | None:
    """For a rate, and for an outcome such as revenue that is mostly 0."""
    n, events = sample.n, sample.events
    few = (n > 0) & (events < FEW_EVENTS) & (sample.binary | (2 * events < n))
    if not few.any():
        return Check("events", "ok", f"Every arm has at least {FEW_EVENTS} of each outcome.") if sample.binary else None
    worst = int(np.where(few, events, np.inf).argmin())
    what = "of the rarer outcome" if sample.binary else "outcomes other than 0"
    found = f"'{sample.trial.design.arms[worst]}' has {events[worst]:,.0f} {what} in {n[worst]:,.0f} units"
    return Check("events", "warn", f"There are too few events: {found}. With under {FEW_EVENTS}, intervals are rough.")


def _outlier(sample: Sample, asked: Outcome | None) -> Check:
    values = sample.values
    ends = np.array([values.argmin(), values.argmax()])
    arm, total = sample.arm[ends], sample.spread.squares.sum()
    removed = (values[ends] - sample.means[arm]) ** 2 * sample.n[arm] / np.maximum(sample.n[arm] - 1, 1)
    if removed.max() <= DOMINANT_SHARE * total or not total:
        return Check("outlier", "ok", "No single outcome carries most of the variance.")
    side = int(removed.argmax())
    found = f"One outcome, {values[ends[side]]:.10g} in '{sample.trial.design.arms[arm[side]]}', carries"
    advice = _offer_of_a_cap(values, asked) if side and asked else ""
    return Check(
        "outlier", "warn", f"{found} {removed[side] / total:.0%} of the variance. Check that it is real.{advice}"
    )


def _offer_of_a_cap(values: Floats, asked: Outcome) -> str:
    """The highest of the usual caps that the largest value does not move, if it leaves something to compare."""
    cap = next((share for share in CAPS if (len(values) - 1) * (1 - share) >= 1), None)
    if cap is None or cap >= (asked.cap or 1) or np.quantile(values, cap) == values.min():
        return ""
    return f" If it is, --outcome '{replace(asked, cap=cap).text}' limits its pull, and estimates the capped mean."
