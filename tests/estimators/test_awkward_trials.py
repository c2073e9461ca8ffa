"""Trials with no effect, on which the textbook blocked, clustered or adjusted interval finds one too often."""

import numpy as np
import pandas as pd
import pytest

from neyman_cli import analyze

RUNS = 80


def rare_events(rng):
    columns = {"x": rng.normal(size=1000), "site": rng.integers(0, 4, 1000), "outcome": rng.random(1000) < 0.01}
    return pd.DataFrame({"arm": 1 * (rng.random(1000) < 0.1), **columns})


def one_noisy_block_among_pairs(rng):
    site = np.append(np.zeros(200, int), np.arange(40) // 2 + 1)
    return pd.DataFrame({"arm": np.arange(240) % 2, "site": site, "outcome": rng.normal(0, np.where(site, 1, 5))})


def users_who_return_under_drift(rng):
    user = np.repeat(np.arange(300), 3)
    arm, batch = 1 * (rng.random(300) < np.repeat([0.5, 0.7, 0.9], 100)), user // 100 + (rng.random(900) < 0.1)
    outcome = batch + rng.normal(size=300)[user] + rng.normal(size=900)
    return pd.DataFrame({"user": user, "arm": arm[user], "batch": batch, "outcome": outcome}).sort_values("batch")


def villages_lost_whole(rng):
    village = np.repeat(np.arange(40), 20)
    outcome = np.where(rng.random(40) < 0.1, np.nan, rng.normal(size=40))[village] + rng.normal(size=800)
    return pd.DataFrame({"village": village, "arm": village % 2, "outcome": outcome})


def a_late_batch_half_pending(rng):
    batch = np.arange(1000) // 500
    outcome = np.where(rng.random(1000) < 0.5 * batch, np.nan, rng.normal(3 * batch))
    return pd.DataFrame({"batch": batch, "arm": 1 * (rng.random(1000) < 0.5 + 0.4 * batch), "outcome": outcome})


@pytest.mark.parametrize(
    ("trial", "options", "widest"),
    [
        (rare_events, {"covariates": "x"}, 0.09),
        (one_noisy_block_among_pairs, {"block": "site"}, 2.5),
        (users_who_return_under_drift, {"cluster": "user"}, 0.72),
        (villages_lost_whole, {"cluster": "village"}, 1.5),
        (a_late_batch_half_pending, {}, 0.42),
    ],
)
def test_the_interval_covers_and_attrition_is_not_blamed(trial, options, widest):
    rng = np.random.default_rng(0)
    results = [analyze(trial(rng), **options) for _ in range(RUNS)]
    low, high = np.array([[result.estimates[0].ci_low, result.estimates[0].ci_high] for result in results], float).T
    assert np.mean((low <= 0) & (high >= 0)) >= 0.94 - 2 * (0.95 * 0.05 / RUNS) ** 0.5
    assert np.median(high - low) < widest
    assert sum(check.name == "attrition" and check.status == "fail" for each in results for check in each.checks) <= 1


def test_one_thin_block_hardly_widens_the_interval():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"arm": np.arange(1204) % 2, "site": np.arange(1204) // 400, "outcome": rng.normal(size=1204)})
    whole, thin = (analyze(rows, block="site").rows[0] for rows in (frame, frame[:-1]))
    assert thin["ci_high"] - thin["ci_low"] == pytest.approx(whole["ci_high"] - whole["ci_low"], rel=0.02)


def test_lee_bounds_allow_for_blocks_with_different_shares():
    rng, site = np.random.default_rng(0), np.arange(4000) % 2
    outcome = np.where(rng.random(4000) < 0.02, np.nan, rng.normal(5 * site))
    frame = pd.DataFrame({"site": site, "arm": 1 * (rng.random(4000) < 0.2 + 0.6 * site), "outcome": outcome})
    (bounds,) = analyze(frame, block="site")["attrition"]
    assert -0.25 < bounds["lee_low"] <= bounds["lee_high"] < 0.25
