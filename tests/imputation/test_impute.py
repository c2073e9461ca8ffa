import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import NeymanError, impute

from command_line import SAMPLES, error_of, neyman

METHODS = ["quantile", "constant", "resample", "regression"]


def trial(binary=False, arms=3, units=3000):
    rng = np.random.default_rng(0)
    arm, x = rng.integers(0, arms, units), rng.normal(size=units)
    outcome = arm + 2 * x + (1 + arm) * rng.normal(size=units)
    return pd.DataFrame(
        {"unit": [f"u{i}" for i in range(units)], "arm": arm, "y": 1.0 * (outcome > 1) if binary else outcome, "x": x}
    )


def outcomes(table):
    return table.filter(regex="^y").to_numpy().T


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_the_seen_outcome_is_kept_and_the_means_are_right(method, binary):
    log = trial(binary)
    table = impute(log, method=method, covariates=["x"], copies=2, shuffle=True).to_frame()
    source = log.set_index("unit").loc[table["unit"]]
    values = outcomes(table)
    assert np.array_equal(np.choose(source["arm"].to_numpy(), values), source["y"])
    assert np.array_equal(table["x"], source["x"])
    assert values.mean(axis=1) == approx(log.groupby("arm")["y"].mean().to_numpy(), abs=0.03 if binary else 0.12)
    assert not binary or set(values.ravel()) == {0, 1}


def test_quantile_keeps_ranks_and_distributions():
    log = trial(arms=2)
    y0, y1 = outcomes(impute(log).to_frame())
    assert (np.diff(y1[np.lexsort((y1, y0))]) >= 0).all()
    assert stats.ks_2samp(y1, log.query("arm == 1")["y"]).statistic < 0.002


def test_resample_is_independent_and_regression_shares_only_the_covariates():
    log = trial(arms=2)
    assert np.corrcoef(outcomes(impute(log, method="resample").to_frame()))[0, 1] == approx(0, abs=0.06)
    assert np.cov(outcomes(impute(log, method="regression", covariates=["x"]).to_frame()))[0, 1] == approx(4, rel=0.1)


@pytest.mark.parametrize("method", ["quantile", "resample", "constant"])
def test_unequal_probabilities_are_weighted(method):
    rng = np.random.default_rng(1)
    p = np.repeat([0.1, 0.9], 5000)
    log = pd.DataFrame({"arm": 1 * (rng.random(10_000) < p), "p": p, "y": 10 * p + rng.normal(size=10_000)})
    y0, y1 = outcomes(impute(log, method=method).to_frame())
    if method == "resample":
        assert y1[log["arm"] == 0].mean() == approx(5, abs=0.3)  # 8.2 unweighted
    else:
        assert np.mean(y1 - y0) == approx(0, abs=0.3)  # 6.4 unweighted


def test_the_papers_recipe():
    log = trial(arms=2)
    table = impute(log, effect=7, noise=0.5, copies=3).to_frame()
    gap = (table["y1"] - table["y0"]).to_numpy().reshape(3, -1)
    assert (gap.mean(), gap.std(), np.corrcoef(gap)[0, 1]) == approx((7, 0.5, 0), abs=0.05)
    plain, swapped = (outcomes(impute(log, effect=7, normalize=True, swap_first=n).to_frame()) for n in (0, 10))
    assert (plain.min(), plain.max()) == (0, 1)
    assert np.array_equal(swapped, np.hstack([plain[::-1, :10], plain[:, 10:]]))


def test_a_part_of_a_sorted_trial_is_a_fair_sample():
    table = impute(trial(arms=2).sort_values("arm"), units=1000).to_frame()
    assert len(table) == 1000
    assert np.mean(table["seen_arm"] == "1") == approx(0.5, abs=0.06)


def test_missing_outcomes_are_counted_and_awkward_covariates_renamed():
    log = trial(arms=2).rename(columns={"x": "y_pre"})
    log.loc[:4, "y"] = np.nan
    result = impute(log, covariates=["y_pre"])
    assert sum(entry["rows"] for entry in result["dropped"]) == 5
    assert list(result.to_frame()) == ["unit", "y0", "y1", "seen_arm", "x_y_pre"]


def test_the_command_prints_or_saves_one_table(tmp_path):
    printed = neyman("impute", SAMPLES / "trial.csv")
    assert "keeps its rank" in printed.stderr
    assert "keeps its rank" in neyman("impute", SAMPLES / "trial.csv", "-o", tmp_path / "y.csv").stdout
    assert printed.stdout == (tmp_path / "y.csv").read_text()
    assert len(pd.read_csv(io.StringIO(printed.stdout))) == 1000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "mean"}, "Choose from"),
        ({"method": "quantile", "effect": 1}, "belong to --method constant"),
        ({"method": "regression"}, "needs --covariates"),
        ({"effect": [1, 2, 3]}, "one for each of: 1, 2"),
        ({"effect": 5}, "rate outside"),
        ({"noise": 1}, "off 0 and 1"),
        ({"copies": 10**6}, "past the limit"),
        ({"copies": 2, "units": 5}, "not both"),
        ({"swap_first": 3}, "two arms"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(NeymanError, match=cause):
        impute(trial(binary=True), **options)


def test_a_failure_leaves_the_old_output(tmp_path):
    (tmp_path / "y.csv").write_text("old")
    assert "--copies" in error_of("impute", SAMPLES / "trial.csv", "--copies", 0, "-o", tmp_path / "y.csv")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("y.csv", "old")]
