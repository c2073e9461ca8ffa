"""What the default interval assumes of the tails that a summary hides."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import neyman_cli as api
from neyman_cli.inference.guard import shape_of


def test_the_guess_is_near_the_moments_of_rare_exponential_purchases():
    rng, n = np.random.default_rng(0), 400_000
    spent = (rng.random((6, n)) < 0.05) * rng.exponential(40, (6, n))
    residual = spent - spent.mean(axis=1, keepdims=True)
    guess = shape_of(np.full(6, float(n)), spent.mean(axis=1), (residual**2).sum(axis=1), binary=False)
    assert [each.sum() for each in guess] == approx([(residual**3).sum(), (residual**4).sum()], rel=0.1)


@pytest.mark.parametrize(
    "means", [[0.2, 0.3], [0.2, 0.3, 0.2, -0.1, 0.2, 0.3], [0.2, 0.3, 0.2, 0.01, 0.2, 0.3], [0.0] * 6, [1.5] * 6]
)
def test_outcomes_that_may_be_negative_or_lie_far_from_zero_are_taken_as_normal(means):
    n = np.full(len(means), 100.0)
    cubes, fourths = shape_of(n, np.array(means), n, binary=False)
    assert not cubes.any()
    assert fourths == approx(3 * n)


def test_an_arm_that_is_starved_for_its_bad_luck_is_seldom_clearly_worse():
    rng, worse, widths = np.random.default_rng(1), 0, []
    for _ in range(100):
        rows, sizes = [], {"control": 250, "a": 250, "b": 250}
        for batch in (1, 2, 3):
            for arm, n in sizes.items():
                spent = (rng.random(n) < 0.05) * rng.lognormal(0, 1.2, n)
                rows.append({"batch": batch, "arm": arm, "n": n, "mean": spent.mean(), "sd": spent.std(ddof=1)})
            unlucky = min(rows[1:3], key=lambda row: row["mean"])["arm"]
            sizes = {"control": 1000, "a": 1000, "b": 1000} | {unlucky: 20}
        (row,) = (row for row in api.analyze(pd.DataFrame(rows)).rows if row["primary"] and row["arm"] == unlucky)
        worse += row["adjusted_high"] < 0
        widths.append(row["adjusted_high"] - row["adjusted_low"])
    assert worse <= 6
    assert np.median(widths) < 0.65
