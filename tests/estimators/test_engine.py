"""The parts of the variance engine that no other package has, against their definitions and their expectations."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from neyman_cli.estimands.complier import Complier
from neyman_cli.estimands.mean import Mean
from neyman_cli.estimands.quantile import Quantile
from neyman_cli.estimands.ratio import Ratio
from neyman_cli.estimators.choice import choose
from neyman_cli.estimators.effects import correlation, estimate
from neyman_cli.estimators.running import running
from neyman_cli.estimators.runs import over_batches, over_runs
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import Looks, Trial
from neyman_cli.inference.cells import scatter_of
from neyman_cli.inference.estimate import Contrasts
from neyman_cli.inference.guard import planned
from neyman_cli.inference.intervals import interval
from neyman_cli.model.data import Labels
from neyman_cli.model.randomization import Randomization


def design_of(arm, arms=2, **groups):
    labels = {name: Labels(codes, tuple(map(str, range(codes.max() + 1)))) for name, codes in groups.items()}
    return Randomization(arms=tuple(map(str, range(arms))), rows=len(arm), arm=arm, **labels)


def effects_of(trial, values, estimand=Mean(), covariates=None, contrasts=None):  # noqa: B008
    sample = Sample.of(trial, "y", 1.0 * values, estimand, covariates)
    return estimate(sample, choose(sample).primary, contrasts)


def documented_interval(arms):
    """The default interval, as docs/analysis-methods.md writes it."""
    n, own = np.array([len(each) for each in arms]), np.array([each.var(ddof=1) for each in arms])
    gaps = np.concatenate([each - each.mean() for each in arms])
    shape, skewness = (np.array([moment(each) for each in arms]) for moment in (stats.kurtosis, stats.skew))
    kurtosis = np.maximum(3, np.minimum(stats.kurtosis(gaps), np.maximum(shape, np.average(shape, weights=n))) + 3)
    pooled, e = gaps @ gaps / (n.sum() - 2), 2 * (n - 1) / (kurtosis - 1)
    w = 3 * np.exp(-((1 - np.minimum(1, own / pooled)) ** 2) * e / (4 * (1 - n / n.sum())))
    events = n / (shape + 3)
    v = np.minimum(
        np.maximum(own, (e * own + w * pooled) / (e + w)),
        own / (1 - 1 / (9 * events) - 1.28 / np.sqrt(9 * events)) ** 3,
    )
    g, variance = (e * skewness + 10 * np.average(skewness, weights=n)) / (e + 10), (v / n).sum()
    m = g * v**1.5 / n**2
    c = np.clip(3 * (1 - abs(m[1] - m[0]) / abs(m).sum()), 0.05, 1)
    t = stats.t.ppf(0.975, variance**2 / ((v / n) ** 2 / np.minimum(n - 1, 1 + e / c)).sum())
    x = np.clip(t / 2 * (m[1] - m[0]) / variance**1.5 * np.array([-1, 1]), 0, 1)
    return arms[1].mean() - arms[0].mean() + np.array([-1, 1]) * t * variance**0.5 * (x + np.sqrt(1 + x**2))


@pytest.mark.parametrize("seed", range(12))
def test_the_default_interval_is_the_documented_one(seed):
    rng = np.random.default_rng(seed)
    arms = [rng.lognormal(0, 1.2, size) * rng.choice([-3, 1, 1, 5]) for size in rng.permutation([20, 200])]
    found = effects_of(Trial(design_of(np.repeat([0, 1], [len(each) for each in arms]))), np.concatenate(arms))
    assert np.ravel(found.interval(0.05)[:2]) == approx(documented_interval(arms))


def test_a_plan_foresees_the_interval_of_a_sample_with_its_moments():
    arms = [np.random.default_rng(0).exponential(scale, size) for scale, size in ((1, 40), (2, 90))]
    moments = np.array([[len(y), y.var(ddof=1), stats.skew(y), stats.kurtosis(y) + 3] for y in arms]).T
    assert interval(planned(*moments), 0.05)[:2] == approx(documented_interval(arms) - arms[1].mean() + arms[0].mean())


@pytest.mark.parametrize("looks", [Looks(), Looks(True, 500), Looks(True, None, 4)])
@pytest.mark.parametrize("kind", ["mean", "ratio", "quantile", "complier"])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_interval_just_touches_zero_at_its_p_value(looks, kind, sign):
    rng, batch = np.random.default_rng(1), np.arange(600) // 150
    arm = 1 * (rng.random(600) < 0.2)
    took = 1.0 * (rng.random(600) < 0.1 + 0.7 * arm)
    estimand = {
        "mean": Mean(),
        "ratio": Ratio(1 + rng.random(600)),
        "quantile": Quantile(0.6),
        "complier": Complier(took),
    }[kind]
    found = effects_of(
        Trial(design_of(arm, batch=batch), looks=looks), rng.lognormal(0, 1, 600) + sign * took, estimand
    )
    alpha = 0.05
    for _ in range(12):  # with repeated looks, the p-value itself depends a little on alpha
        alpha = float(found.interval(alpha).p_value[0])
    assert alpha < 0.6
    assert found.interval(alpha)[sign < 0] == approx(0, abs=1e-3)


def test_the_clusters_correction_is_unbiased_under_its_model():
    share, variances = np.array([0.8, 0.15, 0.05]), np.array([0.3, 1.0, 2.0])
    draws = np.diag(np.sqrt(variances))  # a quadratic form's expectation is its sum over these
    expectation = sum(scatter_of(each - share @ each, share, variances, np.zeros(3, int), 1)[0] for each in draws)
    assert expectation == approx(share**2 @ variances)


def test_two_unequal_clusters_that_differ_by_far_more_than_chance():
    """Each cluster then counts as one draw of the same variance, which half their squared gap estimates."""
    cluster, means = np.repeat(range(4), [90, 10, 50, 50]), np.array([0.0, 10.0, 3.0, 13.0])
    found = effects_of(Trial(design_of(cluster // 2, cluster=cluster)), means[cluster] + 0.01 * (np.arange(200) % 2))
    assert found.std_error**2 == approx(100 * (0.9 * 0.1 + 0.5 * 0.5))
    assert found.safe_error**2 == approx(100 / 2 * (0.81 + 0.01 + 0.25 + 0.25), rel=1e-3)


@pytest.mark.parametrize("rows", [900, 60_000])
def test_correlations_across_arms_outcomes_and_subgroups(rows):
    rng, arm = np.random.default_rng(0), np.arange(rows) % 3
    first = rng.normal(size=rows) * np.array([2, 1, 3])[arm]
    trial, second = Trial(design_of(arm, 3)), first + 2 * rng.normal(size=rows)
    one, other = (effects_of(trial, each) for each in (first, second))
    each_arm = np.array([np.cov(first[arm == code], second[arm == code]) for code in range(3)])
    covariance = np.block([[each_arm[0, i, j] + np.diag(each_arm[1:, i, j]) for j in (0, 1)] for i in (0, 1)])
    expected = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    assert correlation([one, other]) == approx(expected, abs=0.025 if rows > 2**14 else 1e-9)
    assert correlation([one]) == approx(expected[:2, :2], abs=2e-3)
    halves = [estimate(one.sample.subset(part), choose(one.sample).primary) for part in np.split(np.arange(rows), 2)]
    assert correlation(halves)[0, 2] == approx(0, abs=0.025)


def test_subgroups_of_the_same_clusters_are_correlated():
    rng, cluster = np.random.default_rng(0), np.arange(4000) // 10
    whole = effects_of(
        Trial(design_of(cluster % 2, cluster=cluster)), rng.normal(size=400)[cluster] + rng.normal(size=4000)
    )
    halves = [
        estimate(whole.sample.subset(np.arange(start, 4000, 2)), choose(whole.sample).primary) for start in (0, 1)
    ]
    assert correlation(halves)[0, 1] == approx(1 / 1.2, abs=0.04)


def test_an_interaction_has_the_error_of_four_means_and_no_lift():
    rng, arm = np.random.default_rng(0), np.arange(4000) % 4
    y, weights = 9 + arm**2 + (1 + arm) * rng.normal(size=4000), np.array([[1.0, -1, -1, 1], [-0.5, 0.5, -0.5, 0.5]])
    found = effects_of(Trial(design_of(arm, 4)), y, contrasts=Contrasts.of_matrix(weights))
    means, cells = y.reshape(-1, 4).mean(axis=0), y.reshape(-1, 4).var(axis=0, ddof=1) / 1000
    assert found.estimate == approx(weights @ means)
    assert found.std_error == approx(np.sqrt(weights**2 @ cells), rel=1e-3)
    assert found.lift(0.05)[0] == approx([np.nan, weights[1] @ means / means[::2].mean()], nan_ok=True)


ROW = np.arange(240)


@pytest.mark.parametrize("adjusted", [False, True])
@pytest.mark.parametrize(
    "groups",
    [
        {},
        {"block": ROW // 60},
        {"block": ROW // 3},
        {"cluster": ROW**2 // 700},
        {"batch": ROW // 120},
        {"block": ROW // 24, "cluster": ROW // 4},
    ],
)
def test_many_runs_at_once_give_each_runs_own_interval(groups, adjusted):
    rng = np.random.default_rng(0)
    drawn = groups.get("cluster", ROW)
    arm = np.array([rng.permuted(np.tile(range(3), (80, 1)), axis=1).ravel()[drawn] for _ in range(4)])
    covariates = {name: rng.normal(size=240) for name in "ab"} if adjusted else {}
    outcome = rng.exponential(1 + arm) + sum(covariates.values())
    together = over_runs(design_of(arm[0], 3, **groups), arm, outcome, covariates)
    for run in range(4):
        alone = effects_of(Trial(design_of(arm[run], 3, **groups)), outcome[run], covariates=covariates)
        assert np.array(together)[:, run] == approx(np.array([alone.estimate, *alone.interval(0.05)[:2]]))


def adaptive_batches():
    rng, batch = np.random.default_rng(0), np.repeat(range(3), [300, 200, 400])
    arm = np.concatenate(
        [rng.choice(3, size, p=p) for size, p in ((300, None), (200, [0.1, 0.2, 0.7]), (400, [0.3, 0.05, 0.65]))]
    )
    return batch, arm, rng.exponential(1 + batch + arm)


def test_many_batched_runs_from_their_cells():
    batch, arm, y = adaptive_batches()
    cells = [[y[(batch == each) & (arm == code)] for code in range(3)] for each in range(3)]
    sums = [
        [[len(c), c.mean(), *(((c - c.mean()) ** power).sum() for power in (2, 3, 4))] for c in row] for row in cells
    ]
    together = over_batches(*np.moveaxis([sums, sums], -1, 0), np.array([1, 2]))
    assert np.array(interval(together, 0.05)) == approx(
        np.array(effects_of(Trial(design_of(arm, 3, batch=batch)), y).interval(0.05))
    )


def test_the_running_band_is_the_sequential_interval_of_each_earlier_look():
    batch, arm, y = adaptive_batches()
    trial = Trial(design_of(arm, 3, batch=batch))
    band = running(Sample.of(trial, "y", y), Contrasts.against_control(3))
    earlier = replace(trial, design=design_of(arm[:500], 3, batch=batch[:500]), looks=Looks(True, None, 3))
    assert band.units.tolist() == [300, 500, 900]
    assert band.estimate[1] == approx(effects_of(earlier, y[:500]).estimate)
    assert band.high[2] == approx(effects_of(replace(trial, looks=earlier.looks), y).interval(0.05).high)


def test_matched_groups_take_out_what_a_line_cannot():
    from neyman_cli.designs.lottery import Lottery

    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1000)
    planned_design = Randomization(arms=("0", "1"), rows=1000, balance={"x": x})
    design, y = replace(planned_design, arm=Lottery.of(planned_design).draw(1)), 3 * x**2 + rng.normal(size=1000)
    assert effects_of(Trial(design), y).std_error == approx((4 / 1000) ** 0.5, rel=0.08)
    assert effects_of(Trial(replace(design, balance={})), y, covariates={"x": x}).std_error > 0.2
