"""Each estimator against SciPy, a published constant, or its definition written out row by row."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import analyze
from neyman_cli.estimators.registry import ESTIMATORS
from neyman_cli.inference.intervals import mixture_tuning, pocock


def adaptive_log(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    batch = np.arange(rows) * 4 // rows
    p, x = np.array([0.5, 0.3, 0.6, 0.8])[batch], rng.normal(size=rows)
    arm = 1 * (rng.random(rows) < p)
    outcome = (1024 * (3 + arm + x + rng.normal(size=rows))).round() / 1024
    return pd.DataFrame({"batch": batch, "arm": arm, "outcome": outcome, "p": p, "x": x})


def row_of(frame, name, **options):
    return next(row for row in analyze(frame, estimator=name, **options).rows if row["estimator"] == name)


def test_dim_has_welchs_error_and_the_default_interval_is_hardly_wider():
    for seed in range(20):
        frame = adaptive_log(seed=seed)[["arm", "outcome"]]
        welch = stats.ttest_ind(*(frame.outcome[frame.arm == arm] for arm in (1, 0)), equal_var=False)
        (low, high), (default, row) = welch.confidence_interval(), analyze(frame).rows
        assert (row["estimate"] / row["std_error"], row["df"]) == approx((welch.statistic, welch.df))
        assert 1 - 1e-9 <= (default["ci_high"] - default["ci_low"]) / (high - low) < 1.025
        assert (row["ci_low"], row["ci_high"]) == approx((default["ci_low"], default["ci_high"]))


def test_ht_and_its_bound():
    _, z, y, p, _ = adaptive_log().to_numpy().T
    scores, row = y * (z / p - (1 - z) / (1 - p)), row_of(adaptive_log(), "ht")
    bound = 4 * np.sqrt(np.mean(z * y**2 / p) * np.mean((1 - z) * y**2 / (1 - p))) / len(y)
    assert (row["estimate"], row["std_error"], row["variance_bound"]) == approx(
        (scores.mean(), stats.sem(scores), bound)
    )
    assert row["chebyshev_high"] - row["estimate"] == approx(np.sqrt(max(bound, stats.sem(scores) ** 2) / 0.05))


def test_hajek_is_the_difference_of_weighted_means():
    frame, means, variances = adaptive_log().drop(columns="batch").sample(frac=1, random_state=0), [], []
    for arm, rows in frame.groupby("arm"):
        weights = 1 / (rows.p if arm else 1 - rows.p)
        weights /= weights.sum()
        means.append(weights @ rows.outcome)
        scatter = weights**2 @ (rows.outcome - means[-1]) ** 2 / (1 - weights @ weights)
        variances.append(max(scatter, rows.outcome.var() * (weights @ weights)))
    row = row_of(frame, "hajek")
    assert row["estimate"] == approx(means[1] - means[0])
    assert row["std_error"] == approx(sum(variances) ** 0.5, rel=2e-3)  # the guard hardly acts on normal outcomes


def scores_by_definition(y, drawn, chance, unseen):
    past = np.array([y[:t][drawn[:t]].mean() if drawn[:t].any() else unseen[t] for t in range(len(y))])
    return past + drawn * (y - past) / chance


def test_aipw_is_the_mean_of_its_scores():
    _, z, y, p, _ = adaptive_log().to_numpy().T
    earlier = [y[:t].mean() if t else 0 for t in range(len(y))]
    scores = (scores_by_definition(y, z == 1, p, earlier) - scores_by_definition(y, z == 0, 1 - p, earlier))[1:]
    row = row_of(adaptive_log(), "aipw")
    assert (row["estimate"], row["std_error"]) == approx((scores.mean(), stats.sem(scores)))


def two_point(chance):
    """Equations 12, 14 and 18 of Hadad et al. (2021)."""
    rows, left, weights = len(chance), 1.0, []
    for t, e in enumerate(chance, 1):
        rate = e / (rows - t + 1) + (1 - e) * t**-0.7 / (t**-0.7 + (rows**0.3 - t**0.3) / 0.3)
        weights.append((left * rate * e) ** 0.5)
        left = max(left * (1 - rate), 0)
    return np.array(weights)


@pytest.mark.parametrize(("name", "weights_of"), [("aw-constant", np.sqrt), ("aw-two-point", two_point)])
@pytest.mark.parametrize("origin", [0, 1e12])
def test_adaptive_weights(name, weights_of, origin):
    frame = adaptive_log().assign(outcome=lambda d: d.outcome + origin)
    _, z, y, p, _ = frame.to_numpy().T
    estimate, errors = 0, 0
    for sign, drawn, chance in (-1, z == 0, 1 - p), (1, z == 1, p):
        scores, weights = scores_by_definition(y, drawn, chance, 0 * y), weights_of(chance) / weights_of(chance).sum()
        estimate += sign * weights @ scores
        errors += sign * weights * (scores - weights @ scores)
    row = row_of(frame, name)
    assert (row["estimate"], row["std_error"]) == approx((estimate, np.linalg.norm(errors)), rel=1e-8)


def unequal_batches(seed=0):
    rng, batch = np.random.default_rng(seed), np.repeat([0, 1, 2], [6000, 1500, 3000])
    arm = 1 * (rng.random(len(batch)) < np.array([0.5, 0.1, 0.8])[batch])
    outcome = 100 * batch + arm * (1 + batch) + (1 + batch + arm) * rng.normal(size=len(batch))
    return pd.DataFrame({"batch": batch, "arm": arm, "outcome": outcome})


@pytest.mark.parametrize("watched", [False, True])
def test_batched_pools_the_batches_differences(watched):
    frame = unequal_batches()
    n, mean, variance = (
        frame.groupby(["batch", "arm"]).outcome.agg(each).unstack() for each in ("size", "mean", "var")
    )
    precision = 1 / (1 / n).sum(axis=1)
    weights = precision if watched else np.sqrt(n.sum(axis=1) * precision)
    weights /= weights.sum()
    row = analyze(frame, sequential=watched).rows[0]
    assert row["estimate"] == approx(weights @ (mean[1] - mean[0]))
    assert row["std_error"] == approx((weights**2 @ (variance / n).sum(axis=1)) ** 0.5, rel=0.01)  # cells are shrunk


def test_a_summary_of_rates_gives_the_logs_answer():
    frame = unequal_batches().assign(outcome=lambda d: 1 * (d.outcome % 100 < 0.2))
    summary = frame.groupby(["batch", "arm"]).outcome.agg(n="size", successes="sum").reset_index()
    ours, theirs = analyze(summary).rows[0], analyze(frame).rows[0]
    assert [ours[key] for key in ("estimate", "ci_low", "ci_high")] == approx(
        [theirs[key] for key in ("estimate", "ci_low", "ci_high")]
    )


def test_batches_without_the_control_count_through_the_other_arms():
    rng, batch = np.random.default_rng(0), np.arange(12000) // 3000
    arm = rng.integers(1 * (batch > 0), 5)
    frame = pd.DataFrame({"batch": batch, "arm": arm, "outcome": 5 * batch + arm + rng.normal(size=12000)})
    cells = frame.groupby(["batch", "arm"]).outcome.agg(["size", "mean", "var"]).reset_index()
    dummies = pd.get_dummies(cells[["arm", "batch"]].astype(str), dtype=float).drop(columns="arm_0").to_numpy()
    weighted = dummies.T * np.sqrt(3000 * cells["size"].to_numpy())
    pull = np.linalg.solve(weighted @ dummies, weighted)[0]
    linked, direct = analyze(frame).rows[0], analyze(frame[batch == 0]).rows[0]
    assert linked["estimate"] == approx(pull @ cells["mean"])
    assert linked["std_error"] == approx((pull**2 @ (cells["var"] / cells["size"])) ** 0.5, rel=0.01)
    assert linked["std_error"] < 0.87 * direct["std_error"]


@pytest.mark.parametrize(("chances", "primary"), [((0.5, 0.6), "hajek"), ((0.02, 0.5), "batched")])
def test_logged_waves_get_the_more_precise_estimator(chances, primary):
    rng, p = np.random.default_rng(0), np.repeat(chances, 2000)
    frame = pd.DataFrame(
        {"batch": np.arange(4000) // 2000, "p": p, "arm": 1 * (rng.random(4000) < p), "outcome": rng.normal(size=4000)}
    )
    default, errors = analyze(frame).rows[0], [row_of(frame, name)["std_error"] for name in ("hajek", "batched")]
    assert default["estimator"] == primary
    assert default["std_error"] < 1.02 * min(errors)


@pytest.mark.parametrize("name", ["lin", "aipw"])
def test_covariates_narrow_an_adaptive_interval_by_what_they_explain(name):
    frame = adaptive_log(4000).drop(columns="batch")
    oracle = row_of(frame.assign(outcome=frame.outcome - frame.x), "hajek")
    row = row_of(frame, name, covariates="x")
    assert row["std_error"] == approx(oracle["std_error"], rel=0.03)
    assert row["estimate"] == approx(oracle["estimate"], abs=0.2 * oracle["std_error"])


def test_the_trials_own_effect_takes_off_neymans_bound():
    frame = adaptive_log()[["arm", "outcome"]].assign(outcome=lambda d: d.outcome * (1 + 3 * d.arm))
    n, sd = frame.groupby("arm").outcome.agg(["size", "std"]).to_numpy().T
    row = analyze(frame, target="trial").rows[0]
    assert row["std_error"] ** 2 == approx((sd**2 / n).sum() - (sd[1] - sd[0]) ** 2 / n.sum(), rel=1e-3)
    row = analyze(pd.concat([frame, frame.assign(outcome=np.nan)]), target="trial").rows[0]
    assert row["std_error"] ** 2 == approx((sd**2 / n).sum() - (sd[1] - sd[0]) ** 2 / n.sum() / 2, rel=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("units", "events", "others"), [(100, 28, 900), (30, 20, 270), (300, 22, 2700), (200, 90, 200)]
)
def test_an_arm_without_events_reaches_about_as_far_as_newcombes_interval(units, events, others, sign):
    outcome = np.arange(units + others) >= units + others - events
    frame = pd.DataFrame(
        {"arm": np.repeat([1, 0], [units, others]), "outcome": 1 * (outcome if sign > 0 else ~outcome)}
    )
    none, some = (stats.binomtest(*each).proportion_ci(method="wilson") for each in ((0, units), (events, others)))
    shared_slopes = {"covariates": "x", "estimator": "ols"}
    for row in analyze(frame).rows[0], analyze(frame.assign(x=np.sin(frame.index)), **shared_slopes).rows[0]:
        reach = sign * (row["ci_high" if sign > 0 else "ci_low"] - row["estimate"])
        assert 0.95 < reach / np.hypot(none.high, events / others - some.low) < 1.25


@pytest.mark.parametrize(("sizes", "bound"), [([900] * 5, 2.413), ([900, 900, 900, 900, 9000], 2.569)])
def test_planned_looks_get_pococks_bound_unless_the_batches_grow(sizes, bound):
    batch = np.repeat(range(5), sizes)
    frame = pd.DataFrame({"batch": batch, "arm": np.arange(len(batch)) % 2, "outcome": np.arange(len(batch)) % 3})
    row = analyze(frame, sequential=True, planned_batches=5).rows[0]
    assert (row["ci_high"] - row["estimate"]) / row["std_error"] == approx(bound, abs=0.003)


@pytest.mark.parametrize(("looks", "published"), [(1, 1.960), (3, 2.289), (5, 2.413), (10, 2.555)])
def test_pococks_constants(looks, published):
    assert pocock(looks, 0.05) == approx(published, abs=1e-3)


def test_the_any_time_interval_at_the_planned_end():
    frame = adaptive_log().drop(columns="batch")
    once, watched = (analyze(frame, **options).rows[0] for options in ({}, {"sequential": True, "planned_units": 400}))
    assert mixture_tuning(0.05) == approx(8.212, abs=1e-3)
    assert (watched["ci_high"] - watched["ci_low"]) / (once["ci_high"] - once["ci_low"]) == approx(1.55, abs=0.005)


def test_the_lifts_ends_are_the_ratios_that_a_t_test_just_rejects():
    frame = adaptive_log(4000)[["arm", "outcome"]].assign(outcome=lambda d: d.outcome - 2.8)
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
    """By their definitions, ht and the adaptive weights move with the origin; the latter have their own test."""
    options, frame = {"covariates": "x"} if ESTIMATORS[name].adjusts else {}, adaptive_log()
    origin *= not name.startswith("aw")
    moved, plain = (
        row_of(frame.assign(outcome=origin + scale * frame.outcome), name, **options),
        row_of(frame, name, **options),
    )
    expected = scale * plain["estimate"], scale * plain["std_error"]
    if name == "ht":
        scores = (origin + scale * frame.outcome) * np.where(frame.arm, 1 / frame.p, -1 / (1 - frame.p))
        expected = scores.mean(), stats.sem(scores)
    assert (moved["estimate"], moved["std_error"]) == approx(expected, rel=1e-9, abs=0)


def test_many_rows_in_twenty_clusters_take_linear_memory():
    rng = np.random.default_rng(0)
    village, x = rng.integers(0, 20, 400_000), rng.normal(size=400_000)
    frame = pd.DataFrame({"arm": village % 2, "village": village, "x": x, "outcome": x + rng.normal(size=20)[village]})
    tracemalloc.start()
    adjusted, plain = analyze(frame, cluster="village", covariates="x").rows
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(frame)
    assert (adjusted["df"], plain["df"]) == approx((18, 18), abs=0.1)


def test_ols_is_not_primary_where_other_arms_effects_leak_into_it():
    site = np.repeat([0, 1], 900)
    arm = np.concatenate([np.repeat(range(3), [800, 50, 50]), np.repeat(range(3), [100, 400, 400])])
    outcome = (arm == 2) * 5 * site + np.random.default_rng(0).normal(size=1800)
    frame = pd.DataFrame({"site": site, "arm": arm, "outcome": outcome})
    rows = {row["estimator"]: row for row in analyze(frame, block="site", estimator="ols").rows if row["arm"] == "1"}
    assert rows["dim"]["primary"]
    assert abs(rows["dim"]["estimate"]) < 0.3 < abs(rows["ols"]["estimate"])
    assert analyze(frame[arm < 2], block="site", estimator="ols").rows[0]["estimator"] == "ols"
