"""False findings of max-t, of the subgroup test and of the covariate check, in trials where no arm has any effect.

python tests/benchmarks/multiplicity_study.py [RUNS [TRIAL ...]]
"""

import sys

import numpy as np

from neyman_cli.analysis.experiment import analyze_table, primary_estimates
from neyman_cli.model.data import Labels, Log
from neyman_cli.options.analyze import AnalysisOptions

ALPHA, WIDTH_RUNS = 0.05, 40


def labels(codes):
    return Labels(codes.astype(np.int32), tuple(map(str, range(codes.max() + 1))))


def log_of(arm, outcomes, **groups):
    named = {f"y{index}": 1.0 * values for index, values in enumerate(outcomes)}
    arms = tuple(map(str, range(arm.max() + 1)))
    return Log(arms=arms, arm=arm.astype(np.int32), outcomes=named, **{k: labels(v) for k, v in groups.items()})


def alike(rng, outcomes, rows, correlation):
    return correlation**0.5 * rng.normal(size=rows) + (1 - correlation) ** 0.5 * rng.normal(size=(outcomes, rows))


def unrelated(rng):
    """8 unrelated outcomes, 400 units"""
    return log_of(rng.integers(0, 2, 400), alike(rng, 8, 400, 0))


def related(rng):
    """8 outcomes with correlation 0.8, 400 units, 20% blank"""
    return log_of(rng.integers(0, 2, 400), np.where(rng.random((8, 400)) < 0.2, np.nan, alike(rng, 8, 400, 0.8)))


def tiny(rng):
    """5 outcomes with correlation 0.8, 16 units"""
    return log_of(rng.permutation(16) % 2, alike(rng, 5, 16, 0.8))


def skewed(rng):
    """5 lognormal outcomes, 600 units split 80/20"""
    return log_of(1 * (rng.random(600) < 0.2), np.exp(alike(rng, 5, 600, 0.8)))


def many_arms(rng):
    """10 arms with a 10% rate, 5,000 units"""
    return log_of(rng.integers(0, 10, 5000), rng.random((1, 5000)) < 0.1)


def villages(rng):
    """3 arms, 4 outcomes, 24 unequal villages in 4 blocks"""
    village = np.repeat(np.arange(24), np.ceil(rng.lognormal(2.5, 0.7, 24)).astype(int))
    arm = rng.permuted(np.tile([0, 0, 1, 1, 2, 2], (4, 1)), axis=1).ravel()
    outcomes = 0.5 * alike(rng, 4, 24, 0.7)[:, village] + alike(rng, 4, len(village), 0.7)
    return log_of(arm[village], outcomes, cluster=village, block=village // 6)


def adaptive(rng):
    """6 arms, 4 drifting batches that favour the leaders"""
    arm, outcome, batch = np.zeros(0, int), np.zeros(0), np.repeat(np.arange(4), [600, 300, 900, 600])
    for drift, size in enumerate(np.bincount(batch)):
        gains = np.bincount(arm, outcome - batch[: len(arm)], 6) / np.sqrt(np.bincount(arm, minlength=6) + 1)
        shares = 0.25 / 6 + 0.75 * np.exp(1.5 * gains) / np.exp(1.5 * gains).sum()
        arm, outcome = np.append(arm, rng.choice(6, size, p=shares)), np.append(outcome, rng.normal(drift, 1, size))
    return log_of(arm, [outcome], batch=batch)


TRIALS = {each.__name__: each for each in (unrelated, related, tiny, skewed, many_arms, villages, adaptive)}


def width(log, adjust):
    rows = primary_estimates(log, AnalysisOptions(adjust=adjust))
    return np.mean([row.adjusted_high - row.adjusted_low for row in rows if not row.no_interval])


def study(trial, runs):
    rng, found, narrower = np.random.default_rng(0), [], []
    for run in range(runs):
        log = trial(rng)
        p_values = np.array([(row.p_adjusted, row.p_value) for row in primary_estimates(log, AnalysisOptions())], float)
        found.append([np.nanmin(p_values[:, 0]) < ALPHA, np.nanmin(p_values[:, 1]) < ALPHA / len(p_values)])
        if run < WIDTH_RUNS:
            narrower.append(width(log, "max-t") / width(log, "bonferroni"))
    return *np.mean(found, axis=0), np.mean(narrower)


def study_subgroups(trial, runs):
    """Three subgroups of unequal sizes, which cut across clusters, and whose outcomes have unequal spreads."""
    rng, differ, flagged = np.random.default_rng(1), [], []
    for _ in range(runs):
        log = trial(rng)
        level = rng.choice(3, len(log.arm), p=[0.6, 0.25, 0.15])
        log.by["level"], first = labels(level), log.outcomes["y0"] * (1 + level)
        log.outcomes.clear()
        log.outcomes["y0"] = first
        result = analyze_table(log, AnalysisOptions(adjust="none" if len(log.arms) > 2 else None))
        differ += [row.p_difference < ALPHA for row in result.subgroups[::3] if row.p_difference is not None]
        flagged += [check.status in ("warn", "fail") for check in result.checks if check.name == "covariate_balance"]
    return np.mean(differ), np.mean(flagged)


def main(runs=200, *names):
    print(
        "| Trial | Max-t | Bonferroni | Width of max-t | Subgroup test | Covariate check |\n|---|---|---|---|---|---|"
    )
    for trial in map(TRIALS.get, names or TRIALS):
        max_t, bonferroni, narrower = study(trial, int(runs))
        differ, flagged = study_subgroups(trial, int(runs) // 2)
        print(f"| {trial.__doc__} | {max_t:.1%} | {bonferroni:.1%} | {narrower:.2f} | {differ:.1%} | {flagged:.1%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
