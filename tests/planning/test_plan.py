import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import plan, simulate
from neyman_cli.estimators.runs import over_runs
from neyman_cli.model.randomization import Randomization

from command_line import SAMPLES, error_of, neyman


@pytest.mark.parametrize(("effect", "each_arm"), [(0.2, 394), (0.5, 64), (0.8, 26)])
def test_the_textbook_sizes_of_a_t_test(effect, each_arm):
    assert plan(sd=1, effect=effect).rows[0]["units"] == 2 * each_arm


def test_any_two_figures_give_the_third():
    _, sized = plan(sd=[1, 3], effect=0.3, power=0.9).rows
    assert plan(sd=[1, 3], effect=0.3, units=sized["units"]).rows[1]["power"] == approx(0.9, abs=1e-3)
    assert plan(sd=[1, 3], power=0.9, units=sized["units"]).rows[1]["effect"] == approx(0.3, rel=1e-3)


def test_costs_move_the_split_by_their_square_root():
    equal, neyman_split = plan(sd=[1, 3], cost=[1, 4], budget=5000, effect=0.2).rows
    assert neyman_split["p_treat"] == approx(1.5 / 2.5)
    assert neyman_split["cost"] <= 5000
    assert neyman_split["power"] > equal["power"]


def power_by_welch(control, treated):
    return np.mean(stats.ttest_ind(treated, control, axis=1, equal_var=False).pvalue < 0.05)


def test_power_is_that_of_welchs_test_under_take_up_and_attrition():
    _, row = plan(sd=[1, 3], effect=1.5, take_up=0.5, attrition=0.2, power=0.7).rows
    rng, (n0, n1) = np.random.default_rng(0), (round(0.8 * each) for each in row["arm_units"])
    treated = rng.normal(0, 3, (10_000, n1)) + 1.5 * (rng.random((10_000, n1)) < 0.5)
    assert power_by_welch(rng.normal(size=(10_000, n0)), treated) == approx(row["power"], abs=0.015)


@pytest.mark.parametrize("effect", [0.5, -0.5])
def test_a_skewed_pilot_gets_the_power_of_the_interval_that_analyze_prints(effect):
    rng = np.random.default_rng(0)
    pool = rng.lognormal(0, 1, 20_000) * (rng.random(20_000) < 0.3)
    pool = (pool - pool.mean()) / pool.std()
    _, row = plan(pd.DataFrame({"arm": np.repeat([0, 1], 20_000), "y": [*pool, *(3 * pool)]}), effect=effect).rows
    arm = np.tile(np.repeat([0, 1], row["arm_units"]), (2500, 1))
    outcome = rng.choice(pool, arm.shape) * (1 + 2 * arm) + effect * arm
    _, low, high = over_runs(Randomization(arms=("0", "1"), rows=arm.shape[1]), arm, outcome)
    assert np.mean(low > 0 if effect > 0 else high < 0) == approx(0.8, abs=0.03)
    assert row["guard_widening"] > 1.02


def test_equal_clusters_are_a_t_test_on_their_means():
    row = plan(sd=1, effect=0.3, icc=0.1, cluster_size=20).rows[0]
    assert row["clusters"] == plan(sd=(0.1 + 0.9 / 20) ** 0.5, effect=0.3).rows[0]["units"] == 54
    assert row["units"] == 54 * 20
    for size in {"clusters": 54}, {"units": 1080}:
        assert plan(sd=1, effect=0.3, icc=0.1, cluster_size=20, **size).rows[0]["power"] == approx(row["power"])


def test_unequal_clusters_have_eldridges_design_effect():
    result = plan(sd=1, effect=0.02, icc=0.1, cluster_size=20, cluster_cv=0.7)
    expected = 1 + ((0.7**2 + 1) * 20 - 1) * 0.1
    assert result["conditions"]["design_effect"] == approx(expected)
    assert result.rows[0]["units"] / plan(sd=1, effect=0.02).rows[0]["units"] == approx(expected, rel=0.002)


def test_a_survey_gives_the_correlation_and_what_covariates_explain():
    rng = np.random.default_rng(0)
    village = np.repeat(np.arange(1500), rng.integers(2, 19, 1500))
    x, left = (
        rng.normal(size=len(village)),
        rng.normal(0, 0.2**0.5, 1500)[village] + rng.normal(0, 0.8**0.5, len(village)),
    )
    survey = pd.DataFrame({"village": village, "x": x, "y": 50 + 2 * x + left})
    result = plan(survey, cluster="village", covariates="x", effect="0.2%")
    assert (result["conditions"]["icc"], result["conditions"]["cluster_cv"]) == approx((0.2, 0.49), abs=0.025)
    by_numbers = plan(sd=1, effect=0.1, icc=0.2, cluster_size=10, cluster_cv=0.49)
    assert result.rows[0]["clusters"] == approx(by_numbers.rows[0]["clusters"], rel=0.08)


@pytest.mark.parametrize("slope", [0, 10])
def test_many_covariates_in_a_small_pilot_promise_only_what_is_real(slope):
    rng, needed = np.random.default_rng(0), []
    for _ in range(25):
        pilot = pd.DataFrame(rng.normal(size=(60, 15))).add_prefix("x")
        log = pilot.assign(arm=np.arange(60) % 2, y=slope * pilot["x0"] + rng.normal(size=60))
        needed.append(plan(log, covariates=list(pilot), effect=0.05).rows[0]["units"])
    assert np.mean(needed) == approx(plan(sd=1, effect=0.05).rows[0]["units"], rel=0.12)


def test_several_arms_get_dunnetts_level_and_the_square_root_share():
    result = plan(sd=1, effect=0.1, arms=5, split=[1] * 5)
    assert stats.norm.isf(result["conditions"]["alpha_each"] / 2) == approx(2.44, abs=0.01)  # Dunnett 1964
    assert result.rows[1]["shares"] == approx([2 / 6] + [1 / 6] * 4)
    equal, best = plan(sd=1, effect=0.1, arms=5, adjust="none").rows
    assert (equal["units"], best["units"]) == approx((5 * 1571, 0.9 * 5 * 1571), rel=0.002)


def test_effects_in_percent_and_in_either_direction():
    assert plan(rate=0.1, effect="-20%").rows == plan(rate=0.1, effect=0.1 * -0.2).rows
    assert plan(sd=10, control_mean=50, effect="2%").rows == plan(sd=10, effect=1).rows
    assert plan(rate=0.97, units=200).rows[0]["effect"] == approx(
        -plan(rate=0.03, units=200).rows[0]["effect"], rel=0.03
    )
    rise, fall = (plan(rate=0.2, units=2000, minimize=minimize) for minimize in (False, True))
    assert rise["recommendation"]["opposite_effect"] == fall.rows[0]["effect"] > -rise.rows[0]["effect"]


@pytest.mark.parametrize(("buyers", "units", "widest"), [(None, 60, 2.5), (0.1, 400, 15)])
def test_a_pilots_range_holds_the_true_variance_nine_times_in_ten(buyers, units, widest):
    rng = np.random.default_rng(0)
    sd = (buyers * np.e**2 - buyers**2 * np.e) ** 0.5 if buyers else 1
    needed, ends = plan(sd=sd, effect=0.003).rows[0]["units"], []
    for _ in range(100):
        y = (rng.random(units) < buyers) * rng.lognormal(0, 1, units) if buyers else rng.normal(size=units)
        ends.append(plan(pd.DataFrame({"y": y}), effect=0.003).plans[0].range_of("units"))
    low, high = np.array(ends).T
    assert np.mean((low <= needed) & (needed <= high)) > 0.85
    assert np.median(high / low) < widest


def test_a_summary_plans_as_its_log_does():
    frame = pd.read_csv(SAMPLES / "adaptive_log.csv")[["arm", "outcome"]]
    summary = frame.groupby("arm").outcome.agg(n="size", mean="mean", sd="std").reset_index()
    assert plan(summary, effect=2).rows[1]["p_treat"] == approx(plan(frame, effect=2).rows[1]["p_treat"])


def test_shares_that_moved_with_a_trend_make_no_effect():
    summary = pd.DataFrame(
        {"batch": [1, 1, 2, 2], "arm": [0, 1] * 2, "n": [500, 500, 100, 900], "successes": [50, 50, 30, 270]}
    )
    rows = [(b, a, int(unit < k)) for b, a, n, k in summary.to_numpy() for unit in range(n)]
    for table in summary, pd.DataFrame(rows, columns=["batch", "arm", "outcome"]):
        assert [arm["pilot_mean"] for arm in plan(table, effect=0.1)["arms"]] == approx([0.2, 0.2])
        assert simulate(table, design="complete", reps=2).rows[0]["ate"] == approx(0, abs=0.02)


def test_a_stray_arm_leaves_the_clusters_in_the_plan():
    log = pd.read_csv(SAMPLES / "villages.csv")
    clean = plan(log, effect=5, cluster="village").rows[0]["clusters"]
    log.loc[0, "arm"] = "treatmnet"
    assert plan(log, effect=5, cluster="village").rows[0]["clusters"] == approx(clean, rel=0.1)


def test_the_answer_comes_first():
    assert neyman("plan", "--sd", 1, "--effect", 0.5).stdout.startswith("You need 128 units")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--effect", 1], "one source"),
        (["--sd", 1], "--effect"),
        (["--sd", "1,-1", "--effect", 1], "above 0"),
        (["--sd", 1, "--effect", 0], "effect of 0"),
        (["--sd", 1, "--effect", 1e-9], "too small"),
        (["--sd", 1, "--effect", 1, "--power", 80], "below 1"),
        (["--sd", 1, "--effect", 1, "--power", 0.8, "--units", 9], "two of"),
        (["--rate", 0.9, "--effect", 0.2], "outside 0 to 1"),
        (["--sd", 1, "--effect", "5%"], "--control-mean"),
        (["--sd", 1, "--effect", 1, "--icc", 0.1], "--cluster-size"),
        (["--sd", 1, "--effect", 1, "--take-up", 50], "fraction"),
        (["--sd", "1,2,3", "--effect", 1, "--arms", 4], "disagree"),
        (["--sd", 1, "--effect", 1, "--covariates", "age"], "no pilot file"),
        (["--sd", 1, "--units", 40, "--icc", 0.1, "--cluster-size", 20], "--clusters counts clusters"),
    ],
)
def test_bad_options(options, cause):
    assert cause in error_of("plan", *options)
