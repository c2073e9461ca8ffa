"""Second-moment tracking, against its definition."""

import numpy as np
from pytest import approx

from neyman_cli.designs import clip_smt


def test_clip_smt_compares_mean_squares_when_the_arms_differ_in_size():
    treated, state = np.arange(200) % 4 == 0, clip_smt.init()
    outcome = np.random.default_rng(0).normal(1, 1 + treated)
    for t, seen in enumerate(zip(treated.tolist(), outcome.tolist(), strict=True), 1):
        state = clip_smt.update(state, (), t, *seen, 0.25)
    root0, root1 = (np.mean(outcome[rows] ** 2) ** 0.5 for rows in (~treated, treated))
    assert clip_smt.probability(state, (), 201) == approx(root1 / (root0 + root1))
