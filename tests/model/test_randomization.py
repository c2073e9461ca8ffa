"""The one description of a design: declared, inferred, and put to use."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import chi2_contingency

from neyman_cli import NeymanError
from neyman_cli.model.data import ArmSummary, Dropped, Labels, Log, crossed
from neyman_cli.model.groups import GroupCounts
from neyman_cli.model.inferring import in_batches, infer, pooled
from neyman_cli.model.randomization import Randomization, shares_of
from neyman_cli.model.rollup import by_cluster
from neyman_cli.model.timing import RAMP_LEVEL, p_of_steady_shares

ARMS = ("control", "new")


def labels(codes):
    return Labels(np.array(codes), tuple(map(str, range(max(codes) + 1))))


def log(arm, y=None, p=None, **groups):
    arm = np.array(arm)
    chances = {} if p is None else {"probabilities": np.c_[1 - p, p], "p_drawn": np.where(arm, p, 1 - p)}
    y = np.sin(np.arange(len(arm))) if y is None else np.array(y, float)
    return Log(
        arms=ARMS, arm=arm, outcomes={"y": y}, **chances, **{part: labels(each) for part, each in groups.items()}
    )


def test_a_cluster_lies_in_the_stratum_where_it_first_appears():
    groups = {"cluster": labels([0, 0, 1, 2, 3]), "batch": labels([1, 0, 1, 1, 0]), "block": labels([0, 0, 0, 1, 1])}
    design = Randomization(arms=ARMS, rows=5, **groups)
    assert design.strata.codes.tolist() == [0, 0, 1, 3, 2]
    assert design.cluster.codes[design.draws].tolist() == [0, 1, 2, 3]
    assert design.take(np.array([4, 2])).block.codes.tolist() == [1, 0]


def test_clusters_that_hold_several_arms():
    cluster = np.arange(40) // 4
    strays = infer(log(np.r_[1, cluster[1:] % 2], cluster=cluster))
    by_row = infer(log(np.arange(40) % 2, cluster=cluster))
    assert (strays.mixed_clusters, strays.whole_clusters, len(strays.draws)) == (1, True, 10)
    assert (by_row.mixed_clusters, by_row.whole_clusters, by_row.draws) == (10, False, slice(None))


def test_crossing_keeps_blanks_and_only_what_occurs():
    both = crossed([labels([0, 1, -1, 1]), labels([2, 0, 0, 0])])
    assert (both.codes.tolist(), both.names) == ([0, 1, -1, 1], ("0 / 2", "1 / 0"))


def test_shares():
    assert shares_of({"New": 1, "control": 3}, ARMS).tolist() == shares_of((3, 1), ARMS).tolist() == [0.75, 0.25]
    for split in {"old": 1, "new": 1}, (1, 1, 1):
        with pytest.raises(NeymanError, match="control, new"):
            shares_of(split, ARMS)


def test_runs_of_equal_probabilities_are_batches_for_every_command():
    arm, steps = np.arange(300) % 2, np.repeat([0.5, 0.7, 0.5], 100)
    assert infer(log(arm, p=steps)).batch.codes.tolist() == np.repeat([0, 1, 2], 100).tolist()
    assert in_batches(log(arm, p=steps)).batch.names == ("1", "2", "3")
    drifting = log(arm, p=np.linspace(0.3, 0.7, 300))
    assert (infer(drifting).batch, infer(drifting).adaptive, len(in_batches(drifting).batch.names)) == (None, True, 15)


@pytest.mark.parametrize("part", ["batch", "block"])
def test_pooling_removes_a_trend_and_leaves_out_what_lacks_an_arm(part):
    group, arm = np.repeat([0, 1, 2], 100), np.r_[np.zeros(100, int), np.arange(100) < 10, np.arange(100) < 60]
    table = pooled(log(arm, 10 * group, **{part: group}))
    means = [np.average(table.outcome[table.arm == k], weights=1 / table.p_drawn[table.arm == k]) for k in (0, 1)]
    assert (means, table.dropped) == (approx([15, 15]), [Dropped(f"{part} that lacks an arm", "control", 100)])
    with pytest.raises(NeymanError, match="holds every arm"):
        pooled(log(group > 0, **{part: group}))


def test_pooling_a_summary_gives_the_logs_answer():
    figures = {"n": np.array([100, 90, 10, 40, 60]), "mean": np.array([0.0, 10, 10, 20, 20]), "sd": np.zeros(5)}
    summary = ArmSummary(
        arms=ARMS, arm=np.array([0, 0, 1, 0, 1]), batch=labels([0, 1, 1, 2, 2]), binary=False, **figures
    )
    assert [pooled(summary).pooled(arm)[:2] for arm in (0, 1)] == [(130, approx(15)), (70, approx(15))]


def test_one_row_for_each_cluster():
    table = by_cluster(log([1, 0, 1, 0], [1, 5, 3, np.nan], cluster=[1, 0, 1, 0], batch=[1, 1, 0, 1]))
    assert (table.arm.tolist(), table.outcome.tolist(), table.batch.codes.tolist()) == ([1, 0], [2, 5], [0, 1])


def test_pearsons_test_agrees_with_scipy():
    table = np.array([[30, 10, 20], [25, 25, 10]])
    batch, arm = np.divmod(np.repeat(np.arange(6), table.flat), 3)
    expected = chi2_contingency(table).pvalue
    assert GroupCounts.of(batch, arm, 3).p_of_same_shares == approx(expected)
    assert p_of_steady_shares(batch, arm, 3) == approx(2 * expected)


def test_the_test_for_a_ramp_holds_its_level_and_sees_a_slow_one():
    rng, day = np.random.default_rng(0), np.repeat(np.arange(60), 50)

    def found(share, level, within=None):
        arms = (1 * (rng.random(len(day)) < share) for _ in range(300))
        return np.mean([p_of_steady_shares(day, arm, 2, within) < level for arm in arms])

    assert 0.01 < found(0.3, 0.05) < 0.08
    assert found(np.where(day < 30, 0.2, 0.6), 0.05, within=day // 30) < 0.08
    assert found(0.43 + 0.14 * day / 60, RAMP_LEVEL) > 0.8
