"""Checks on how units were assigned: the sample ratio, a fixed split, the weights and repeated units."""

import numpy as np
from scipy.special import betainc, ndtr

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.estimators.choice import SMALL_PROBABILITY, WEIGHTED
from neyman_cli.inference.estimate import undefined_is_nan
from neyman_cli.model.data import Log
from neyman_cli.model.groups import GroupCounts, sum_by
from neyman_cli.model.randomization import Randomization
from neyman_cli.results.result import Check, Status

FAIL_LEVEL, WARN_LEVEL = 0.001, 0.01
SURELY_DRAWN = 5  # an arm that was due this many units should not be empty
FEW_EFFECTIVE_UNITS = 10
STRETCHES = 10


def status_of(p_value: float) -> Status:
    return "fail" if p_value < FAIL_LEVEL else "warn" if p_value < WARN_LEVEL else "ok"


def p_text(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value > 1e-10 else "p < 1e-10"


def over_arms(p_values: Floats) -> float:
    """Bonferroni; two arms make only one test, since one's surplus is the other's shortfall."""
    return min(float(p_values.min()) * (len(p_values) if len(p_values) > 2 else 1), 1.0)


def sample_ratio(design: Randomization, split: tuple[float, ...]) -> Check:
    arms, draws = design.arms, design.draws
    if split and len(split) < len(arms):
        raise NeymanError(f"--split gives {len(split)} shares for {len(arms)} arms. Their order is: {listing(arms)}.")
    if len(split) > len(arms):
        return Check("sample_ratio", "fail", f"{len(split)} arms were planned, and only {listing(arms)} have units.")
    counts = sum_by(design.arm[draws], len(arms)) if design.cluster else design.counts
    if split:
        shares = np.array(split) / sum(split)
        return _count_test(design, counts, shares * counts.sum(), shares**2 * counts.sum(), 0)
    if design.probabilities is not None:
        chances = design.probabilities[draws]
        return _count_test(design, counts, chances.sum(axis=0), np.einsum("ij,ij->j", chances, chances), SURELY_DRAWN)
    if design.p_drawn is not None:
        return _weight_test(design, design.p_drawn[draws])
    return Check("sample_ratio", "ok", "Not tested: no plan is known. Give the planned shares with --split.")


def binomial_p_values(hits: Floats, misses: Floats, chance: Floats) -> Floats:
    """Twice the smaller tail, or 1 where that is undefined. The counts need not be whole."""
    at_least = np.where(hits > 0, betainc(hits, misses + 1, chance), 1.0)
    at_most = np.where(misses > 0, betainc(misses, hits + 1, 1 - chance), 1.0)
    return np.nan_to_num(2 * np.minimum(at_least, at_most), nan=1.0)


@undefined_is_nan
def _count_test(design: Randomization, counts: Floats, due: Floats, squares: Floats, empty_from: float) -> Check:
    """Each count against the binomial of the same mean and variance, whose tails hold for rare arms too."""
    chance = squares / due
    trials = np.maximum(due / chance, counts)
    p_values = binomial_p_values(counts, trials - counts, chance)
    empty = (counts == 0) & (due > empty_from)
    worst, p_value = int(np.where(empty, -1.0, p_values).argmin()), over_arms(p_values)
    status = "fail" if empty.any() else status_of(p_value)
    if status == "ok":
        return Check("sample_ratio", status, f"The arms' sizes fit the plan ({p_text(p_value)}).")
    what = "clusters" if design.cluster else "units"
    found = f"'{design.arms[worst]}' has {counts[worst]:,.0f} {what} where {due[worst]:,.0f} were due"
    return Check("sample_ratio", status, f"{found} ({p_text(p_value)}). Look for units lost or misassigned.")


@undefined_is_nan
def _weight_test(design: Randomization, p_drawn: Floats) -> Check:
    """Each arm's weights should add up to the number of units that could have got it."""
    arm, arms = design.arm[design.draws], len(design.arms)
    due = design.offered * len(arm) / design.units
    total = sum_by(arm, arms, 1 / p_drawn)
    variance = np.maximum(sum_by(arm, arms, (1 - p_drawn) / p_drawn**2), due * (due / sum_by(arm, arms) - 1))
    p_values = np.nan_to_num(2 * ndtr(-abs(total - due) / np.sqrt(variance)), nan=1.0)
    worst, p_value = int(p_values.argmin()), over_arms(p_values)
    if status_of(p_value) == "ok":
        return Check("sample_ratio", "ok", f"Each arm's weights average about 1 ({p_text(p_value)}).")
    found = f"The weights of '{design.arms[worst]}' average {total[worst] / due[worst]:.3g}, not 1 ({p_text(p_value)})"
    return Check("sample_ratio", status_of(p_value), f"{found}: the probabilities do not fit the draws.")


def fixed_split(design: Randomization) -> Check | None:
    """Test the assumption that stands in for probabilities and batches. Rare arms would upset the test."""
    if design.p_drawn is not None or design.batches > 1 or not design.periods:
        return None
    common = design.by_period[:, design.counts >= SURELY_DRAWN * STRETCHES]
    if common.shape[1] < 2:
        return None
    counts = np.array([part.sum(axis=0) for part in np.array_split(common, STRETCHES)])
    stretch, arm = np.nonzero(counts)
    p_value = GroupCounts(stretch, arm, counts[stretch, arm]).p_of_same_shares
    if status_of(p_value) == "ok":
        return Check("fixed_split", "ok", f"The arms' shares are steady along the file ({p_text(p_value)}).")
    return Check(
        "fixed_split",
        status_of(p_value),
        f"The arms' shares change along the file ({p_text(p_value)}), so a trend could pass for an effect. "
        "Name the periods with --batch, or the groups with --block or --cluster.",
    )


def weights(design: Randomization, effective: Floats, primary: str) -> Check:
    """`effective` is the number of equally weighted units that each arm is worth."""
    if design.p_drawn is None:
        return Check("weights", "ok", "No probabilities are logged, so all units weigh the same.")
    detail = f"The smallest probability is {design.smallest:.2g}"
    if primary == "batched":
        return Check("weights", "ok", f"{detail}; batched does not weight by it.")
    if not design.adaptive:
        return Check("weights", "ok", f"{detail}, and the units of an arm all weigh the same.")
    worst = int(np.where(effective > 0, effective, np.inf).argmin())
    if effective[worst] > 0:
        worth = f"{effective[worst]:,.0f} of its {design.counts[worst]:,.0f}"
        detail += f"; weighted, '{design.arms[worst]}' is worth {worth} units"
    if design.smallest >= SMALL_PROBABILITY:
        return Check("weights", "ok", f"{detail}.")
    broken = primary in WEIGHTED and (design.smallest == 0 or effective[worst] < FEW_EFFECTIVE_UNITS)
    advice = "A few units can swing the estimate; if the arms ran in batches, name them with --batch."
    return Check("weights", "fail" if broken else "warn", f"{detail}. {advice}")


def repeated_units(log: Log) -> Check:
    if log.repeats is None or not log.repeats.rows:
        return Check("repeated_units", "ok", "No unit appears twice.")
    found = f"A unit such as '{log.repeats.example}' appears again on {log.repeats.rows:,} of the rows"
    if log.cluster:
        return Check("repeated_units", "ok", f"{found}; the interval allows for repeats within a cluster.")
    advice = f"Keep one row for each, or give --cluster {log.columns.get('unit') or 'unit'}."
    return Check("repeated_units", "fail", f"{found}, which makes the interval too narrow. {advice}")
