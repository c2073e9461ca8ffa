"""What `analyze` picks, refuses, checks and says."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from neyman_cli import NeymanError, analyze

from command_line import SAMPLES, error_of, json_of, neyman, save_columns

TRIAL, ADAPTIVE = SAMPLES / "trial.csv", SAMPLES / "adaptive_log.csv"


def status_of(frame, name, **options):
    return next(check["status"] for check in analyze(frame, **options)["checks"] if check["name"] == name)


def noise(arm, **columns):
    return pd.DataFrame({"arm": arm, "outcome": np.random.default_rng(0).normal(size=len(arm)), **columns})


@pytest.mark.parametrize(
    ("file", "options", "shown"),
    [
        ("trial", {}, ["hajek", "dim"]),
        ("trial", {"covariates": ["baseline", "region"]}, ["lin", "hajek", "dim"]),
        ("trial", {"estimator": "dim"}, ["dim"]),
        ("adaptive_log", {}, ["hajek", "ht"]),
        ("adaptive_log", {"estimator": "dim"}, ["hajek", "dim"]),
        ("adaptive_log", {"estimator": "aw-two-point"}, ["hajek", "aw-two-point"]),
        ("batches", {}, ["batched"]),
        ("villages", {"cluster": "village", "block": "district"}, ["dim"]),
        ("arms", {}, ["hajek", "dim"]),
    ],
)
def test_the_primary_estimator_comes_first(file, options, shown):
    rows = analyze(SAMPLES / f"{file}.csv", **options).rows
    assert list(dict.fromkeys(row["estimator"] for row in rows)) == shown
    assert all(row["primary"] == (row["estimator"] == shown[0]) for row in rows)


def test_a_dropped_arm_refuses_weights_and_widens_the_interval():
    frame = noise([0, 1, 2] * 40 + [0, 1] * 60, p_0=[1 / 3] * 120 + [0.5] * 120, p_2=[1 / 3] * 120 + [0] * 120)
    frame["p_1"] = frame.p_0
    kept, dropped = analyze(frame).rows
    widths = [(row["ci_high"] - row["estimate"]) / row["std_error"] for row in (kept, dropped)]
    assert widths == approx([1.97, 2.2], abs=0.02)
    with pytest.raises(NeymanError, match="batched"):
        analyze(frame, control="2", estimator="ht")


@pytest.mark.parametrize("column", ["arm", "outcome"])
def test_estimators_that_need_order_refuse_a_sorted_file(column):
    frame = pd.read_csv(ADAPTIVE)
    assert analyze(frame.sort_values(column)).rows[0] == approx(analyze(frame).rows[0])
    with pytest.raises(NeymanError, match=f"sorted by {column}"):
        analyze(frame.sort_values(column), estimator="aipw")


def test_several_contrasts_get_bonferroni_and_a_winner():
    frame = noise([0, 1, 2, 3] * 200).assign(outcome=lambda d: d.outcome + (d.arm == 2) - (d.arm == 3))
    result, strict = analyze(frame), analyze(frame, alpha=0.05 / 3).rows[1]
    (winner,) = result["winners"]
    assert (winner["arm"], winner["ci_low"], winner["beats_control"]) == ("2", approx(strict["ci_low"]), True)
    assert result["method"]["adjustment"] == "bonferroni"
    assert analyze(frame, minimize=True)["winners"][0]["arm"] == "3"


@pytest.mark.parametrize(
    ("outcomes", "batch", "cause"),
    [
        ([5], 1, "only one unit"),
        ([5, 5, 5], 1, "no variance"),
        ([None, None], 1, "missing"),
        ([1, 2, 4], 2, "no batch"),
    ],
)
def test_one_bad_arm_leaves_the_other_contrasts(outcomes, batch, cause):
    bad = pd.DataFrame({"arm": 2, "outcome": np.array(outcomes, float), "batch": batch})
    good, withheld = analyze(pd.concat([noise([0, 1] * 20, batch=1), bad])).rows[:2]
    assert good["ci_low"] < good["ci_high"]
    assert withheld["ci_low"] is None
    assert cause in withheld["no_interval"]


def test_two_arms_without_events_beside_one_with_some():
    frame = pd.DataFrame({"arm": [0, 1, 2] * 20, "site": np.arange(60) // 30, "outcome": np.arange(60) % 6 == 2})
    quiet, lively = analyze(frame, block="site").rows
    assert "no variance" in quiet["no_interval"]
    assert 0 < lively["ci_low"] < 0.5 < lively["ci_high"] < 1


def test_all_zero_outcomes_get_no_interval(tmp_path):
    done = neyman("analyze", save_columns(tmp_path / "log.csv", arm=[0, 1] * 5, outcome=[0] * 10))
    assert done.exit_code == 0
    assert done.stdout.startswith("There is no interval")


def test_missing_covariates_keep_their_rows_and_each_outcome_counts_its_own():
    frame = pd.read_csv(TRIAL)
    frame.loc[:49, "baseline"], frame.loc[40:59, "region"], frame.loc[:9, "age"] = np.nan, None, np.nan
    result = analyze(frame, outcome=["outcome", "age"], covariates=["baseline", "region"])
    assert result.to_frame("arms").groupby("outcome").n.sum().to_dict() == {"outcome": 1000, "age": 990}
    assert sum(row["rows"] for row in result["input"]["dropped"]) == 10


def test_each_check_notices_its_fault():
    even = noise([0, 1] * 500, unit=range(1000))
    faults = {
        "sample_ratio": (even.assign(p=0.6), "fail"),
        "attrition": (even.assign(outcome=even.outcome.mask((even.arm == 1) & (even.unit < 100))), "fail"),
        "fixed_split": (even.assign(arm=even.arm.mask((even.unit > 500) & (even.unit % 4 == 0), 1)), "fail"),
        "repeated_units": (even.assign(unit=even.unit // 2), "fail"),
        "outlier": (even.assign(outcome=even.outcome.mask(even.unit == 7, 999)), "warn"),
        "weights": (even.assign(p=np.where(even.unit == 0, 0.01, 0.5)), "warn"),
    }
    for name, (frame, status) in faults.items():
        assert (status_of(even, name), status_of(frame, name)) == ("ok", status), name
    assert status_of(even.assign(outcome=even.unit < 6), "events") == "warn"
    assert status_of(even, "sample_ratio", split=[1, 1, 1]) == "fail"


def test_the_sample_ratio_check_seldom_cries_wolf():
    rng = np.random.default_rng(0)
    logs = (noise(1 * (rng.random(200) < p), p=p) for p in rng.uniform(0.05, 0.5, (300, 200)))
    assert np.mean([status_of(log, "sample_ratio") != "ok" for log in logs]) < 0.03


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--require", "ci_low > 0", "--require", "lift>5%"], 0),
        (["--require", "ci_low>0", "--require", "p_value>=0.5"], 1),
        (["--split", "20,80"], 0),
        (["--split", "20,80", "--strict"], 1),
        (["--require", "__import__('os').getcwd()"], 2),
        (["--require", "ci_low>0 or 1"], 2),
    ],
)
def test_exit_codes(options, code):
    assert neyman("analyze", TRIAL, *options).exit_code == code


def test_an_unfinished_plan_is_watched_sequentially():
    assert json_of("analyze", TRIAL, "--planned-units", 2000)["method"]["looks"] == "any time"


def test_a_stray_row_in_a_new_batch_widens_nothing():
    frame = noise([0, 1] * 500, batch=np.arange(1000) // 100)
    before, after = (analyze(rows).rows[0] for rows in (frame, pd.concat([frame, frame[:1].assign(batch=10)])))
    assert after["ci_high"] == approx(before["ci_high"], rel=1e-3)


def test_an_arm_that_stops_is_noticed_from_the_drawn_probability_alone():
    frame = noise([0, 1, 2] * 100 + [0, 2] * 300, p_drawn=[1 / 3] * 300 + [0.5] * 600)
    stopped, kept = analyze(frame).rows
    assert "batched" in stopped["no_interval"]
    assert kept["no_interval"] is None


def test_a_covariate_that_gives_away_the_arm_gets_no_interval():
    frame = noise([0, 1] * 50, place=["a", "b", "c", "d"] * 25)
    assert "give away" in analyze(frame, covariates="place").rows[0]["no_interval"]


def test_clusters_must_be_assigned_whole():
    assert "--block" in error_of("analyze", SAMPLES / "villages.csv", "--cluster", "district")
