import numpy as np
import pytest
from pytest import approx

from neyman_cli.policies.beliefs import Beliefs
from neyman_cli.policies.chances import chance_of_best
from neyman_cli.policies.planning import best_split

from rho_solver import gain_and_slope, shortfalls, states

FOUR_ARMS = Beliefs(*np.array([[[0.3, 0.2, 0, -0.5]], [[0.5, 1, 0.8, 0.3]], [[1.0, 2, 1, 1]]]))


@pytest.mark.parametrize(("arms", "unequal"), [(10, False), (10, True), (40, True)])
def test_the_gain_is_that_of_many_random_starts(arms, unequal):
    rng = np.random.default_rng(1)
    assert np.mean(shortfalls(rng, list(states(rng, arms, 3, unequal)), 3, starts=8)) < 0.003


@pytest.mark.parametrize("floor", [0, 0.1])
def test_no_fixed_split_is_worth_more(floor):
    mean, variance, noise = np.array(FOUR_ARMS)[:, 0]
    rivals = floor + (1 - 4 * floor) * np.random.default_rng(0).dirichlet(np.ones(4), 500)
    own, *others = (
        gain_and_slope(np.sqrt(shares), mean, variance, 5 * variance / noise)[0]
        for shares in [best_split(FOUR_ARMS, 5, floor)[0], *rivals]
    )
    assert own >= max(others)


def test_a_longer_horizon_comes_to_resemble_thompson():
    gaps = [np.abs(best_split(FOUR_ARMS, budget) - chance_of_best(FOUR_ARMS)).sum() for budget in (0.5, 5, 5000)]
    assert gaps[0] > gaps[1] > gaps[2]


@pytest.mark.parametrize("variance", [1e2, 1e6, 1e20])
def test_a_vague_prior_gives_shares_in_proportion_to_the_noise(variance):
    beliefs = Beliefs(np.zeros((1, 2)), np.full((1, 2), variance), np.array([[1.0, 9.0]]))
    assert best_split(beliefs, 1000)[0] == approx([0.25, 0.75], abs=0.005)


def test_a_weight_on_outcomes_moves_units_to_the_leader():
    leader = [best_split(FOUR_ARMS, 5, weight=weight)[0, 0] for weight in (0.0, 1.0, 100.0)]
    assert leader[0] < leader[1] < leader[2] == approx(1)


def test_picking_two_measures_the_arms_at_the_boundary():
    beliefs = Beliefs(np.array([[9.0, 0.1, 0, -9]]), np.ones((1, 4)), np.ones((1, 4)))
    assert best_split(beliefs, 10, k=2)[0] == approx([0, 0.5, 0.5, 0], abs=0.01)
