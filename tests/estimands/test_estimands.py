"""Ratios, quantiles, compliers and sampling weights, against closed forms, SciPy and the bootstrap."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import NeymanError, analyze


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    arm, sessions, keen = rng.integers(0, 2, 4000), 1 + rng.poisson(3, 4000), rng.normal(size=4000)
    took, habit = 1 * (keen + 1.2 * arm > 0.8), rng.beta(2, 4, 4000)
    columns = {"orders": rng.binomial(sessions, habit * (1 + 0.2 * arm) / 1.2), "habit": habit * sessions}
    columns |= {"spend": 2 * took + keen + rng.normal(size=4000), "wait": rng.lognormal(0.2 * arm, 0.5)}
    return pd.DataFrame({"arm": arm, "sessions": sessions, "took": took, **columns})


def row_of(frame, estimand, **options):
    return next(row for row in analyze(frame, **options).rows if row["estimand"] == estimand and row["primary"])


def test_a_ratio_has_the_delta_methods_error(shop):
    ratios, variance = [], 0
    for _, users in shop.groupby("arm"):
        (above, below), covariance = users[["orders", "sessions"]].mean(), users[["orders", "sessions"]].cov()
        slope = np.array([1 / below, -above / below**2])
        ratios.append(above / below)
        variance += slope @ covariance @ slope / len(users)
    row = row_of(shop, "ratio", outcome="orders:per=sessions")
    assert (row["estimate"], row["control_mean"], row["lift"]) == approx(
        (ratios[1] - ratios[0], ratios[0], ratios[1] / ratios[0] - 1)
    )
    assert row["std_error"] == approx(variance**0.5, rel=1e-3)


def test_a_ratio_with_a_baseline_is_that_of_two_adjusted_means(shop):
    above, below = (row_of(shop, "mean", outcome=name, covariates="habit") for name in ("orders", "sessions"))
    treated, control = (
        (above["control_mean"] + k * above["estimate"]) / (below["control_mean"] + k * below["estimate"])
        for k in (1, 0)
    )
    row, plain = (row_of(shop, "ratio", outcome=f"orders:per=sessions{more}") for more in (",baseline=habit", ""))
    assert row["estimate"] == approx(treated - control)
    assert 0.7 < row["std_error"] / plain["std_error"] < 0.93


@pytest.mark.parametrize(("estimand", "outcome"), [("ratio", "orders:per=sessions"), ("quantile", "wait:quantile=0.8")])
@pytest.mark.parametrize("options", [{}, {"block": "took"}])
def test_a_third_arm_changes_no_other_contrast(shop, estimand, outcome, options):
    three = pd.concat([shop[:900].assign(arm=2, wait=99 * shop.wait), shop])
    alone, beside = (row_of(frame, estimand, outcome=outcome, **options) for frame in (shop, three))
    assert [beside[key] for key in ("estimate", "ci_low", "n")] == approx(
        [alone[key] for key in ("estimate", "ci_low", "n")]
    )


def test_a_denominator_of_zero_is_named(shop):
    row = row_of(shop.assign(sessions=shop.sessions * shop.arm), "ratio", outcome="orders:per=sessions")
    assert row["estimate"] is None
    assert "denominator" in row["no_interval"]
    assert (
        "no variance"
        in row_of(shop.assign(cost=shop.sessions / 3), "ratio", outcome="cost:per=sessions")["no_interval"]
    )


@pytest.mark.parametrize("level", [0.1, 0.5, 0.95])
def test_a_quantiles_interval_joins_the_arms_order_statistics(shop, level):
    control, treated = (shop.wait[shop.arm == arm].to_numpy() for arm in (0, 1))
    points = [np.quantile(each, level) for each in (control, treated)]
    exact = [stats.quantile_test(each, p=level).confidence_interval() for each in (control, treated)]
    below, above = (
        np.hypot(points[1] - exact[1].low, exact[0].high - points[0]),
        np.hypot(exact[1].high - points[1], points[0] - exact[0].low),
    )
    row = row_of(shop, "quantile", outcome=f"wait:quantile={level}")
    assert (row["estimate"], row["control_mean"]) == approx((points[1] - points[0], points[0]))
    assert (row["estimate"] - row["ci_low"], row["ci_high"] - row["estimate"]) == approx((below, above), rel=0.08)
    assert row["std_error"] == approx((below + above) / 3.92, rel=0.08)


def test_copies_of_a_row_in_a_cluster_tell_nothing_new_about_a_quantile(shop):
    once = row_of(shop, "quantile", outcome="wait:quantile=0.8")
    copied = row_of(
        pd.concat([shop] * 4).reset_index(names="user"), "quantile", outcome="wait:quantile=0.8", cluster="user"
    )
    assert (copied["ci_low"], copied["ci_high"]) == approx(
        (once["ci_low"], once["ci_high"]), abs=0.1 * once["std_error"]
    )


def test_a_quantile_beyond_the_data_or_pinned_by_ties(shop):
    assert "too few events" in row_of(shop[:100], "quantile", outcome="wait:quantile=0.99")["no_interval"]
    assert (
        "too few events" in row_of(shop[:100].assign(wait=0), "quantile", outcome="wait:quantile=0.99")["no_interval"]
    )
    row = row_of(shop, "quantile", outcome="sessions:quantile=0.55")
    assert (row["estimate"], row["ci_low"], row["ci_high"], row["p_value"]) == (0, 0, 0, 1)


def test_compliers_get_walds_estimate_and_the_effects_that_no_t_test_rejects(shop):
    row, gaps = row_of(shop, "complier", outcome="spend", received="took"), shop.groupby("arm").mean().diff().iloc[1]

    def welch(effect):
        rest = shop.spend - effect * shop.took
        return stats.ttest_ind(rest[shop.arm == 1], rest[shop.arm == 0], equal_var=False)

    assert (row["estimate"], row["take_up"]) == approx((gaps.spend / gaps.took, gaps.took))
    assert row["std_error"] == approx(
        np.diff(welch(row["estimate"]).confidence_interval())[0] / 3.92 / gaps.took, rel=2e-3
    )
    assert [welch(row[end]).pvalue for end in ("ci_low", "ci_high")] == approx([0.05, 0.05], abs=1e-3)
    assert row["ci_high"] - row["estimate"] < 0.95 * (row["estimate"] - row["ci_low"])


def test_weak_take_up_bounds_nothing_and_none_has_no_effect(shop):
    weak = analyze(shop.assign(took=1 * (shop.index % 7 == 0)), outcome="spend", received="took")
    (row,) = (row for row in weak.rows if row["estimand"] == "complier" and row["primary"])
    assert (row["ci_low"], row["ci_high"]) == (None, None)
    assert any("too little" in note for note in weak.notes)
    assert "no compliers" in row_of(shop.assign(took=0), "complier", outcome="spend", received="took")["no_interval"]


@pytest.mark.parametrize(
    ("estimand", "outcome"), [("mean", "wait"), ("ratio", "orders:per=took"), ("quantile", "wait:quantile=0.7")]
)
def test_a_sampling_weight_counts_as_so_many_copies_of_one_unit(shop, estimand, outcome):
    copies = shop.loc[shop.index.repeat(shop.sessions)].reset_index(names="user")
    weighted, copied = (
        row_of(shop, estimand, outcome=outcome, weights="sessions"),
        row_of(copies, estimand, outcome=outcome, cluster="user"),
    )
    assert weighted["estimate"] == approx(copied["estimate"], abs=0.03 * copied["std_error"])
    assert weighted["std_error"] == approx(copied["std_error"], rel=0.05)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"outcome": "wait:quantile=0.5", "estimator": "ols"}, "own level"),
        ({"outcome": "orders:per=sessions", "estimator": "ht", "split": [1, 1]}, "plain mean"),
        ({"outcome": "wait", "weights": "spend"}, "negative"),
        ({"outcome": "wait", "weights": "sessions", "target": "trial"}, "population"),
    ],
)
def test_a_pair_that_cannot_be_valid_is_refused(shop, options, cause):
    with pytest.raises(NeymanError, match=cause):
        analyze(shop, **options)
