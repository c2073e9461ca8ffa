import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import allocate, analyze
from neyman_cli.policies.beliefs import Beliefs, Cells, History, update
from neyman_cli.policies.chances import chance_of_best
from neyman_cli.policies.ranking import arms_differ, calibrated, expected_means, shrink, shrink_effects


def by_brute_force(means, errors):
    """Dense multivariate normals on a fine grid of spreads, with a very wide prior for the common level."""
    scale = np.mean(errors**-2.0) ** -0.5
    weights, firsts, seconds = [], [], []
    for spread in scale * np.tan((np.arange(2000) + 0.5) / 2000 * np.pi / 2):
        prior = spread**2 * np.eye(len(means)) + 1e6
        total = prior + np.diag(errors**2)
        gain = np.linalg.solve(total, prior).T
        weights.append(np.exp(-(means @ np.linalg.solve(total, means) + np.linalg.slogdet(total)[1]) / 2))
        firsts.append(gain @ means)
        seconds.append(np.diag(gain) * errors**2 + firsts[-1] ** 2)
    mean, second = (np.average(each, axis=0, weights=weights) for each in (firsts, seconds))
    return mean, np.sqrt(second - mean**2)


@pytest.mark.parametrize(
    ("means", "errors"),
    [
        ([28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]),
        ([0, 3], [1, 1]),
        ([0, 1, 2, 30], [1, 0.2, 3, 1]),
    ],
)
def test_beliefs_are_the_hierarchical_posterior(means, errors):
    means, errors = np.array(means, float), np.array(errors, float)
    mixture, (mean, sd) = shrink(means[None], errors[None] ** -2), by_brute_force(means, errors)
    assert (mixture.expected[0] - mean) / sd == approx(0, abs=0.03)
    assert mixture.sd[0] == approx(sd, rel=0.03)


@pytest.mark.parametrize("arms", [3, 12])
def test_the_leaders_chance_and_lead_come_true(arms):
    rng, runs = np.random.default_rng(arms), 4000
    truth = np.minimum(np.abs(rng.standard_cauchy((runs, 1))), 30) * rng.normal(size=(runs, arms))
    mixture = shrink(truth + rng.normal(size=truth.shape), np.ones(truth.shape))
    chance = mixture.average(chance_of_best(Beliefs(mixture.mean, mixture.apart, 1)))
    leader, close = chance.argmax(axis=1), chance.max(axis=1) < 0.7
    assert (leader == truth.argmax(axis=1))[close].mean() == approx(chance.max(axis=1)[close].mean(), abs=0.025)
    believed, real = (each[np.arange(runs), leader] - each.mean(axis=1) for each in (mixture.expected, truth))
    assert believed[close].mean() == approx(real[close].mean(), rel=0.07)


def batches_of_rates(rng, runs, arms, batches, rate=0.2):
    n = rng.integers(0, 300, (batches, runs, arms))
    return [Cells.of_rates(1.0 * each, rng.binomial(each, rate) / np.maximum(each, 1)) for each in n]


@pytest.mark.parametrize(("arms", "batches"), [(3, 6), (9, 4), (4, 14)])
def test_a_simulated_run_has_the_beliefs_of_one_experiment(arms, batches):
    cells, history = batches_of_rates(np.random.default_rng(0), 5, arms, batches), History(5, arms, batches)
    for each in cells:
        history.add(each)
    together, alone = update(None, history), update(None, History.of(Cells(*np.array(cells)[:, :, 2].swapaxes(0, 1))))
    assert np.array(together.beliefs)[:, 2] == approx(np.array(alone.beliefs)[:, 0])
    assert expected_means(together)[2] == approx(calibrated(alone).expected[0])


def test_equal_arms_seem_to_differ_one_time_in_twenty():
    rng = np.random.default_rng(0)
    histories = (
        History.of(Cells(*np.array(batches_of_rates(rng, 1, 6, 3))[:, :, 0].swapaxes(0, 1))) for _ in range(800)
    )
    assert np.mean([arms_differ(update(None, history)) for history in histories]) == approx(0.05, abs=0.025)


def test_effects_shrink_as_their_arms_do():
    means, errors = np.array([1.0, 2, 5, 3]), np.array([0.5, 1, 2, 1])
    expected = by_brute_force(means, errors)[0]
    found = shrink_effects(np.append(means[1:] - 1, np.nan), np.append(np.hypot(errors[1:], 0.5), np.nan), 0.5)
    assert found.effect[:4] == approx(expected - expected[0], abs=0.02)
    assert (found.effect_sd[1:4] > 0).all()
    assert (found.effect_sd[1:4] < np.hypot(errors[1:], 0.5)).all()


def test_analyze_and_allocate_have_one_leader():
    """'b' looks better beside the control, where it had little luck to spare; 'a' won the large batch without it."""
    rows = [(1, "control", 500, 50), (1, "a", 500, 60), (1, "b", 500, 70), (2, "a", 9000, 1350), (2, "b", 9000, 1150)]
    summary = pd.DataFrame(rows, columns=["batch", "arm", "n", "successes"])
    assert allocate(summary, cumulative=False)["advice"]["leader"] == "a"
    assert analyze(summary, cumulative=False)["winners"][0]["arm"] == "a"


def test_a_plain_difference_is_hardly_shrunk():
    summary = pd.DataFrame({"arm": list("abc"), "n": 10**6, "mean": [0, 1, 1.002], "sd": 1})
    found = allocate(summary).to_frame()
    assert list(found["mean"]) == approx([0, 1, 1.002], abs=2e-5)
    assert found.p_best[2] == approx(stats.norm.cdf(2**0.5), abs=0.002)
