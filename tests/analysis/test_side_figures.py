"""The figures beside the effects, against their definitions: subgroup tests, Lee's bounds and covariate balance."""

import numpy as np
import pandas as pd
from pytest import approx
from scipy import stats

from neyman_cli import analyze


def test_the_any_time_test_of_subgroups_is_a_ratio_of_normal_densities():
    rng, arm, site = np.random.default_rng(0), np.arange(800) % 2, np.arange(800) // 2 % 4
    frame = pd.DataFrame({"arm": arm, "site": site, "outcome": rng.normal(0.8 * arm * (site == 1))})
    once, watched = (
        analyze(frame, by="site", **options).subgroups[0].p_difference
        for options in ({}, {"sequential": True, "planned_units": 1600})
    )
    gaps = [stats.chi2.isf(once, 3) ** 0.5, 0, 0]  # four sites leave three, of which only the length matters
    null, mixture = (stats.multivariate_normal(np.zeros(3), variance).pdf(gaps) for variance in (1, 1 + 8.212 / 2))
    assert watched == approx(null / mixture, rel=1e-3)
    assert watched < 0.5


def test_lee_bounds_trim_the_control_when_it_lost_fewer():
    frame = pd.DataFrame({"arm": [0, 1] * 4, "outcome": [2, 1, 4, 3, 6, None, 12, None]})
    (bounds,) = analyze(frame).attrition
    assert (bounds.lee_low, bounds.lee_high) == approx((2 - (6 + 12) / 2, 2 - (2 + 4) / 2))


def test_the_balance_check_allows_for_the_number_of_covariates():
    rng, names = np.random.default_rng(0), list("abcdef")
    frame = pd.DataFrame(rng.normal(size=(2000, 7)), columns=["outcome", *names]).assign(arm=np.arange(2000) % 2)
    frame["a"] += 0.08 * frame.arm
    least = stats.ttest_ind(*(frame.loc[frame.arm == arm, names] for arm in (0, 1)), equal_var=False).pvalue.min()
    (check,) = (each for each in analyze(frame, covariates=names).checks if each.name == "covariate_balance")
    assert float(check.detail.partition("p = ")[2].partition(")")[0]) == approx(1 - (1 - least) ** 6, rel=0.1)
