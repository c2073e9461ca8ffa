import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import allocate, analyze, simulate
from neyman_cli.core.streams import run_keys
from neyman_cli.simulation.best_arm.kernels import fill_cells, fill_successes
from neyman_cli.simulation.best_arm.worlds import Pools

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
    assert ratios(scenario="gumbel", policy=list(published), reps=20_000) == approx(published, abs=0.05)


def test_the_default_beats_rho_with_many_arms():
    found = ratios(scenario="gumbel", arms=100, noise_var=0.2, policy=["rho", "rho-plus"], reps=1000)
    assert found["rho-plus"] < 0.8 * found["rho"]


@pytest.mark.parametrize("world", [("rates", 30, 0.005, 1.0, 2000), ("revenue", 30, 0.05, 0.4, 2000)])
def test_learning_the_prior_costs_little_where_events_are_rare(world):
    told, learned = regrets(*world, ["rho-plus"], 1500)
    assert learned < told + 10 < 70


def test_large_batches_approach_the_gaussian_limit():
    gumbel, gaussian = (
        simulate(scenario=name, batches=4, batch_size=10**6, policy="thompson", reps=10_000).rows[1]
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


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--floor", 0.2], "cannot be met"),
        (["--batch-size", 0], "at least 1"),
        (["--noise-var", -1], "--noise-var"),
        (["--arms", 10**9], "at most 5,000"),
        (["--policy", "oracle-thompson"], "0 or 1"),
        (["--design", "guarded"], "one goal"),
    ],
)
def test_bad_options(options, cause):
    assert cause in error_of("simulate", "--scenario", "gumbel", *options)
