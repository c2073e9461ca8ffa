import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

from neyman_cli.policies.beliefs import Beliefs
from neyman_cli.policies.chances import chance_of_best
from neyman_cli.policies.kernels import fill_beta_chances
from neyman_cli.policies.quadrature import Integral, expected_top


def value(mean, sd, k=1):
    integral = Integral.empty(len(mean), k)
    return expected_top(np.array(mean, float), np.array(sd, float), 1.0, integral), integral


@pytest.mark.parametrize(
    ("arms", "k", "tabulated"), [(10, 1, 1.5387527), (100, 1, 2.5075937), (10, 2, 1.5387527 + 1.0013570)]
)
def test_expected_order_statistics_of_standard_normals(arms, k, tabulated):
    assert value([0] * arms, [1] * arms, k)[0] == approx(tabulated, abs=3e-7)


@pytest.mark.parametrize("sd", [(1, 1), (0.001, 5), (0, 2)])
def test_two_arms_follow_clarks_formula(sd):
    spread = np.hypot(*sd)
    assert value([0.7, 0], sd)[0] == approx(0.7 * stats.norm.cdf(0.7 / spread) + spread * stats.norm.pdf(0.7 / spread))


@pytest.mark.parametrize("k", [1, 3])
def test_derivatives_match_finite_differences(k):
    rng = np.random.default_rng(k)
    mean, sd, steps = rng.normal(size=6), rng.uniform(0.2, 2, 6), 1e-3 * np.eye(6)
    integral = value(mean, sd, k)[1]
    by_mean = [(value(mean + step, sd, k)[0] - value(mean - step, sd, k)[0]) / 2e-3 for step in steps]
    by_sd = [(value(mean, sd + step, k)[0] - value(mean, sd - step, k)[0]) / 2e-3 for step in steps]
    assert (integral.by_mean, integral.by_sd) == (approx(by_mean, abs=1e-5), approx(by_sd, abs=1e-5))


@pytest.mark.parametrize("k", [1, 2])
def test_chances_match_sampling(k):
    rng = np.random.default_rng(0)
    mean, sd = rng.normal(size=(1, 8)), rng.lognormal(size=(1, 8))
    ranks = (-rng.normal(mean, sd, (200_000, 8))).argsort(axis=1).argsort(axis=1)
    assert chance_of_best(Beliefs(mean, sd**2, sd), k)[0] == approx((ranks < k).mean(axis=0), abs=0.004)


@pytest.mark.parametrize("counts", [[(1, 1), (2, 1), (1, 9)], [(30, 970), (41, 959), (3, 50)]])
def test_beta_chances_match_scipy(counts):
    beliefs, chances = [stats.beta(*pair) for pair in counts], np.zeros((1, 3))
    fill_beta_chances(*np.array(counts, float).T[:, None].copy(), chances)
    x = np.linspace(0, 1, 20_001)
    expected = [
        integrate.simpson(own.pdf(x) * np.prod([each.cdf(x) for each in beliefs if each is not own], axis=0), x=x)
        for own in beliefs
    ]
    assert chances[0] == approx(expected, abs=1e-5)
