"""The balance table and its tests, against the usual tests where those apply and against their own level."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import balance, randomize, read_result, render

from command_line import SAMPLES, error_of, neyman


def fit(columns, target):
    """The residual sum of squares, and the slopes."""
    slopes, *_ = np.linalg.lstsq(columns, target)
    return np.sum((target - columns @ slopes) ** 2), slopes


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"arm": np.arange(120) % 3 // 2, "a": rng.normal(size=120), "b": 1e9 + rng.normal(size=120)})


def test_without_a_design_they_are_the_t_test_and_the_f_test(trial):
    result = balance(trial, covariates=["a", "b"])
    row, (control, treated) = result.balance[1], (part["b"] - 1e9 for _, part in trial.groupby("arm"))
    assert (row.mean - 1e9, row.sd, row.control_n) == approx((treated.mean(), treated.std(), 80), abs=1e-6)
    spread = np.sqrt((control.var() + treated.var()) / 2)
    assert row.standardized_difference == approx((treated.mean() - control.mean()) / spread)
    assert row.p_value == approx(stats.ttest_ind(treated, control).pvalue)
    columns = np.column_stack([np.ones(120), trial["a"], trial["b"] - 1e9])
    short, long = (fit(each, trial["arm"])[0] for each in (columns[:, :1], columns))
    assert result.joint.p_value == approx(stats.f.sf((short - long) / 2 / (long / 117), 2, 117))


def test_three_arms_give_the_analysis_of_variance(trial):
    trial["arm"] = np.arange(120) % 3
    result, parts = balance(trial, covariates="a"), [part["a"] for _, part in trial.groupby("arm")]
    assert result.joint.p_value == approx(stats.f_oneway(*parts).pvalue)
    assert [row.p_value for row in result.balance] == approx([stats.ttest_ind(parts[0], x).pvalue for x in parts[1:]])


def test_pairs_give_the_paired_test_and_clusters_the_test_of_their_means(trial):
    trial["arm"], trial["g"] = np.arange(120) % 2, np.arange(120) // 2
    paired = stats.ttest_rel(trial["a"][::2], trial["a"][1::2]).pvalue
    assert balance(trial, covariates="a", block="g").balance[0].p_value == approx(paired)
    trial["arm"] = trial["g"] % 2
    means = trial.groupby("g")["a"].mean()
    result = balance(trial, covariates="a", cluster="g")
    assert result.balance[0].p_value == approx(stats.ttest_ind(means[::2], means[1::2]).pvalue)
    assert [arm.clusters for arm in result.arms] == [30, 30]


def test_blocks_with_different_shares_are_no_imbalance(trial):
    trial["site"] = np.arange(120) // 60
    trial["arm"], trial["a"] = 1 * ((np.arange(120) % 4 == 0) ^ (trial["site"] == 1)), trial["a"] + 5 * trial["site"]
    result = balance(trial, covariates="a", block="site")
    assert result.balance[0].difference == approx(
        fit(np.column_stack([trial[["arm", "site"]], np.ones(120)]), trial["a"])[1][0]
    )
    assert result.joint.p_value > 0.05
    assert balance(trial.drop(columns="site").sample(frac=1, random_state=0), covariates="a").joint.p_value < 1e-4


def test_logged_probabilities_are_allowed_for():
    rng, found = np.random.default_rng(1), []
    for _ in range(40):
        x = rng.normal(size=400)
        p = 0.2 + 0.6 * stats.norm.cdf(x)
        log = pd.DataFrame({"arm": 1 * (rng.random(400) < p), "p_treat": p, "x": x})
        found.append(balance(log, covariates="x", p_treat="p_treat").joint.p_value)
    assert np.mean(found) == approx(0.5, abs=0.13)


def test_text_and_blanks_get_rows_and_one_rare_unit_proves_nothing():
    table = pd.DataFrame({"arm": 1 * (np.arange(400) < 20), "kind": ["rare", None] + ["a", "b"] * 199, "flat": 3})
    result = balance(
        table.assign(age=[None] * 4 + list(range(396))).sample(frac=1, random_state=0), covariates="kind,flat"
    )
    rows = {(row.covariate, row.level): row for row in result.balance}
    assert list(rows) == [("kind", "a"), ("kind", "b"), ("kind", "rare"), ("kind", "(blank)"), ("flat", None)]
    assert (rows["kind", "rare"].mean, rows["kind", "(blank)"].mean) == approx((1 / 19, 1 / 20))
    assert (rows["flat", None].standardized_difference, rows["flat", None].p_value) == (0, None)
    assert min(rows["kind", "rare"].p_value, result.joint.p_value) > 0.05


def test_a_tiny_trial_is_not_condemned_by_chance():
    table = pd.DataFrame({"arm": [0, 1] * 3, "female": [0, 1] * 3})
    assert balance(table, covariates="female").joint.p_value == approx(2 / 20)


def test_a_balanced_draw_is_compared_with_balanced_draws():
    rng, found = np.random.default_rng(2), []
    for seed in range(25):
        roster = pd.DataFrame({"unit": range(40), "a": rng.normal(size=40), "b": rng.integers(0, 3, 40)})
        table = randomize(roster, arms="control,cash", balance="a,b", seed=seed).to_frame().iloc[::-1]
        found.append([balance(table, balance="a,b").joint.p_value, balance(table, covariates="a,b").joint.p_value])
    assert np.mean(found, axis=0) == approx([0.5, 0.97], abs=0.15)
    assert "ignores the balancing" in balance(table.iloc[5:], balance="a,b").notes[-1]


def test_very_many_differences_fall_back_on_bonferroni():
    rng = np.random.default_rng(3)
    result = balance(pd.DataFrame({"arm": np.arange(900) % 45, "x": rng.normal(size=900)}), covariates="x")
    assert result.joint.p_value == approx(min(1, 44 * min(row.p_value for row in result.balance)))


def test_it_is_saved_drawn_and_laid_out_for_a_paper(tmp_path):
    asked = [SAMPLES / "endline.csv", "--covariates", "profit_before,female_head", "--block", "district"]
    files = [word for name in ("b.json", "b.svg") for word in ("-o", tmp_path / name)]
    done = neyman("balance", *asked, "--cluster", "village", *files)
    assert "no more than chance" in done.stdout
    assert render(read_result(tmp_path / "b.json")).split() == done.stdout.split()
    paper = neyman("balance", *asked, "--cluster", "village", "--layout", "journal", "--format", "markdown").stdout
    assert all(label in paper for label in ("(3) training", "Clusters", "Joint test"))
    assert "far more than chance" in neyman("balance", asked[0], "--covariates", "attended").stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [([], "--covariates"), (["--covariates", "age", "--seed", 3], "no effect"), (["--covariates", "agee"], "agee")],
)
def test_mistakes_are_named(options, cause):
    assert cause in error_of("balance", SAMPLES / "trial.csv", *options)
