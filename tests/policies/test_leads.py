"""How sure a lead over the control is: its posterior spread, and the bar that it must pass for an early stop."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import allocate
from neyman_cli.policies.ranking import shrink_effects


def test_a_shrunk_effect_has_the_spread_of_the_hierarchical_posterior():
    """The reference works on the effects themselves, which the arms' common level does not enter."""
    effects, errors, control_error = np.array([1.0, 4, 2]), np.array([1.5, 2, 1]), 1.2
    noise, scale = np.diag(errors**2) + control_error**2, np.mean(np.append(errors, control_error) ** -2.0) ** -0.5
    weights, firsts, seconds = [], [], []
    for spread in scale * stats.halfcauchy.ppf((np.arange(400) + 0.5) / 400):
        prior = spread**2 * (np.eye(3) + 1)
        gain = prior @ np.linalg.inv(prior + noise)
        weights.append(stats.multivariate_normal.pdf(effects, cov=prior + noise))
        firsts.append(gain @ effects)
        seconds.append(np.diag(gain @ noise) + firsts[-1] ** 2)
    mean, second = (np.average(each, axis=0, weights=weights) for each in (firsts, seconds))
    found = shrink_effects(effects, np.sqrt(np.diag(noise)), control_error)
    assert found.effect_sd[1:] == approx(np.sqrt(second - mean**2), rel=0.03)


@pytest.mark.parametrize(("margin", "reason"), [(-0.1, "unconfirmed"), (0.1, "settled")])
def test_an_early_stop_shares_its_level_among_the_treatments(margin, reason):
    lead = (stats.norm.isf(0.0005 / 5) + margin) * (2 / 10_000) ** 0.5
    summary = pd.DataFrame({"arm": ["control", *"abcde"], "n": 10_000, "mean": [0, lead, -1, -1, -1, -1], "sd": 1})
    assert allocate(summary, batch_size=100)["advice"]["reason"] == reason
