import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import neyman_cli
from neyman_cli import NeymanError, simulate
from neyman_cli.core.streams import run_keys, uniform, uniform_pair
from neyman_cli.designs.problem import TwoArmProblem
from neyman_cli.designs.registry import configure_design, parse_design
from neyman_cli.simulation.moments import Moments

from command_line import SAMPLES, error_of, json_of, neyman, save_columns
from enumeration import every_path


def table(y0, y1):
    return pd.DataFrame({"y0": y0, "y1": y1}, dtype=float)


def row_of(data, design, estimator, **options):
    (row,) = simulate(data, design=design, estimator=estimator, **options).rows
    return row


def estimates_by_definition(estimator, arm, q, values):
    seen = np.where(arm, values[1], values[0])
    if estimator == "ht":
        return np.mean(np.where(arm, seen, -seen) / q, axis=1)
    if estimator == "hajek":
        with np.errstate(invalid="ignore"):
            means = [np.sum(mask * seen / q, axis=1) / np.sum(mask / q, axis=1) for mask in (~arm, arm)]
        return np.nan_to_num(means[1] - means[0])
    scores = []
    for t in range(1, arm.shape[1]):
        past, fitted = seen[:, :t], []
        for mask in ~arm, arm:
            count = mask[:, :t].sum(axis=1)
            mean = np.where(count, (past * mask[:, :t]).sum(axis=1) / np.maximum(count, 1), past.mean(axis=1))
            fitted.append(mean + mask[:, t] * (seen[:, t] - mean) / q[:, t])
        scores.append(fitted[1] - fitted[0])
    return np.mean(scores, axis=0)


@pytest.mark.parametrize("estimator", ["ht", "hajek", "aipw"])
def test_variance_and_bias_match_exact_enumeration(estimator):
    values = np.random.default_rng(0).normal([[1], [2]], [[0.5], [2]], (2, 10))
    chance, arm, q = every_path(configure_design(parse_design("guarded"), TwoArmProblem(10, estimator != "ht")), values)
    errors = estimates_by_definition(estimator, arm, q, values) - np.mean(values[1] - values[0])
    row = row_of(table(*values), "guarded", estimator, reps=100_000)
    assert row["t_var"] == approx(10 * chance @ errors**2, abs=4 * row["t_var_se"])
    assert row["t_var_se"] < 0.01 * row["t_var"]
    assert row["bias"] == approx(chance @ errors, abs=4 * row["bias_se"])
    assert row["mean_p"] == approx(chance @ arm.mean(axis=1), abs=4 * row["mean_p_se"])
    regret = values.sum(axis=1).max() - chance @ np.where(arm, values[1], values[0]).sum(axis=1)
    assert row["outcome_regret"] == approx(regret, abs=4 * row["outcome_regret_se"])


@pytest.mark.parametrize("estimator", ["ht", "hajek", "aipw"])
def test_the_conditional_variance_matches_the_spread_of_the_estimates(estimator):
    row = row_of(SAMPLES / "outcomes.csv", "guarded", estimator, units=300, reps=20_000)
    assert row["t_var"] == approx(300 * (20_000 * row["bias_se"] ** 2 + row["bias"] ** 2), rel=0.04)
    assert row["coverage"] > 0.94


def test_fixed_coins_match_the_closed_forms():
    y0, y1 = np.random.default_rng(1).normal([[1], [2]], [[1], [4]], (2, 500))
    s0, s1, cross = np.sqrt(np.mean(y0**2)), np.sqrt(np.mean(y1**2)), np.mean(y0 * y1)
    coin, oracle = simulate(table(y0, y1), design=["bernoulli:p=0.3", "oracle"], estimator="ht", reps=4).rows
    assert coin["t_var"] == approx(s1**2 * (1 / 0.3 - 1) + s0**2 * (1 / 0.7 - 1) + 2 * cross)
    assert (oracle["t_var"], oracle["mean_p"]) == approx((2 * (s0 * s1 + cross), s1 / (s0 + s1)))
    assert (oracle["vs_oracle"], oracle["neyman_regret"]) == approx((1, 0), abs=1e-6)


@pytest.mark.parametrize("estimator", ["ht", "hajek", "aipw"])
def test_the_simulated_interval_is_the_one_that_analyze_prints(tmp_path, estimator):
    row = row_of(SAMPLES / "outcomes.csv", "guarded", estimator, units=400, reps=2, log_out=tmp_path / "log.csv")
    estimates = neyman_cli.analyze(tmp_path / "log.csv", estimator=[estimator])["estimates"]
    (found,) = [each for each in estimates if each["estimator"] == estimator]
    textbook = 2 * stats.t.ppf(0.975, found["df"]) * found["std_error"]
    width = found["ci_high"] - found["ci_low"] if estimator == "hajek" else textbook
    # With two runs, the mean plus or minus its error gives each of them back.
    for name, value in ("bias", found["estimate"] - row["ate"]), ("ci_width", width):
        assert abs(value - row[name]) == approx(row[f"{name}_se"], rel=1e-6)


def test_guarded_is_safe_on_rare_events_where_clip_smt_is_not():
    rare = np.random.default_rng(2).permutation(1000) < 10
    guarded, plug_in = simulate(table(rare, rare), design=["guarded", "clip-smt"], estimator="ht", reps=1000).rows
    assert guarded["vs_coin"] < 1.05 < 2 < plug_in["vs_coin"]


def test_wild_weights_never_give_a_negative_variance():
    y0, y1 = 1e4 * np.random.default_rng(3).exponential(size=(2, 400)) * (np.arange(400) % 3 == 0)
    row = row_of(table(y0, y1), "etc", "hajek", reps=4000)
    assert row["t_var"] == approx(400 * (4000 * row["bias_se"] ** 2 + row["bias"] ** 2), rel=0.01)


@pytest.mark.parametrize(("scale", "origin"), [(1e-12, 0), (1, 1e12)])
def test_precision_at_extreme_sizes(scale, origin):
    values = np.round(np.random.default_rng(4).normal(0, [[1], [3]], (2, 500)) * 1024) / 1024
    for estimator in "hajek", "aipw":
        plain, moved = (row_of(table(*y), "guarded", estimator, reps=500) for y in (values, scale * values + origin))
        for name in "vs_coin", "coverage", "mean_p":
            assert moved[name] == approx(plain[name], rel=1e-3)


def test_one_seed_gives_one_answer_on_any_threads():
    def run(**options):
        return simulate(SAMPLES / "outcomes.csv", design="guarded", reps=1001, **options).to_json()

    assert run(threads=1) == run(threads=3) != run(seed=1)


def test_the_default_run_recommends_in_80_columns():
    done = neyman("simulate", SAMPLES / "trial.csv", "--reps", 500)
    assert max(len(line) for line in done.stdout.splitlines() if not line.startswith("  neyman ")) <= 80
    assert "Recommendation: use guarded with hajek" in done.stdout.splitlines()[-1]
    assert "imputed" in done.stdout


def test_a_design_that_starves_a_quiet_arm_is_not_advised_for_rare_events():
    result = neyman_cli.simulate(pd.DataFrame({"arm": [0, 1], "n": 1000, "successes": [0, 9]}), reps=500)
    variances = {row["design"]: row["t_var"] for row in result.rows if row["estimator"] == "hajek"}
    assert variances["clip-ogd-auto"] < variances["guarded"]
    assert result["recommendation"]["design"] == "guarded"


def test_the_saving_does_not_rest_on_rho():
    z, other = np.random.default_rng(5).normal(size=(2, 4000))
    for y1 in 5 * z, 5 * other:
        advice = simulate(table(z, y1), design="guarded", reps=200)["recommendation"]
        assert advice["saving"] == approx(1 - 36 / 52, abs=0.02)
    assert not simulate(table(z, other), design="guarded", reps=200)["recommendation"]["adapt"]


def test_every_shape_and_a_log_longer_than_the_trial(tmp_path):
    summary = save_columns(tmp_path / "arms.csv", arm=["old", "new"], n=[300, 200], mean=[1, 2], sd=[1, 3])
    found = json_of("simulate", summary, "--design", "guarded", "--reps", 50)
    assert (found["population"][1]["best_p"], found["results"][0]["ate"]) == approx((0.75, 1))
    longer = json_of("simulate", SAMPLES / "trial.csv", "--design", "guarded", "--units", "2500,500", "--reps", 50)
    assert [row["units"] for row in longer["results"]] == [500, 500, 2500, 2500]


@pytest.mark.parametrize(("y0", "y1"), [([0] * 6, [1] * 6), ([0] * 6, range(6)), (range(6), range(0, -6, -1))])
def test_degenerate_tables_get_an_answer(tmp_path, y0, y1):
    data = save_columns(tmp_path / "y.csv", y0=y0, y1=y1)
    assert "Recommendation" in neyman("simulate", data, "--reps", 50).stdout
    assert all(row["t_var"] >= 0 for row in json_of("simulate", data, "--reps", 50)["results"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--units", "5000"], "2,000 rows"),
        (["--units", "3"], "at least 4"),
        (["--units", "1e3"], "whole number"),
        (["--estimator", "dim"], "ht, hajek, aipw"),
        (["--alpha", "5"], "--alpha"),
        (["--swap-first", "9999"], "--swap-first"),
        (["--design", "etc", "--policy", "rho"], "one goal at a time"),
        (["--seed", "-1"], "--seed"),
        (["--log-out", "log.csv"], "one design"),
        (["--reps", "100000000", "--units", ",".join(map(str, range(1990, 2000)))], "past the limit"),
    ],
)
def test_bad_options(options, cause):
    assert cause in error_of("simulate", SAMPLES / "outcomes.csv", *options)


def test_bad_tables():
    with pytest.raises(NeymanError, match="every outcome is 0"):
        simulate(table([0] * 5, [0] * 5))
    with pytest.raises(NeymanError, match="too few rows"):
        simulate(table([0, 1], [2, 3]))
    with pytest.raises(NeymanError, match="not simulated with 5 arms"):
        simulate(SAMPLES / "batches.csv", design="clip-ogd")


def test_ctrl_c_stops_cleanly_and_leaves_no_file(tmp_path):
    script = "import neyman_cli.simulation.effect.comparison, neyman_cli.cli.main as m; print(flush=True); m.main()"
    options = ["--design", "guarded", "--estimator", "ht", "--reps", "100000000", "-o", tmp_path / "out.json"]
    command = [sys.executable, "-c", script, "simulate", SAMPLES / "outcomes.csv", *options]
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a job in the background inherits deafness to it
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=listen
    ) as process:
        process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in errors, list(tmp_path.iterdir())) == (130, False, [])


def test_streams_are_uniform_and_unrelated():
    keys = run_keys(0, range(50_000))
    draws = np.array(
        [uniform(keys, np.ones(1)), *uniform_pair(keys, np.zeros(1)), uniform(run_keys(1, range(50_000)), np.ones(1))]
    )
    assert min(stats.kstest(each, "uniform").pvalue for each in draws) > 0.001
    assert np.abs(np.corrcoef([*draws, np.roll(draws[0], 1)]) - np.eye(5)).max() < 0.02


def test_merged_moments_equal_those_of_the_whole():
    values = np.random.default_rng(6).normal(1e6, 1, (3, 100))
    values[0, :60] = np.nan
    merged = Moments.of(values[:, :30]).merge(Moments.of(values[:, 30:]))
    assert merged.mean == approx(np.nanmean(values, axis=1), rel=1e-14)
    assert merged.error == approx(stats.sem(values, axis=1, nan_policy="omit"))
