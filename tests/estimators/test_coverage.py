"""A quick slice of the coverage study: the cells that break the usual intervals, each with a bound on its width."""

import pytest

from interval_coverage import adaptive_cell, simple_cell, trial_cell

RUNS = 200


def least(runs):
    return 0.94 - 2 * (0.95 * 0.05 / runs) ** 0.5


@pytest.mark.parametrize(
    ("population", "units", "split", "widest"),
    [
        ("normal", 300, "50/50", 1.01),
        ("normal, spread x 10", 300, "90/10", 1.06),
        ("normal, spread x 10", 1000, "Neyman", 1.01),
        ("exponential x 3", 1000, "Neyman", 1.03),
        ("lognormal x 3", 300, "90/10", 1.45),  # Welch covers 88%
        ("revenue x 3", 1000, "90/10", 1.65),  # 83%
        ("rates 1%", 1000, "90/10", 1.8),  # 62%
    ],
)
def test_two_arms_cover_and_are_wider_than_welch_only_where_it_fails(population, units, split, widest):
    ours, welch = simple_cell(population, units, split, 2000)
    assert ours.coverage >= least(2000)
    assert widest < 1.1 or welch.coverage < 0.9
    assert 1 <= ours.width / welch.width < widest


WIDEST = {  # about a fifth above the range that holds 95% of the estimates
    "batches that fade, an early effect": 0.027,
    "a ramp from 2% to 50%": 0.52,
    "10 blocks of 4 unequal clusters": 0.93,
    "12 pairs of clusters, 12 household covariates": 0.96,
    "4 of 200 rows with blank covariates": 1.05,
    "15 useless covariates, 30 + 30": 1.11,  # without shrinking, the slopes would make it 1.2
    "unlike slopes, 100 + 100": 0.9,
    "the trial's own effect, spreads 1 and 4": 0.77,
    "ratio, clusters": 0.12,
    "90% quantile, batches": 2.15,
    "complier, simple": 0.65,
}


@pytest.mark.parametrize("name", WIDEST)
def test_untidy_trials(name):
    ours, _ = trial_cell(name, RUNS)
    assert ours.coverage >= least(RUNS)
    assert ours.width < WIDEST[name]


@pytest.mark.parametrize(
    ("design", "outcome", "widest"), [("thompson", "drift", 0.78), ("elimination", "no effect", 0.68)]
)
def test_adaptive_batches(design, outcome, widest):
    ours, leader, ever_missed = adaptive_cell(design, outcome, 100, watched_runs=60)
    assert min(ours.coverage, leader, 1 - ever_missed) >= least(100)
    assert ours.width < widest
