"""Checks on how units were assigned: the sample ratio, a fixed split, weights, filters, repeats and covariates."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import betainc, ndtr

from neyman_cli.analysis.estimates import Fitted
from neyman_cli.core.arrays import Floats, largest
from neyman_cli.core.errors import listing
from neyman_cli.estimands.mean import Mean
from neyman_cli.estimators.choice import choose
from neyman_cli.estimators.effects import estimate
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import SMALL_PROBABILITY, Trial
from neyman_cli.inference.estimate import undefined_is_nan
from neyman_cli.model.data import OUTSIDE, ArmSummary, Dataset, Labels, Log, Repeats
from neyman_cli.model.groups import GroupCounts, sum_by
from neyman_cli.model.randomization import Randomization, shares_of
from neyman_cli.options.groups import Split
from neyman_cli.results.result import Check, Status

FAIL_LEVEL, WARN_LEVEL = 0.001, 0.01
SURELY_DRAWN = 5  # an arm that was due this many units should not be empty
FEW_EFFECTIVE_UNITS = 10
STRETCHES = 10
LEVELS_TESTED = 10


def assignment_checks(table: Log | ArmSummary, fits: Sequence[Fitted], split: Split) -> list[Check]:
    design = fits[0].sample.trial.design
    checks = [_sample_ratio(design, split), _fixed_split(design), _weights(design, fits), _filter(table, design)]
    if isinstance(table, Log):
        if table.repeats or table.columns.get("unit"):
            checks.append(_repeated_units(table, table.repeats, design))
        if earlier := table.by | {name: each for fitted in fits for name, each in fitted.measure.covariates.items()}:
            checks.append(_covariate_balance(fits[0].sample.trial, earlier))
    return list(filter(None, checks))


def among(split: Split, arms: Sequence[str]) -> Split:
    """The split without the arms that were planned to have no units, and are not in the table."""
    if isinstance(split, Mapping):
        known = {arm.casefold() for arm in arms}
        return {name: share for name, share in split.items() if share or name.casefold() in known}
    return list(filter(None, split)) if len(split) > len(arms) else split


def status_of(p_value: float) -> Status:
    return "fail" if p_value < FAIL_LEVEL else "warn" if p_value < WARN_LEVEL else "ok"


def p_text(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value > 1e-10 else "p < 1e-10"


def least_of(p_value: float, tests: int) -> float:
    """The chance that the smallest of so many p-values is this small (Sidak)."""
    return -math.expm1(tests * math.log1p(-p_value)) if p_value < 1 else 1.0


def over_arms(p_values: Floats) -> float:
    """Two arms make only one test, since one's surplus is the other's shortfall."""
    return least_of(float(p_values.min()), len(p_values) if len(p_values) > 2 else 1)


def _sample_ratio(design: Randomization, split: Split) -> Check:
    arms, draws, split = design.arms, design.draws, among(split, design.arms)
    counts = sum_by(design.arm[draws], len(arms)) if design.whole_clusters else design.counts
    if len(split) > len(arms):
        return Check("sample_ratio", "fail", f"{len(split)} arms were planned, and only {listing(arms)} have units.")
    if split:
        shares = shares_of(split, arms)
        found = _count_test(design, counts, shares * counts.sum(), shares**2 * counts.sum(), 0)
        plan = listing((f"'{arm}' {100 * share:.3g}%" for arm, share in zip(arms, shares, strict=True)), most=8)
        return Check(found.name, found.status, f"{found.detail} The plan is {plan}.")
    if design.probabilities is not None:
        chances = design.probabilities[draws]
        return _count_test(design, counts, chances.sum(axis=0), np.einsum("ij,ij->j", chances, chances), SURELY_DRAWN)
    if design.p_drawn is not None:
        return _weight_test(design, design.p_drawn[draws])
    return Check(
        "sample_ratio", "skipped", "No plan is known. To test the arms' sizes, give their shares with --split."
    )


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
    impossible = ((counts == 0) & (due > empty_from)) | ((counts > 0) & (due == 0))
    worst, p_value = int(np.where(impossible, -1.0, p_values).argmin()), over_arms(p_values)
    status = "fail" if impossible.any() else status_of(p_value)
    if status == "ok":
        return Check("sample_ratio", status, f"The arms' sizes fit the plan ({p_text(p_value)}).")
    what = "clusters" if design.whole_clusters else "units"
    found = f"'{design.arms[worst]}' has {counts[worst]:,.0f} {what} where {due[worst]:,.0f} were due"
    found += "" if impossible.any() else f" ({p_text(p_value)})"
    return Check("sample_ratio", status, f"{found}. Look for units lost or misassigned.")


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


def _fixed_split(design: Randomization) -> Check | None:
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


def _filter(table: Dataset, design: Randomization) -> Check | None:
    """It only warns, since a filter that cuts off a ramp-up rightly takes more of one arm."""
    outside = {entry.arm: entry.rows for entry in table.dropped if entry.reason == OUTSIDE}
    if not outside:
        return None
    counts = np.array([design.counts, [outside.get(arm, 0) for arm in design.arms]])
    if design.cluster or design.n is not None or not counts[1].any():
        return Check("filter", "skipped", "Only single units can show whether --where took from the arms alike.")
    side, arm = np.nonzero(counts)
    p_value = GroupCounts(side, arm, counts[side, arm]).p_of_same_shares
    if status_of(p_value) == "ok":
        return Check("filter", "ok", f"--where keeps a like share of each arm ({p_text(p_value)}).")
    found = f"--where keeps more of some arms than of others ({p_text(p_value)})."
    return Check("filter", "warn", f"{found} If the treatment could have moved its column, the effects are biased.")


def _weights(design: Randomization, fits: Sequence[Fitted]) -> Check:
    sampled = fits[0].sample.trial.weights is not None
    if design.p_drawn is None and not sampled:
        return Check("weights", "skipped", "No probabilities are logged, so all units weigh the same.")
    by_chance = design.adaptive and any(fitted.choice.primary.weights_by_probability for fitted in fits)
    if not (by_chance or sampled):
        why = "the estimator does not weight by it" if design.adaptive else "the units of an arm all weigh the same"
        return Check("weights", "ok", f"The smallest probability is {design.smallest:.2g}, and {why}.")
    effective = np.min([fitted.sample.effective_n for fitted in fits], axis=0)
    worst = int(np.where(effective > 0, effective, np.inf).argmin())
    detail = (
        f"Weighted, '{design.arms[worst]}' is worth {effective[worst]:,.0f} of its {design.counts[worst]:,.0f} units."
    )
    few = effective[worst] < FEW_EFFECTIVE_UNITS <= design.counts[worst] / 2
    if not by_chance:
        return Check("weights", "warn" if few else "ok", detail + " A few units can swing the estimate." * int(few))
    detail = f"The smallest probability is {design.smallest:.2g}. {detail}"
    if design.smallest >= SMALL_PROBABILITY:
        return Check("weights", "ok", detail)
    broken = design.smallest == 0 or effective[worst] < FEW_EFFECTIVE_UNITS
    advice = "" if design.batch else " If the arms ran in batches, name them with --batch."
    return Check("weights", "fail" if broken else "warn", f"{detail} A few units can swing the estimate.{advice}")


def _repeated_units(log: Log, repeats: Repeats | None, design: Randomization) -> Check:
    if repeats is None or not repeats.rows:
        return Check("repeated_units", "ok", "No unit appears twice.")
    found = f"A unit such as '{repeats.example}' appears again on {repeats.rows:,} of the rows"
    if not log.cluster:
        advice = f"Keep one row for each, or give --cluster {log.columns.get('unit') or 'with their ids'}."
        return Check("repeated_units", "fail", f"{found}, which makes the interval too narrow. {advice}")
    found += ", and the interval allows for that."
    if not repeats.in_two_arms:
        return Check("repeated_units", "ok", found)
    mixed = f"{repeats.in_two_arms:,} of the {repeats.units:,} units have rows in more than one arm."
    advice = (
        "Each row counts in its own arm, which can pull the effect towards zero. Look for a fault in the assignment."
        if design.whole_clusters
        else "So arms are taken to be drawn row by row, and an effect that carries over between rows is missed."
    )
    return Check("repeated_units", "warn", f"{found} {mixed} {advice}")


def _covariate_balance(trial: Trial, columns: Mapping[str, Floats | Labels]) -> Check:
    """Adjusting for, or splitting by, a column that the treatment moved takes away part of the effect.

    So each is analysed as if it were an outcome, on which the arms should have no effect.
    """
    tests = []
    for name, column in columns.items():
        for values in _terms(column):
            sample = Sample(trial=trial, name=name, outcome=values, estimand=Mean(), covariates={})
            p_values = _p_of_no_effect(sample)
            tests += [(p_value, name) for p_value in p_values[~np.isnan(p_values)].tolist()]
    if not tests:
        return Check("covariate_balance", "skipped", "The covariates vary too little to be compared between arms.")
    least, worst = min(tests)
    p_value = least_of(least, len(tests))
    if (status := status_of(p_value)) == "ok":
        return Check("covariate_balance", "ok", f"The arms' covariates differ only as by chance ({p_text(p_value)}).")
    return Check(
        "covariate_balance",
        status,
        f"'{worst}' differs between the arms ({p_text(p_value)}). If the treatment could have moved it, leave it out "
        "or make it an outcome. If not, look for a fault in the assignment.",
    )


def _p_of_no_effect(sample: Sample) -> Floats:
    """A column that is constant in an arm, as a dose or a price is, has only the variance that the draw gives it."""
    p_values = estimate(sample, choose(sample).primary).interval(FAIL_LEVEL).p_value
    if np.isnan(p_values).any() and np.any((sample.n > 1) & (sample.spread.squares == 0)) and np.ptp(sample.values):
        from neyman_cli.analysis.balance import balance_test

        return np.array([row.p_value for row in balance_test(sample.trial.design, {"": sample.outcome}).rows], float)
    return p_values


def _terms(column: Floats | Labels) -> Iterator[Floats]:
    """A number, or an indicator for each of the commonest labels; and one for being blank."""
    if isinstance(column, Labels):
        blank, rows = column.codes < 0, sum_by(column.codes + 1, len(column.names) + 1)[1:]
        yield from (1.0 * (column.codes == level) for level in largest(rows, 1 if len(rows) == 2 else LEVELS_TESTED))
    else:
        blank = np.isnan(column)
        yield column
    if blank.any():
        yield 1.0 * blank
