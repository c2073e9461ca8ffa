"""Randomization tests, against a listing of all assignments and against their own level."""

import os
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from scipy.stats import ttest_ind

from neyman_cli import NeymanError
from neyman_cli.analysis.permutation import permutation_test
from neyman_cli.designs import redrawing
from neyman_cli.designs.lottery import Lottery
from neyman_cli.model.data import Labels
from neyman_cli.model.randomization import Randomization


def labels(codes):
    return Labels(np.array(codes), tuple(map(str, range(max(codes) + 1))))


def drawn(arm, **parts):
    arm, parts = np.array(arm), {name: labels(each) for name, each in parts.items()}
    return Randomization(arms=tuple(map(str, range(arm.max() + 1))), rows=len(arm), arm=arm, **parts)


def p_of(design, outcomes, draws=199, seed=0, **more):
    return permutation_test(design, np.atleast_2d(np.array(outcomes, float)), [(1, 0)], draws, seed, **more).p[:, 0]


def test_it_is_the_share_of_all_assignments_with_as_large_a_welch_statistic():
    y = np.array([0.3, 9.0, 4.1, np.nan, 1.2, 0.8, 1.0, 1.0, 0.2, 1.4, 0.9])
    sizes = [
        abs(ttest_ind(y[list(rows)], np.delete(y, rows), equal_var=False, nan_policy="omit").statistic)
        for rows in combinations(range(11), 4)
    ]
    found = permutation_test(drawn([1] * 4 + [0] * 7), np.array([y, 1e9 - y]), [(1, 0)], 10, 0)
    assert (found.draws, found.exact) == ([330], [True])
    assert found.p[:, 0] == approx(np.mean(np.array(sizes) >= sizes[0] - 1e-12))


def test_blocks_and_clusters_limit_the_assignments():
    pairs = np.arange(12) // 2
    assert p_of(drawn([0, 1] * 6, block=pairs), 100 * pairs + np.arange(12) % 2 * (1 + pairs)) == approx(2 / 2**6)
    assert p_of(drawn(np.arange(16) // 8, cluster=np.arange(16) // 2), np.arange(16)) == approx(2 / 70)
    assert p_of(drawn([0, 0, 0, 1, 1, 1]), [[0, 0, 0, 1, 1, 1], [5] * 6]) == approx([2 / 20, 1])


def test_another_arm_does_not_matter():
    y = np.random.default_rng(0).normal(size=12)
    assert p_of(drawn(np.arange(12) // 4), y + 50 * (np.arange(12) > 7)) == p_of(drawn(np.arange(8) // 4), y[:8])


def test_arms_that_never_meet_have_no_test():
    assert np.isnan(p_of(drawn([0, 0, 1, 1], block=[0, 0, 1, 1]), [1, 2, 3, 4])).all()


def test_draws_agree_with_the_listing_and_ignore_the_threads(monkeypatch):
    design, y = drawn(np.arange(20) % 2), np.random.default_rng(3).lognormal(size=20) + np.arange(20) % 2
    monkeypatch.setattr(redrawing, "CHUNK_ENTRIES", 2**14)
    sampled = p_of(design, y, 30_000)
    assert sampled == approx(p_of(design, y, 184_756), abs=0.008)
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    assert p_of(design, y, 30_000) == sampled


def test_unequal_spreads_keep_the_level():
    """A plain difference in means would reject about a third of these."""
    arm = np.arange(200) < 40
    outcomes = np.random.default_rng(4).normal(size=(600, 200)) * np.where(arm, 5, 1)
    assert 0.03 < np.mean(p_of(drawn(1 * arm), outcomes) <= 0.05) < 0.08


@pytest.mark.parametrize(("moved", "least"), [(0.02, 0.02), (0.2, 0), (0.5, 0.02)])
def test_clusters_with_both_arms_keep_the_level(moved, least):
    """A few movers, two saturations, and arms that were drawn by row."""
    rng, cluster, found = np.random.default_rng(9), np.arange(400) // 20, []
    for seed in range(40):
        design = drawn(cluster % 2 ^ (rng.random(400) < moved), cluster=cluster)
        found.append(p_of(design, rng.normal(size=(20, 20))[:, cluster] + rng.normal(size=(20, 400)), 99, seed))
    assert least <= np.mean(np.array(found) <= 0.05) < 0.075


def test_a_covariate_gives_power_and_weights_count():
    rng = np.random.default_rng(5)
    x, arm = rng.normal(size=100), np.arange(100) % 2
    y = 10 * x + arm + rng.normal(size=100)
    assert p_of(drawn(arm), y) > 0.05
    assert p_of(drawn(arm), y, covariates={"x": x}) == approx(1 / 200)
    halves = np.where(np.arange(100) < 50, 1, -1)
    assert p_of(drawn(arm), y - 10 * x - arm + 2 * arm * halves, weights=1.0 + 0.9 * halves) < 0.02


@pytest.mark.parametrize("arms", [2, 3])
def test_a_balanced_design_is_drawn_again(arms):
    """The outcome is a curve in x, which only the matching removes."""
    rng = np.random.default_rng(6)
    x = rng.normal(size=60)
    design = Randomization(arms=tuple("abc"[:arms]), rows=60, balance={"x": x})
    lottery, curve, null, power = Lottery.of(design), 3 * np.cos(2 * x), [], []
    for seed in range(100):
        arm = lottery.draw(seed)
        y = curve + rng.normal(0, 0.3, (3, 60)) + 9 * (arm == 2) + [[0], [0], [1]] * (arm == 1)
        *no_effect, effect = p_of(replace(design, arm=arm), y, 99, seed)
        null, power = null + no_effect, [*power, effect]
    assert np.mean(np.array(null) <= 0.1) == approx(0.1, abs=0.06)
    assert np.mean(np.array(power) <= 0.05) > 0.7


def test_arms_that_were_not_balanced_are_shuffled():
    x = np.random.default_rng(7).normal(size=(2, 60))
    design = drawn(np.arange(60) % 2)
    found = permutation_test(replace(design, balance={"x": x[0]}), x[1:], [(1, 0)], 199, 0)
    assert "ignores the balancing" in found.notes[0]
    assert found.p[0] == p_of(design, x[1], covariates={"x": x[0]})


def test_an_adaptive_rule_is_replayed_or_refused():
    def replay(rng, outcomes):
        """The second half follows the first half's winner."""
        arm = rng.integers(0, 2, 40)
        p = np.repeat([0.5, 0.9 if outcomes[:20] @ (2 * arm[:20] - 1) > 0 else 0.1], 20)
        arm[20:] = rng.random(20) < p[20:]
        return arm, np.column_stack([1 - p, p])

    rng, found = np.random.default_rng(8), []
    for seed in range(200):
        y = rng.normal(size=40) + np.linspace(0, 3, 40)
        arm, chances = replay(rng, y)
        design = replace(drawn(arm), probabilities=chances, p_drawn=chances[np.arange(40), arm])
        found.append(p_of(replace(design, replay=replay), y, 39, seed))
    assert np.mean(np.array(found) <= 0.1) == approx(0.1, abs=0.05)
    assert np.mean(found) == approx(0.51, abs=0.06)
    with pytest.raises(NeymanError, match="does not hold"):
        p_of(design, y)


def test_too_much_work_is_refused():
    with pytest.raises(NeymanError, match="at most 1,000,000 "):
        p_of(drawn(np.arange(100_000) % 2), np.zeros(100_000), 2_000_000)
