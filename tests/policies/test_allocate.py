import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import allocate
from neyman_cli.policies.registry import POLICIES
from neyman_cli.policies.split import whole_units

from command_line import SAMPLES, error_of, json_of, save_columns

EVERY_POLICY = [name for name in POLICIES if name != "pg"]
FOR_ANY_OUTCOME = [name for name in EVERY_POLICY if not name.startswith("oracle")]
PLAN = {"batches_left": 2, "batch_size": 101}


def by_arm(*arguments, **options):
    return allocate(*arguments, **PLAN | options).to_frame().set_index("arm").sort_index()


def log(seed=0):
    rng = np.random.default_rng(seed)
    arm = np.concatenate([rng.choice(4, 300), rng.choice(4, 300, p=[0.1, 0.2, 0.3, 0.4])])
    outcome = (1024 * rng.normal(0.06 * arm)).round() / 1024
    return pd.DataFrame({"batch": np.repeat([1, 2], 300), "arm": arm, "outcome": outcome})


@pytest.mark.parametrize("policy", EVERY_POLICY)
@pytest.mark.parametrize("floor", [0, 0.07, 0.2])
def test_shares_meet_the_floor_and_units_fill_the_batch(policy, floor):
    found = by_arm(SAMPLES / "batches.csv", policy=policy, floor=floor)
    assert found.share.min() >= floor
    assert (found.share.sum(), found.units.sum(), found.p_best.sum()) == (approx(1), 101, approx(1))


@pytest.mark.parametrize("policy", FOR_ANY_OUTCOME)
@pytest.mark.parametrize(("origin", "scale", "drift"), [(1e12, 1, 0), (0, 1e-12, 0), (0, 1, 50), (0, -1, 0)])
def test_origin_unit_drift_and_direction_change_nothing(policy, origin, scale, drift):
    moved = log().assign(outcome=lambda d: origin + scale * d.outcome + drift * d.batch)
    expected = by_arm(log(), policy=policy).share
    assert list(by_arm(moved, policy=policy, minimize=scale < 0).share) == approx(list(expected), abs=2e-3)


@pytest.mark.parametrize("policy", FOR_ANY_OUTCOME)
def test_the_seed_and_not_the_row_order_breaks_ties(policy):
    beliefs = pd.DataFrame({"arm": list("abcdefgh"), "mean": 0, "sd": 0.01, "noise_sd": 1})
    first, second = (by_arm(beliefs=rows, policy=policy).share for rows in (beliefs, beliefs[::-1]))
    assert list(first) == approx(list(second), abs=1e-3)


def test_a_given_prior_is_updated_by_bayes_rule():
    beliefs = pd.DataFrame({"arm": ["a", "b"], "mean": [1, 0], "sd": [2, 1], "noise_sd": [3, 2]})
    found = by_arm(pd.DataFrame({"arm": list("aabb"), "outcome": [4, 6, 2, 4]}), beliefs=beliefs, policy="thompson")
    variance = 1 / np.array([1 / 4 + 2 / 9, 1 + 2 / 4])
    mean = variance * [1 / 4 + 10 / 9, 6 / 4]
    assert (list(found["mean"]), list(found.sd**2)) == (approx(mean), approx(variance))
    assert found.share["a"] == found.p_best["a"] == approx(stats.norm.cdf((mean[0] - mean[1]) / variance.sum() ** 0.5))


def test_learned_means_are_those_of_a_regression_with_batch_effects():
    frame = log().assign(outcome=lambda d: d.outcome + d.arm + 7 * d.batch)
    found = by_arm(frame)
    root = 1 / found.noise_sd.to_numpy()[frame.arm]
    terms = np.column_stack([np.eye(4)[frame.arm], frame.batch == 2])
    fitted = np.linalg.lstsq(terms * root[:, None], frame.outcome * root)[0][:4]
    assert np.diff(found["mean"]) == approx(np.diff(fitted), rel=0.01)


@pytest.mark.parametrize("column", ["p", "p_drawn"])
@pytest.mark.parametrize("chances", [np.repeat([0.3, 0.6, 0.9], 1000), np.linspace(0.2, 0.9, 3000)])
def test_probabilities_stand_in_for_batches_under_drift(column, chances):
    rng = np.random.default_rng(0)
    arm = 1 * (rng.random(3000) < chances)
    logged = chances if column == "p" else np.where(arm, chances, 1 - chances)
    frame = pd.DataFrame({"arm": arm, "outcome": rng.normal(5 * chances), column: logged})
    assert abs(np.diff(by_arm(frame)["mean"])[0]) < 0.15


def test_summaries_give_the_split_of_their_log():
    frame = pd.read_csv(SAMPLES / "batches.csv")
    summary = frame.groupby(["batch", "arm"]).outcome.agg(n="size", successes="sum").reset_index()
    assert list(by_arm(summary).share) == approx(list(by_arm(frame).share), abs=1e-6)


def test_a_first_batch_and_a_log_without_events_are_split_equally():
    assert list(by_arm(arms=["a", "b", "c", "d"]).share) == [0.25] * 4
    assert list(by_arm(log().assign(outcome=0)).share) == [0.25] * 4


def test_a_new_arm_and_one_without_events_get_units():
    summary = pd.DataFrame({"arm": list("abc"), "n": [500, 500, 20], "successes": [5, 7, 0]})
    found = by_arm(summary, arms=["a", "b", "c", "new"], batch_size=1000)
    assert found.units["new"] > 0
    assert found.p_best["c"] > 0.02


def test_a_thousand_arms():
    rng = np.random.default_rng(0)
    beliefs = pd.DataFrame({"arm": range(1000), "mean": rng.normal(0, 0.1, 1000), "sd": 0.1, "noise_sd": 1})
    found = by_arm(beliefs=beliefs, batch_size=50_000, floor=0)
    assert found.units.sum() == 50_000
    assert found["mean"][found.units > 0].min() > found["mean"].median()


def test_whole_units_stay_within_one_of_their_shares():
    rng = np.random.default_rng(0)
    for size in rng.integers(1, 500, 200):
        shares = rng.dirichlet(np.full(7, 0.3))
        units = whole_units(shares, size, 0, rng.random(7))
        assert units.sum() == size
        assert np.abs(units - size * shares).max() < 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--floor", 0.3], "cannot be met"),
        (["--batch-size", 0], "--batch-size must be at least 1"),
        (["--batch-sizes", "10,0"], "at least 1"),
        (["--arms", "control,call"], "Unknown arm 'email'"),
        (["--policy", "best"], "Unknown policy"),
        (["--policy", "pg"], "neyman train"),
        (["--objective", "top-k:k=5"], "nothing to decide"),
    ],
)
def test_bad_options(options, cause):
    assert cause in error_of("allocate", SAMPLES / "batches.csv", *options)


def test_a_negative_sd_is_refused(tmp_path):
    beliefs = save_columns(tmp_path / "b.csv", arm="ab", mean=[0, 0], sd=[1, -1], noise_sd=[1, 1])
    assert "line 3, column 'sd'" in error_of("allocate", "--beliefs", beliefs)


def test_rows_without_an_outcome_are_counted(tmp_path):
    file = save_columns(tmp_path / "log.csv", arm="ababab", outcome=[1, 2, 3, 5, "", 4])
    assert "Rows left out: 1 with a missing outcome in 'a'." in json_of("allocate", file)["notes"]
