import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import plan, simulate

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


@pytest.mark.parametrize(
    ("options", "control", "treated"),
    [
        ({"sd": [1, 3], "effect": 0.25}, stats.norm(0, 1), stats.norm(0.25, 3)),
        ({"rate": [0.1, 0.14]}, stats.bernoulli(0.1), stats.bernoulli(0.14)),
    ],
)
@pytest.mark.parametrize("split", [0, 1])
def test_power_agrees_with_simulate(options, control, treated, split):
    """A simulation holds its table fixed and a plan does not, so the tables are many samples of the population."""
    row, rng = plan(**options, power=0.7).rows[split], np.random.default_rng(0)
    tables = (
        pd.DataFrame(
            {"y0": control.rvs(row["units"], random_state=rng), "y1": treated.rvs(row["units"], random_state=rng)}
        )
        for _ in range(400)
    )
    design = f"bernoulli:p={row['p_treat']}"
    powers = [
        simulate(table, design=design, estimator="hajek", reps=32, seed=seed).rows[0]["power"]
        for seed, table in enumerate(tables)
    ]
    assert np.mean(powers) == approx(row["power"], abs=3 * stats.sem(powers))


def test_a_small_pilots_range_holds_the_true_size_nine_times_in_ten():
    rng, needed = np.random.default_rng(0), plan(sd=[1, 2], effect=0.3).rows[0]["units"]
    arm = np.arange(60) % 2
    rows = [plan(pd.DataFrame({"arm": arm, "y": rng.normal(0, 1 + arm)}), effect=0.3).rows[0] for _ in range(200)]
    assert 0.85 < np.mean([row["units_low"] <= needed <= row["units_high"] for row in rows]) < 0.98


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
        assert simulate(table, design="guarded", reps=2).rows[0]["ate"] == approx(0, abs=0.02)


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
    ],
)
def test_bad_options(options, cause):
    assert cause in error_of("plan", *options)
