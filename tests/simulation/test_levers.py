"""Designs that draw whole rosters, and the advice that rests on them."""

import itertools
import shlex
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import neyman_cli
from neyman_cli import NeymanError, simulate

from command_line import SAMPLES, neyman


def trial(units=300, slope=0.0, spread=1.0, seed=0, arms=2, covariates=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(units, covariates))).add_prefix("x").assign(arm=rng.permutation(units) % arms)
    return frame.assign(y=slope * frame["x0"] + np.where(frame["arm"], spread, 1) * rng.normal(size=units))


def villages(seed=0):
    rng = np.random.default_rng(seed)
    village = np.repeat(np.arange(24), rng.integers(3, 12, 24))
    frame = pd.DataFrame({"village": village, "district": village // 8, "arm": village % 2})
    frame["x0"] = rng.normal(size=len(frame))
    noise = 0.5 * rng.normal(size=24)[village] + rng.normal(size=len(frame))
    return frame.assign(y=2 * frame["district"] + 2 * frame["x0"] + noise)


def savings(advice):
    return {lever["lever"]: lever["saving"] for lever in advice["levers"]}


def test_exact_counts_match_enumeration_for_three_arms():
    values = np.random.default_rng(0).normal(0, [[1], [2], [4]], (3, 6))
    arms = np.array(sorted(set(itertools.permutations([0, 0, 1, 1, 2, 2]))))
    errors = np.array([(arms == arm) @ values[arm] / 2 - values[arm].mean() for arm in range(3)])
    (row,) = simulate(pd.DataFrame(values.T).add_prefix("y"), design="complete", reps=20_000).rows
    assert row["t_var"] == approx(6 * np.square(errors[1:] - errors[0]).sum(axis=0).mean(), abs=4 * row["t_var_se"])
    assert row["t_var_se"] < 0.01 * row["t_var"]


@pytest.mark.parametrize("options", [{"data": trial(90, arms=3), "goal": "effect"}, {"cluster": "village"}])
def test_the_coin_is_the_yardstick(options):
    (row,) = simulate(**{"data": villages(), **options}, design="bernoulli", reps=6000).rows
    assert row["vs_plain"] == approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ("complete", {}),
        ("blocked", {"block": "district"}),
        ("blocked", {"block": "district", "cluster": "village", "covariates": "x0"}),
        ("balanced", {"block": "district", "balance": "x0"}),
        ("guarded", {"batches": 2, "covariates": "x0"}),
    ],
)
def test_the_simulated_interval_is_the_one_that_analyze_prints(tmp_path, design, options):
    adjusted, log = "x0" in options.values(), tmp_path / "log.csv"
    options = {"cluster": "none", "estimator": "lin" if adjusted else "hajek"} | options
    (row,) = simulate(villages(), design=design, reps=2, log_out=log, **options).rows
    told = {"balance" if design in ("balanced", "guarded") else "covariates": "x0"} if adjusted else {}
    (found,) = (each for each in neyman_cli.analyze(log, **told).rows if each["primary"])
    # With two runs, the mean plus or minus its error gives each of them back.
    for name, value in ("bias", found["estimate"] - row["ate"]), ("ci_width", found["ci_high"] - found["ci_low"]):
        assert abs(value - row[name]) == approx(row[f"{name}_se"], rel=1e-6)


def test_each_lever_saves_what_theory_says():
    """The variances are 9 + 1 and 9 + 16, so adjusting leaves 34/70, and the Neyman split 25/70."""
    advice = simulate(trial(2000, slope=3, spread=4), covariates="x0", reps=100)["recommendation"]
    assert savings(advice)["adjusting"] == approx(36 / 70, abs=0.04)
    assert savings(advice)["split"] == approx(9 / 70, abs=0.03)
    assert sum(savings(advice).values()) == approx(advice["interval_saving"])
    assert advice["shares"] == approx([0.2, 0.8], abs=0.035)


def test_a_quiet_arms_covariate_promises_nothing_for_a_noisy_arm():
    advice = simulate(trial(1500, slope=2, spread=10), covariates="x0", design="complete", reps=50)["recommendation"]
    assert advice["interval_saving"] == approx(8 / 109, abs=0.04)


def test_noise_promises_nothing_even_when_the_pilot_is_repeated():
    for seed in range(4):
        result = simulate(
            trial(60, seed=seed, covariates=8), covariates=[f"x{n}" for n in range(8)], units=240, reps=200
        )
        assert result["recommendation"]["not_shown"] == ["covariates"]
        assert list(savings(result["recommendation"])) == ["counts"]
        assert min(row["vs_plain"] for row in result.rows) > 0.65  # matching each unit with its copy would give 0


def test_simulate_and_plan_agree_on_whether_spreads_differ():
    verdicts = []
    for seed, spread in itertools.product(range(4), (1, 2.2)):
        pilot = trial(40, spread=spread, seed=seed)
        advice = simulate(pilot, design="guarded", estimator="hajek", reps=16)["recommendation"]
        verdicts.append(advice["fixed_split_pays"])
        assert verdicts[-1] == (neyman_cli.plan(pilot, effect=0.1)["recommendation"]["split"] == "neyman")
    assert not any(verdicts[::2])
    assert any(verdicts[1::2])


def test_waves_learn_the_split_of_several_arms():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 3)) * [1, 1, 6]).add_prefix("y")
    result = simulate(table, goal="effect", batches=3, reps=300)
    widths = {row["design"]: row["ci_width"] for row in result.rows}
    assert (widths["oracle"] / widths["complete"]) ** 2 == approx((2**0.5 + 7) ** 2 / (3 * 39), abs=0.03)
    assert widths["oracle"] < widths["guarded"] < 0.9 * widths["complete"]
    assert min(row["coverage"] for row in result.rows) > 0.92
    assert result["recommendation"]["adapt"]


def test_a_given_split_stands_with_its_cost():
    advice = simulate(trial(1000), split=[4, 1], reps=100)["recommendation"]
    assert savings(advice) == {"split": approx(1 - 6.25 / 4, abs=0.12)}
    assert "--split 4,1" in advice["command"]


@pytest.mark.parametrize("order", ["arm", "y"])
def test_a_ramp_up_in_any_row_order_is_no_effect(order):
    rng, day = np.random.default_rng(0), np.repeat(np.arange(6), 800)
    arm = 1 * (rng.random(len(day)) < np.array([0, 0.1, 0.1, 0.3, 0.5, 0.5])[day])
    log = pd.DataFrame(
        {"date": [f"2026-03-0{each + 1}" for each in day], "arm": arm, "y": day + rng.normal(size=len(day))}
    )
    log = log.sort_values(order)
    assert simulate(log, design="complete", reps=2).rows[0]["ate"] == approx(0, abs=0.2)  # 1.7 if pooled
    assert np.ptp([arm["mean"] for arm in neyman_cli.impute(log).rows]) < 0.2
    assert np.ptp([arm["pilot_mean"] for arm in neyman_cli.plan(log, effect=1)["arms"]]) < 0.2


def test_an_imputed_table_keeps_its_clusters_and_its_true_size(tmp_path):
    neyman_cli.impute(villages(), tmp_path / "both.csv", cluster="village", copies=3)
    assert simulate(tmp_path / "both.csv", design="complete", reps=2)["clusters"] == 72
    assert neyman_cli.plan(tmp_path / "both.csv", effect=1)["pilot"]["size"] == 24


@pytest.mark.parametrize("waves", [{}, {"batches": 4}])
def test_the_advised_commands_run(tmp_path, monkeypatch, waves):
    monkeypatch.chdir(tmp_path)
    pilot = trial(400, slope=3, spread=8).assign(region=np.arange(400) % 2, unit=range(400))
    pilot["y"] += 5 * pilot["region"]
    advice = simulate(pilot, covariates="x0", block="region", reps=50, **waves)["recommendation"]
    pilot.drop(columns="arm").to_csv("roster.csv", index=False)
    assert neyman(*shlex.split(advice["command"])[1:]).exit_code == 0
    if waves:
        neyman_cli.assign("trial", from_=pilot[["unit", "region", "x0"]][:100])
        neyman_cli.record("trial", from_=pilot[["unit", "y"]][:100])
    assert advice["adapt"] == bool(waves)
    assert "Adjust" in neyman(*shlex.split(advice["analysis"])[1:]).stdout.title()


def test_a_baseline_survey_is_enough_and_threads_change_nothing():
    options = {"outcome": "profit_before", "covariates": "sector", "cluster": "village", "arms": 3, "reps": 40}
    one, three = (simulate(SAMPLES / "baseline.csv", threads=threads, **options) for threads in (1, 3))
    assert one.to_json() == three.to_json()
    assert (len(one["arms"]), one["clusters"], one.rows[0]["ate"]) == (3, 90, 0)


def test_two_arms_in_batches_say_which_goal_was_taken():
    notes = simulate(trial(), batches=2, policy="uniform", reps=8).notes
    assert not any("--goal effect" in note for note in notes)  # the policy leaves no doubt
    assert any("--goal effect" in note for note in simulate(trial(), batches=2, reps=8).notes)


def test_too_much_work_is_refused_before_memory_is_taken():
    tracemalloc.start()
    with pytest.raises(NeymanError, match="past the limit"):
        simulate(trial(), units=40_000_000, reps=10**8)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10**8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"design": "balanced"}, "needs --covariates"),
        ({"design": "blocked"}, "needs --block"),
        ({"estimator": "lin"}, "needs --covariates"),
        ({"design": "complete", "estimator": "ht"}, "one unit at a time"),
        ({"design": "clip-ogd", "covariates": "x0"}, "would have no effect"),
        ({"design": "guarded", "split": [1, 2]}, "would have no effect"),
        ({"split": {"0": 1, "1": 1, "2": 0}, "data": trial(arms=3)}, "no units"),
        ({"goal": "effect", "batches": 200}, "Lower --batches"),
        ({"covariates": "x0", "arms": 3}, "has its own arms"),
        ({"covariates": "x0", "policy": "rho"}, "one goal at a time"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(NeymanError, match=cause):
        simulate(**{"data": trial(), **options})


def test_the_promised_size_gives_the_promised_width():
    """Widths at 60 clusters alone would promise that 3 or 4 do as well."""
    rng = np.random.default_rng(0)

    def survey(clusters):
        village = np.repeat(np.arange(clusters), 5)
        x, w, v = rng.normal(size=(3, clusters))[:, village]
        return pd.DataFrame({"village": village, "x": x, "w": w, "v": v, "y": 2 * x + rng.normal(size=len(x))})

    result = simulate(survey(60), outcome="y", cluster="village", covariates="x,w,v", reps=100)
    advice = result["recommendation"]
    assert advice["interval_saving"] == approx(sum(savings(advice).values()) - advice["small_trial_loss"])
    assert advice["small_trial_loss"] > 0.05
    clusters, widths = round(60 * (1 - advice["interval_saving"])), []
    for _ in range(30):
        fresh = survey(clusters).assign(arm=lambda frame: frame["village"] % 2)
        row = neyman_cli.analyze(fresh, outcome="y", cluster="village", covariates="x,w,v")["estimates"][0]
        widths.append(row["ci_high"] - row["ci_low"])
    assert 0.5 < np.median(widths) / result.rows[0]["ci_width"] < 1.15


def test_the_advised_commands_keep_the_control_and_a_balance_column_is_no_arm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pilot = trial(100, slope=3).rename(columns={"x0": "z"}).replace({"arm": {0: "red", 1: "blue"}})
    advice = simulate(pilot, control="red", balance="z", reps=50)["recommendation"]
    pilot.drop(columns="arm").to_csv("roster.csv", index=False)
    assert neyman(*shlex.split(advice["command"])[1:]).exit_code == 0
    assert "--control red" in advice["analysis"]
    assert neyman(*shlex.split(advice["analysis"])[1:]).exit_code == 0


def test_arms_alone_make_a_file_without_arms_a_survey():
    assert len(simulate(trial().drop(columns="arm"), outcome="y", arms=3, reps=10)["arms"]) == 3
    with pytest.raises(NeymanError, match="labels, not their number"):
        neyman_cli.randomize(trial().drop(columns="arm"), arms="3")


@pytest.mark.parametrize(("step", "least", "most"), [(0.0, 0, 10), (0.4, 90, 100)])
def test_blocks_of_unequal_clusters_count_only_if_they_predict(step, least, most):
    rng, found = np.random.default_rng(0), 0
    for _ in range(100):
        village = np.repeat(np.arange(60), 1 + rng.gamma(2, 4, 60).astype(int))
        y = step * (village % 5) + 0.5 * rng.normal(size=60)[village] + rng.normal(size=len(village))
        survey = pd.DataFrame({"village": village, "district": village % 5, "y": y})
        notes = neyman_cli.plan(survey, outcome="y", cluster="village", block="district", effect=0.2).notes
        found += not any("no better than chance" in note for note in notes)
    assert least <= found <= most
