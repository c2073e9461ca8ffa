"""Each estimator against SciPy, a published constant, or its definition written out row by row."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import analyze
from neyman_cli.estimators.registry import ESTIMATORS
from neyman_cli.inference.estimate import mixture_tuning, pocock


def adaptive_log(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    batch = np.arange(rows) * 4 // rows
    p, x = np.array([0.5, 0.3, 0.6, 0.8])[batch], rng.normal(size=rows)
    arm = 1 * (rng.random(rows) < p)
    outcome = (1024 * (3 + arm + x + rng.normal(size=rows))).round() / 1024
    return pd.DataFrame({"batch": batch, "arm": arm, "outcome": outcome, "p": p, "x": x})


def row_of(frame, name, **options):
    return next(row for row in analyze(frame, estimator=name, **options).rows if row["estimator"] == name)


def test_dim_is_welchs_test_and_the_default_is_hardly_wider():
    for seed in range(20):
        frame = adaptive_log(seed=seed)[["arm", "outcome"]]
        welch = stats.ttest_ind(*(frame.outcome[frame.arm == arm] for arm in (1, 0)), equal_var=False)
        default, row = analyze(frame).rows
        assert (row["ci_low"], row["ci_high"], row["p_value"]) == approx((*welch.confidence_interval(), welch.pvalue))
        assert 1 - 1e-9 <= (default["ci_high"] - default["ci_low"]) / (row["ci_high"] - row["ci_low"]) < 1.02


def test_ht_and_its_bound():
    _, z, y, p, _ = adaptive_log().to_numpy().T
    scores, row = y * (z / p - (1 - z) / (1 - p)), row_of(adaptive_log(), "ht")
    bound = 4 * np.sqrt(np.mean(z * y**2 / p) * np.mean((1 - z) * y**2 / (1 - p))) / len(y)
    assert (row["estimate"], row["std_error"], row["variance_bound"]) == approx(
        (scores.mean(), stats.sem(scores), bound)
    )
    assert row["chebyshev_high"] - row["estimate"] == approx(np.sqrt(max(bound, stats.sem(scores) ** 2) / 0.05))


def test_hajek_is_the_difference_of_weighted_means():
    _, z, y, p, _ = adaptive_log().to_numpy().T
    expected = np.average(y, weights=z / p) - np.average(y, weights=(1 - z) / (1 - p))
    assert row_of(adaptive_log(), "hajek")["estimate"] == approx(expected)


def test_constant_adaptive_weights():
    _, z, y, p, _ = adaptive_log().to_numpy().T
    means = []
    for drawn, chance in (z == 0, 1 - p), (z == 1, p):
        past = np.array([y[:t][drawn[:t]].mean() if drawn[:t].any() else 0 for t in range(len(y))])
        means.append(np.average(past + drawn * (y - past) / chance, weights=np.sqrt(chance)))
    assert row_of(adaptive_log(), "aw-constant")["estimate"] == approx(means[1] - means[0])


def test_batched_pools_the_batches_differences_and_ignores_drift():
    frame = adaptive_log().drop(columns="p")
    cells = frame.groupby(["batch", "arm"]).outcome
    gaps, weights = cells.mean().unstack().diff(axis=1)[1], (1 / cells.size().unstack()).sum(axis=1) ** -0.5
    drifting = frame.assign(outcome=frame.outcome + 100 * frame.batch)
    assert analyze(drifting).rows[0]["estimate"] == approx(np.average(gaps, weights=weights))


def test_covariates_narrow_an_adaptive_interval_that_still_covers():
    rows = [analyze(adaptive_log(seed=seed), covariates="x").rows for seed in range(200)]
    assert all(adjusted["estimator"] == "aipw" for adjusted, _ in rows)
    assert np.mean([adjusted["std_error"] / plain["std_error"] for adjusted, plain in rows]) < 0.85
    assert np.mean([adjusted["ci_low"] < 1 < adjusted["ci_high"] for adjusted, _ in rows]) > 0.92


@pytest.mark.parametrize(("looks", "published"), [(1, 1.960), (3, 2.289), (5, 2.413), (10, 2.555)])
def test_pococks_constants(looks, published):
    assert pocock(looks, 0.05) == approx(published, abs=1e-3)


def test_the_any_time_interval_at_the_planned_end():
    frame = adaptive_log().drop(columns="batch")
    once, watched = (analyze(frame, **options).rows[0] for options in ({}, {"sequential": True, "planned_units": 400}))
    assert mixture_tuning(0.05) == approx(8.212, abs=1e-3)
    assert (watched["ci_high"] - watched["ci_low"]) / (once["ci_high"] - once["ci_low"]) == approx(1.55, abs=0.005)


def test_the_lifts_ends_are_the_ratios_that_a_t_test_just_rejects():
    frame = adaptive_log()[["arm", "outcome"]]
    row, (control, treated) = row_of(frame, "dim"), (frame.outcome[frame.arm == arm] for arm in (0, 1))
    for end in row["lift_low"], row["lift_high"]:
        assert stats.ttest_ind(treated, (1 + end) * control, equal_var=False).pvalue == approx(0.05, abs=1e-3)
    assert row_of(frame.assign(outcome=frame.outcome - control.mean()), "dim")["lift"] is None


def test_lee_bounds_trim_the_arm_that_lost_fewer():
    frame = pd.DataFrame({"arm": [0, 1] * 4, "outcome": [1, 2, 3, 4, None, 6, None, 12]})
    (bounds,) = analyze(frame)["attrition"]
    assert (bounds["lee_low"], bounds["lee_high"]) == approx((3 - 2, 9 - 2))


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize(("origin", "scale"), [(1e12, 1), (0, 1e-12)])
def test_precision_at_any_origin_and_scale(name, origin, scale):
    options, frame = {"covariates": "x"} if name == "lin" else {}, adaptive_log()
    plain = row_of(frame, name, **options)
    moved = row_of(frame.assign(outcome=origin + scale * frame.outcome), name, **options)
    if origin and name.startswith(("ht", "aw")):  # by their definitions these depend on the origin
        assert abs(moved["estimate"] - 1) < 4 * moved["std_error"]
    else:
        expected = scale * plain["estimate"], scale * plain["std_error"]
        assert (moved["estimate"], moved["std_error"]) == approx(expected, rel=1e-9, abs=0)


def test_a_million_rows_in_twenty_clusters_take_linear_memory():
    rng = np.random.default_rng(0)
    village, x = rng.integers(0, 20, 1_000_000), rng.normal(size=1_000_000)
    frame = pd.DataFrame({"arm": village % 2, "village": village, "x": x, "outcome": x + rng.normal(size=20)[village]})
    tracemalloc.start()
    adjusted, plain = analyze(frame, cluster="village", covariates="x").rows
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(frame)
    assert (adjusted["df"], plain["df"]) == approx((18, 18), abs=0.1)
