"""What may be concluded once all comparisons are allowed for: a verdict on each effect, and each outcome's winner."""

from collections.abc import Sequence

import numpy as np

from neyman_cli.analysis.estimates import Estimated, Fitted, fill
from neyman_cli.analysis.multiplicity import MAX_CORRELATED, METHODS, QUICK_CORRELATED, Family
from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError
from neyman_cli.estimators.effects import correlation
from neyman_cli.model.data import ArmSummary, Log
from neyman_cli.model.inferring import in_batches
from neyman_cli.options.analyze import AnalysisOptions
from neyman_cli.results.analyze import Winner
from neyman_cli.results.result import finite


def adjustment_for(contrasts: int, options: AnalysisOptions) -> str:
    """The method asked for, or else the narrowest that keeps the chance of any false finding at alpha."""
    if contrasts == 1:
        options.refuse("adjust", because="there is only one comparison")
        return "none"
    obstacle = None
    if options.sequential:
        obstacle = "it holds for one look at the data, and these intervals allow for several"
    elif contrasts > MAX_CORRELATED:
        obstacle = f"there are {contrasts:,} comparisons, and its limit is {MAX_CORRELATED:,}"
    if obstacle and options.adjust == "max-t":
        raise NeymanError(f"--adjust max-t cannot be used: {obstacle}. Use holm or bonferroni.")
    return options.adjust or ("bonferroni" if obstacle or contrasts > QUICK_CORRELATED else "max-t")


def judge(fits: Sequence[Fitted], method: str, alpha: float) -> float:
    """Give the primary rows their adjusted figures and verdicts, and return the level of the adjusted intervals."""
    parts = [part for fitted in fits for part in fitted.primary]
    p_values = np.array([row.p_value for part in parts for row in part.rows], float)
    tested = np.flatnonzero(~np.isnan(p_values))
    family = Family(p_values, alpha, lambda: correlation([part.effects for part in parts])[np.ix_(tested, tested)])
    adjusted, level = METHODS[method].adjust(family)
    costs = iter(
        np.split(adjusted / np.where(p_values > 0, p_values, 1.0), np.cumsum([len(each.rows) for each in parts]))
    )
    for fitted in fits:
        own = [next(costs) for _ in fitted.primary]
        # A complier effect is zero exactly when the offer's effect is, so it is no further comparison.
        for part, cost in (*zip(fitted.primary, own, strict=True), *zip(fitted.compliers, own, strict=False)):
            _conclude(part, cost[: len(part.rows)], level, fitted.measure.lower_is_better)
    return level


def _conclude(part: Estimated, cost: Floats, level: float, lower_is_better: bool) -> None:
    """`cost` is each adjusted p-value over the plain one."""
    low, high, p_value = part.effects.interval(level)
    p_adjusted = np.minimum(cost * p_value, 1.0)
    names = ("adjusted_low", "adjusted_high", "p_adjusted", "adjusted_lift_low", "adjusted_lift_high")
    fill(part.rows, names, (low, high, p_adjusted, *part.effects.lift(level)[1:]))
    for row, clear in zip(part.rows, (low > 0) | (high < 0), strict=True):
        if row.estimate is not None and not row.no_interval:
            row.verdict = "unclear" if not clear else "better" if (row.estimate < 0) == lower_is_better else "worse"


def winner_of(table: Log | ArmSummary, fitted: Fitted, level: float) -> Winner | None:
    """The arm that is believed best among those with an interval. At `level`, that holds for all arms at once."""
    rows, effects = fitted.against_control, fitted.primary[0].effects
    measured = [index for index, row in enumerate(rows) if not row.no_interval]
    if not measured:
        return None
    best, corrected = measured[0], None
    if len(rows) > 1:
        believed = _believed_effects(table, fitted, measured)
        best = (min if fitted.measure.lower_is_better else max)(measured, key=believed.__getitem__)
        corrected = finite(believed[best])
    low, high, _ = (float(each[best]) for each in effects.interval(level))
    row, beats = rows[best], high < 0 if fitted.measure.lower_is_better else low > 0
    figures = float(effects.estimate[best]), float(effects.std_error[best]), low, high
    return Winner(row.outcome, row.arm, row.control, *figures, beats, corrected)


def _believed_effects(table: Log | ArmSummary, fitted: Fitted, measured: list[int]) -> Floats:
    """`allocate`'s beliefs where it could read this outcome; else the same model, fitted to the estimates."""
    from neyman_cli.policies.ranking import rank_arms, shrink_effects

    effects, seen = fitted.primary[0].effects, _as_allocate_reads(table, fitted)
    ranking = rank_arms(seen, fitted.measure.values if isinstance(seen, Log) else None) if seen else None
    if ranking is None:
        estimates, errors = np.full((2, len(table.arms) - 1), np.nan)
        estimates[measured], errors[measured] = effects.estimate[measured], effects.safe_error[measured]
        ranking = shrink_effects(estimates, errors, float(np.median(effects.control_error[measured])))
    return ranking.effect[1:]


def _as_allocate_reads(table: Log | ArmSummary, fitted: Fitted) -> Log | ArmSummary | None:
    sample, design = fitted.sample, fitted.sample.trial.design
    if isinstance(table, ArmSummary):
        return table
    if design.block or design.cluster or sample.covariates or table.weights is not None or not fitted.measure.is_mean:
        return None
    if design.batch or design.adaptive:
        return in_batches(table)
    arm, n, sd = np.arange(len(table.arms)), sample.n.astype(int), np.nan_to_num(sample.sd)
    return ArmSummary(arms=table.arms, arm=arm, n=n, mean=sample.means, sd=sd, binary=sample.binary)
