import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import NeymanError, allocate, analyze, simulate
from neyman_cli.core.streams import run_keys
from neyman_cli.policies.beliefs import Cells
from neyman_cli.simulation.best_arm.kernels import fill_cells, fill_successes
from neyman_cli.simulation.best_arm.verdicts import beats_control
from neyman_cli.simulation.best_arm.worlds import Drift, Pools

from command_line import SAMPLES, error_of, neyman
from learned_beliefs import regrets


def ratios(**options):
    return {row["policy"]: row["vs_uniform"] for row in simulate(**options).rows}


def test_uniform_regret_has_its_closed_form():
    """The pick gains the expected best of ten normals, times the share of their spread that the data reveal."""
    (row,) = simulate(scenario="gaussian", policy="uniform", reps=40_000).rows
    assert row["simple_regret"] == approx(0.1 * 1.5387527 * (1 - 0.5**0.5), abs=3 * row["simple_regret_se"])
    assert row["cumulative_regret"] == approx(1000 * 0.1 * 1.5387527, abs=3 * row["cumulative_regret_se"])


def test_the_published_figures():
    """Che and Namkoong's Table 1, for ten arms and Gumbel noise of variance 1."""
    published = {"uniform": 1, "thompson": 0.701, "top-two": 0.687, "myopic": 0.665, "rho": 0.588}
    assert ratios(scenario="gumbel", policy=list(published), reps=12_000) == approx(published, abs=0.05)


def test_the_default_beats_rho_with_many_arms():
    found = ratios(scenario="gumbel", arms=100, noise_var=0.2, policy=["rho", "rho-plus"], reps=500)
    assert found["rho-plus"] < 0.8 * found["rho"]


@pytest.mark.parametrize("world", [("rates", 30, 0.005, 1.0, 2000), ("revenue", 30, 0.05, 0.4, 2000)])
def test_learning_the_prior_costs_little_where_events_are_rare(world):
    told, learned = regrets(*world, ["rho-plus"], 1000)
    assert learned < told + 10 < 70


def test_large_batches_approach_the_gaussian_limit():
    gumbel, gaussian = (
        simulate(scenario=name, batches=4, batch_size=10**6, policy="thompson", reps=5000).rows[1]
        for name in ("gumbel", "gaussian")
    )
    assert gumbel["simple_regret"] == approx(gaussian["simple_regret"], abs=4 * gumbel["simple_regret_se"])


def test_the_paired_error_matches_the_spread_over_seeds():
    rows = [
        simulate(scenario="gaussian", batches=3, policy="halving", reps=500, seed=seed).rows[1] for seed in range(80)
    ]
    assert np.std([row["vs_uniform"] for row in rows]) == approx(
        np.mean([row["vs_uniform_se"] for row in rows]), rel=0.2
    )


@pytest.mark.parametrize(("n", "rate"), [(7, 0.3), (50, 0.98), (130, 0.5), (10**6, 1e-6), (10**6, 0.2)])
def test_binomial_draws(n, rate):
    drawn, shape = np.empty((50_000, 1)), np.ones((50_000, 1))
    fill_successes(run_keys(0, range(50_000)), n * shape, rate * shape, drawn)
    cuts = stats.binom.ppf(np.linspace(0.01, 0.99, 15), n, rate)
    assert (drawn <= cuts).mean(axis=0) == approx(stats.binom.cdf(cuts, n, rate), abs=0.007)


@pytest.mark.parametrize("n", [200, 300])
def test_a_cell_keeps_its_skew_whether_or_not_it_is_drawn_unit_by_unit(n):
    rng = np.random.default_rng(0)
    pool, runs = rng.lognormal(0, 1.5, 2000) * (rng.random(2000) < 0.1), 40_000
    cells = np.empty((4, runs, 1))
    fill_cells(run_keys(0, range(runs)), np.zeros((runs, 1)), np.full((runs, 1), float(n)), Pools.of([pool]), cells)
    assert (cells[0].var(), cells[1].mean()) == approx((pool.var() / n, pool.var() * (n - 1)), rel=0.04)
    assert stats.skew(cells[0].ravel()) == approx(stats.skew(pool) / n**0.5, rel=0.1)
    assert (cells[2].mean(), cells[3].mean()) == approx(n * stats.moment(pool, [3, 4]), rel=0.07)


def test_one_seed_gives_one_answer_on_any_threads():
    first, second = (simulate(SAMPLES / "batches.csv", reps=1200, threads=count).rows for count in (1, 3))
    assert first == second


@pytest.mark.parametrize(("origin", "scale"), [(1e12, 1), (0, 1e-12), (0, -1)])
def test_origin_unit_and_direction_change_nothing(origin, scale):
    def regret(origin, scale):
        arms = pd.DataFrame(
            {"arm": list("abc"), "n": 99, "mean": origin + scale * np.array([0, 0.125, 0.25]), "sd": abs(scale)}
        )
        return simulate(arms, policy="rho-plus", minimize=scale < 0, reps=2000).rows[1]["simple_regret"] / abs(scale)

    assert regret(origin, scale) == approx(regret(0, 1), rel=0.25 if scale < 0 else 0.02)


def test_a_logged_run_is_what_allocate_would_have_done(tmp_path):
    simulate(SAMPLES / "arms.csv", batch_sizes=[300, 500, 200], floor=0.02, reps=2, log_out=tmp_path / "log.csv")
    log = pd.read_csv(tmp_path / "log.csv")
    for row in allocate(log[log.batch == 1], batch_sizes=[500, 200], floor=0.02).rows:
        assert log[f"p_{row['arm']}"][log.batch == 2].iloc[0] == approx(row["share"], abs=1e-6)
    assert analyze(tmp_path / "log.csv")["input"]["used"] == 1000


def test_the_default_run_recommends_in_80_columns():
    lines = neyman("simulate", SAMPLES / "batches.csv", "--reps", 2000).stdout.splitlines()
    assert lines[-1] == "Recommendation: split each batch with rho-plus."
    assert max(map(len, lines)) <= 80


def test_equal_arms_leave_nothing_to_gain():
    table = pd.DataFrame({"y_a": [1, 2, 3], "y_b": [3, 2, 1], "y_c": [2, 2, 2]})
    assert simulate(table, reps=50)["recommendation"]["adapt"] is False


def rates(successes, n):
    return pd.DataFrame({"arm": ["control", *"abcdefgh"[: len(successes) - 1]], "n": n, "successes": successes})


def test_arms_that_may_be_alike_are_no_reason_to_adapt():
    advice = simulate(rates([48, 60, 41, 55, 50], 2000), policy="rho-plus", batch_size=10**5, reps=500)[
        "recommendation"
    ]
    assert (advice["adapt"], advice["reason"]) == (False, "alike")


def test_a_gain_in_the_last_percent_is_no_reason_to_adapt():
    summary = rates([10_000, 10_000, 10_000, 14_000], 10**5)
    result = simulate(summary, policy="thompson", batches=4, batch_size=1200, reps=4000)
    assert 0.99 < result.rows[0]["p_best"] < result.rows[1]["p_best"]
    assert result["recommendation"]["reason"] == "no gain"


def test_a_policy_that_starves_the_control_is_not_recommended():
    summary = rates([8000, 8200, 8400, 8600, 9000, 10_500], 10**5)
    result = simulate(summary, policy="rho", batches=5, batch_size=2000, reps=1000)
    equal, rho = result.rows
    assert rho["p_best"] > equal["p_best"] + 0.03
    assert rho["p_confirmed"] < equal["p_confirmed"] - 0.03
    assert not result["recommendation"]["adapt"]


def test_drift_is_replayed_and_not_taken_for_the_truth(tmp_path):
    cells = [(1, "control", 9000, 1), (1, "a", 500, 1), (1, "b", 500, 1.5)]
    cells += [(2, "control", 1000, 6), (2, "a", 8500, 6), (2, "b", 500, 6.5)]
    summary = pd.DataFrame(cells, columns=["batch", "arm", "n", "mean"]).assign(sd=1)
    result = simulate(summary, policy="uniform", batches=4, reps=200, log_out=tmp_path / "log.csv")
    assert [row["mean"] for row in result["arms"]] == approx([3.5, 3.5, 4], abs=0.02)
    by_batch = pd.read_csv(tmp_path / "log.csv").groupby("batch").outcome.mean()
    assert list(by_batch - 0.5 / 3) == approx([1, 1, 6, 6], abs=0.1)


def test_drift_is_stretched_over_other_batches():
    assert Drift(np.array([1, 3]), np.array([3, -1])).over([50, 50]) == approx([1, -1])


def test_the_truth_varies_as_much_as_the_file_leaves_open():
    """With no end of new units the pick is always right, and the trial cost shows the mean gap between two arms."""
    summary = pd.DataFrame({"arm": list("abc"), "n": 100, "mean": [-900, 0, 0], "sd": 10})
    (row,) = simulate(summary, policy="uniform", batches=1, batch_size=3 * 10**9, reps=4000).rows
    assert row["cumulative_regret"] / 10**9 - 900 == approx(3 / np.sqrt(np.pi), abs=0.08)


@pytest.mark.parametrize("control", [0, 2])
def test_a_win_is_confirmed_where_analyze_shows_it(control):
    rng, arms = np.random.default_rng(control), np.roll(["control", "a", "b", "c", "d"], control)
    n = np.roll(rng.integers([300, 20, 20, 100, 300], [900, 200, 200, 500, 900], (40, 3, 5)), control, axis=2)
    successes = rng.binomial(n, np.roll([0.1, 0.1, 0.1, 0.1, 0.128], control))
    _, rate, squares, fourths = Cells.of_rates(n, successes / n)
    sums = np.array([n, rate, squares, squares * (1 - 2 * rate), fourths])
    found = beats_control(sums, np.full(40, (4 + control) % 5), control)

    def shown(run):
        columns = {"n": n[run].ravel(), "successes": successes[run].ravel()}
        summary = pd.DataFrame({"batch": np.repeat([1, 2, 3], 5), "arm": np.tile(arms, 3), **columns})
        rows = analyze(summary, cumulative=False).rows
        return next(row["adjusted_low"] > 0 for row in rows if row["arm"] == "d" and row["primary"])

    assert 10 < found.sum() < 30
    assert np.count_nonzero(found != list(map(shown, range(40)))) <= 1


def test_the_units_that_equal_shares_need_have_their_closed_form():
    """On n units, equal shares leave 1 - sqrt(n / (n + 1000)) of the best arm's expected lead."""
    row = simulate(scenario="gaussian", policy="halving", reps=8000).rows[1]
    revealed = (1 - row["simple_regret"] / (0.1 * 1.5387527)) ** 2
    assert row["uniform_units"] == approx(1000 * revealed / (1 - revealed), rel=0.06)
    assert row["p_confirmed"] is None


def test_a_long_plan_is_joined_into_stages_that_can_be_asked_for_again():
    plan = {"scenario": "gaussian", "arms": 1000, "batches": 200, "batch_size": 30, "policy": "halving"}
    usual = simulate(**plan)
    assert usual["setting"]["batch_sizes"] == [600] * 10
    assert simulate(**plan, stages=usual.options["stages"], reps=usual.options["reps"]).rows == usual.rows
    assert len(simulate(**plan, reps=2)["setting"]["batch_sizes"]) == 200


def test_a_file_without_a_comparison_is_refused():
    with pytest.raises(NeymanError, match="outcomes that differ"):
        simulate(rates([0, 0, 0], 100))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--floor", 0.2], "cannot be met"),
        (["--batch-size", 0], "at least 1"),
        (["--noise-var", -1], "--noise-var"),
        (["--arms", 10**9], "at most 5,000"),
        (["--policy", "oracle-thompson"], "0 or 1"),
        (["--control-share", 0.2], "has no control"),
        (["--stages", 11], "at most 10"),
        (["--design", "guarded"], "one goal"),
    ],
)
def test_bad_options(options, cause):
    assert cause in error_of("simulate", "--scenario", "gumbel", *options)
