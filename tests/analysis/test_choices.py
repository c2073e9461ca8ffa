"""What `analyze` picks, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from neyman_cli import NeymanError, analyze

from command_line import SAMPLES, neyman, save_columns

TRIAL, ADAPTIVE = SAMPLES / "trial.csv", SAMPLES / "adaptive_log.csv"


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
    widths = [(row["ci_high"] - row["ci_low"]) / 2 / row["std_error"] for row in (kept, dropped)]
    assert widths == approx([1.97, 2.2], abs=0.02)
    with pytest.raises(NeymanError, match="batched"):
        analyze(frame, control="2", estimator="ht")


@pytest.mark.parametrize("column", ["arm", "outcome"])
def test_estimators_that_need_order_refuse_a_sorted_file(column):
    frame = pd.read_csv(ADAPTIVE)
    assert analyze(frame.sort_values(column)).rows[0] == approx(analyze(frame).rows[0])
    with pytest.raises(NeymanError, match=f"sorted by {column}"):
        analyze(frame.sort_values(column), estimator="aipw")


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
