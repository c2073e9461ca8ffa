"""Checks on how units were assigned: the sample ratio, a fixed split, the weights and repeated units."""

from typing import Literal

import numpy as np
from scipy.special import betainc, ndtr

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.estimators.choice import SMALL_PROBABILITY, WEIGHTED
from neyman_cli.inference.estimate import undefined_is_nan
from neyman_cli.model.assignment import Assignment
from neyman_cli.model.data import Log
from neyman_cli.model.groups import one_for_each, sum_by
from neyman_cli.model.shares import GroupCounts
from neyman_cli.results.result import Row

FAIL_LEVEL, WARN_LEVEL = 0.001, 0.01
SURELY_DRAWN = 5  # an arm that was due this many units should not be empty
FEW_EFFECTIVE_UNITS = 10
STRETCHES = 10

Status = Literal["ok", "warn", "fail"]


def check(name: str, status: Status, detail: str) -> Row:
    return {"name": name, "status": status, "detail": detail}


def status_of(p_value: float) -> Status:
    return "fail" if p_value < FAIL_LEVEL else "warn" if p_value < WARN_LEVEL else "ok"


def p_text(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value > 1e-10 else "p < 1e-10"


def over_arms(p_values: Floats) -> float:
    """Bonferroni; two arms make only one test, since one's surplus is the other's shortfall."""
    return min(float(p_values.min()) * (len(p_values) if len(p_values) > 2 else 1), 1.0)


def sample_ratio(assignment: Assignment, split: tuple[float, ...]) -> Row:
    log, arms = assignment.log, assignment.arms
    if split and len(split) < len(arms):
        raise NeymanError(f"--split gives {len(split)} shares for {len(arms)} arms. Their order is: {listing(arms)}.")
    if len(split) > len(arms):
        return check("sample_ratio", "fail", f"{len(split)} arms were planned, and only {listing(arms)} have units.")
    draws = _draws(log) if log else slice(None)
    counts = sum_by(log.arm[draws], len(arms)) if log and log.cluster else assignment.counts
    if split:
        shares = np.array(split) / sum(split)
        return _count_test(assignment, counts, shares * counts.sum(), shares**2 * counts.sum(), 0)
    if log and log.probabilities is not None:
        chances = log.probabilities[draws]
        return _count_test(
            assignment, counts, chances.sum(axis=0), np.einsum("ij,ij->j", chances, chances), SURELY_DRAWN
        )
    if log and log.p_drawn is not None:
        return _weight_test(assignment, log, log.p_drawn[draws], draws)
    return check("sample_ratio", "ok", "Not tested: no plan is known. Give the planned shares with --split.")


def _draws(log: Log) -> np.ndarray | slice:
    """One row for each draw of an arm."""
    if log.cluster is None:
        return slice(None)
    row = one_for_each(log.cluster.codes, len(log.cluster.names), np.arange(1, len(log.arm) + 1))
    return row[row > 0] - 1


def binomial_p_values(hits: Floats, misses: Floats, chance: Floats) -> Floats:
    """Twice the smaller tail, or 1 where that is undefined. The counts need not be whole."""
    at_least = np.where(hits > 0, betainc(hits, misses + 1, chance), 1.0)
    at_most = np.where(misses > 0, betainc(misses, hits + 1, 1 - chance), 1.0)
    return np.nan_to_num(2 * np.minimum(at_least, at_most), nan=1.0)


@undefined_is_nan
def _count_test(assignment: Assignment, counts: Floats, due: Floats, squares: Floats, empty_from: float) -> Row:
    """Each count against the binomial of the same mean and variance, whose tails hold for rare arms too."""
    chance = squares / due
    trials = np.maximum(due / chance, counts)
    p_values = binomial_p_values(counts, trials - counts, chance)
    empty = (counts == 0) & (due > empty_from)
    worst, p_value = int(np.where(empty, -1.0, p_values).argmin()), over_arms(p_values)
    status = "fail" if empty.any() else status_of(p_value)
    if status == "ok":
        return check("sample_ratio", status, f"The arms' sizes fit the plan ({p_text(p_value)}).")
    what = "clusters" if assignment.log and assignment.log.cluster else "units"
    found = f"'{assignment.arms[worst]}' has {counts[worst]:,.0f} {what} where {due[worst]:,.0f} were due"
    return check("sample_ratio", status, f"{found} ({p_text(p_value)}). Look for units lost or misassigned.")


@undefined_is_nan
def _weight_test(assignment: Assignment, log: Log, p_drawn: Floats, draws: np.ndarray | slice) -> Row:
    """Each arm's weights should add up to the number of units that could have got it."""
    arm, arms = log.arm[draws], len(log.arms)
    due = assignment.offered * len(arm) / assignment.units
    total = sum_by(arm, arms, 1 / p_drawn)
    variance = np.maximum(sum_by(arm, arms, (1 - p_drawn) / p_drawn**2), due * (due / sum_by(arm, arms) - 1))
    p_values = np.nan_to_num(2 * ndtr(-abs(total - due) / np.sqrt(variance)), nan=1.0)
    worst, p_value = int(p_values.argmin()), over_arms(p_values)
    if status_of(p_value) == "ok":
        return check("sample_ratio", "ok", f"Each arm's weights average about 1 ({p_text(p_value)}).")
    found = f"The weights of '{log.arms[worst]}' average {total[worst] / due[worst]:.3g}, not 1 ({p_text(p_value)})"
    return check("sample_ratio", status_of(p_value), f"{found}: the probabilities do not fit the draws.")


def fixed_split(assignment: Assignment) -> Row | None:
    """Test the assumption that stands in for probabilities and batches. Rare arms would upset the test."""
    if assignment.p_drawn is not None or assignment.batches > 1 or not assignment.periods:
        return None
    common = assignment.by_period[:, assignment.counts >= SURELY_DRAWN * STRETCHES]
    if common.shape[1] < 2:
        return None
    counts = np.array([part.sum(axis=0) for part in np.array_split(common, STRETCHES)])
    stretch, arm = np.nonzero(counts)
    p_value = GroupCounts(stretch, arm, counts[stretch, arm]).p_of_same_shares
    if status_of(p_value) == "ok":
        return check("fixed_split", "ok", f"The arms' shares are steady along the file ({p_text(p_value)}).")
    return check(
        "fixed_split",
        status_of(p_value),
        f"The arms' shares change along the file ({p_text(p_value)}), so a trend could pass for an effect. "
        "Name the periods with --batch, or the groups with --block or --cluster.",
    )


def weights(assignment: Assignment, effective: Floats, primary: str) -> Row:
    """`effective` is the number of equally weighted units that each arm is worth."""
    if assignment.p_drawn is None:
        return check("weights", "ok", "No probabilities are logged, so all units weigh the same.")
    detail = f"The smallest probability is {assignment.smallest:.2g}"
    if primary == "batched":
        return check("weights", "ok", f"{detail}; batched does not weight by it.")
    if not assignment.adaptive:
        return check("weights", "ok", f"{detail}, and the units of an arm all weigh the same.")
    worst = int(np.where(effective > 0, effective, np.inf).argmin())
    if effective[worst] > 0:
        worth = f"{effective[worst]:,.0f} of its {assignment.counts[worst]:,.0f}"
        detail += f"; weighted, '{assignment.arms[worst]}' is worth {worth} units"
    if assignment.smallest >= SMALL_PROBABILITY:
        return check("weights", "ok", f"{detail}.")
    broken = primary in WEIGHTED and (assignment.smallest == 0 or effective[worst] < FEW_EFFECTIVE_UNITS)
    advice = "A few units can swing the estimate; if the arms ran in batches, name them with --batch."
    return check("weights", "fail" if broken else "warn", f"{detail}. {advice}")


def repeated_units(log: Log) -> Row:
    if log.repeats is None or not log.repeats.rows:
        return check("repeated_units", "ok", "No unit appears twice.")
    found = f"A unit such as '{log.repeats.example}' appears again on {log.repeats.rows:,} of the rows"
    if log.cluster:
        return check("repeated_units", "ok", f"{found}; the interval allows for repeats within a cluster.")
    advice = f"Keep one row for each, or give --cluster {log.columns.get('unit') or 'unit'}."
    return check("repeated_units", "fail", f"{found}, which makes the interval too narrow. {advice}")
