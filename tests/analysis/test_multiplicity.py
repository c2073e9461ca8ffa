"""Adjusted figures against closed forms and SciPy, and the verdicts and winners that follow from them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import NeymanError, allocate, analyze
from neyman_cli.analysis.multiplicity import METHODS, Family

P_VALUES = np.array([0.04, 0.001, 0.03, 0.012, 0.6])


def adjusted(method, p_values, correlation=0.0, alpha=0.05):
    matrix = correlation + (1 - correlation) * np.eye(np.count_nonzero(~np.isnan(p_values)))
    return METHODS[method].adjust(Family(p_values, alpha, lambda: matrix))


def primary(frame, **options):
    return [row for row in analyze(frame, **options).estimates if row.primary]


@pytest.mark.parametrize(
    ("method", "expected", "level"),
    [
        ("none", P_VALUES, 0.05),
        ("bonferroni", [0.2, 0.005, 0.15, 0.06, 1], 0.01),
        ("holm", [0.09, 0.005, 0.09, 0.048, 0.6], 0.01),
        ("fdr", stats.false_discovery_control(P_VALUES), 0.02),
    ],
)
def test_the_rules_by_hand(method, expected, level):
    found = adjusted(method, P_VALUES, alpha=0.0499)
    assert (found.p_values, found.alpha) == (approx(expected), approx(level, rel=0.003))


@pytest.mark.parametrize("method", METHODS)
def test_a_comparison_without_a_test_changes_no_order(method):
    found = adjusted(method, np.insert(P_VALUES, 1, np.nan)).p_values
    assert np.isnan(found[1])
    assert (np.diff(np.delete(found, 1)[np.argsort(P_VALUES)]) >= 0).all()


def test_max_t_is_sidak_for_unrelated_outcomes_and_free_for_copies():
    p_values = np.append(P_VALUES, 1e-30)
    assert adjusted("max-t", p_values).p_values == approx(-np.expm1(6 * np.log1p(-p_values)), rel=0.02, abs=0)
    assert adjusted("max-t", p_values, 1.0).p_values == approx(p_values, rel=1e-6, abs=0)


@pytest.mark.parametrize(("treatments", "alpha", "critical"), [(2, 0.05, 2.21), (5, 0.05, 2.51), (9, 0.01, 3.22)])
def test_max_t_gives_dunnetts_critical_values(treatments, alpha, critical):
    """Dunnett's (1964) two-sided table, at infinite degrees of freedom."""
    level = adjusted("max-t", np.full(treatments, 0.5), 0.5, alpha).alpha
    assert stats.norm.isf(level / 2) == approx(critical, abs=0.01)


@pytest.fixture
def four_arms():
    arm = np.arange(2000) % 4
    return pd.DataFrame({"arm": arm, "outcome": np.random.default_rng(0).normal(np.array([0, 0.1, 0.4, -0.4])[arm])})


def test_several_arms_agree_with_dunnetts_test(four_arms):
    control, *others = (values for _, values in four_arms.groupby("arm").outcome)
    reference, rows = stats.dunnett(*others, control=control, random_state=0), primary(four_arms)
    low, high = reference.confidence_interval()
    assert [row.adjusted_high - row.adjusted_low for row in rows] == approx(high - low, rel=0.04)
    assert rows[0].p_adjusted == approx(reference.pvalue[0], rel=0.1)
    assert rows == primary(four_arms)


@pytest.mark.parametrize(
    ("outcome", "verdicts", "winner"),
    [("outcome", ["unclear", "better", "worse"], "2"), ("outcome:better=lower", ["unclear", "worse", "better"], "3")],
)
def test_verdicts_and_the_winner_follow_the_direction(four_arms, outcome, verdicts, winner):
    result = analyze(four_arms, outcome=outcome)
    (found,) = result.winners
    assert [row.verdict for row in result.estimates[:3]] == verdicts
    assert (found.arm, found.beats_control) == (winner, True)
    assert 0.8 < found.corrected_estimate / found.estimate < 1


def test_the_winner_allows_for_being_picked_without_any_adjustment(four_arms):
    (winner,) = analyze(four_arms, adjust="none").winners
    assert winner.ci_low == approx(primary(four_arms, alpha=0.05 / 3)[1].ci_low)


def test_a_lucky_small_arm_does_not_lead():
    log = pd.DataFrame({"arm": ["control", "lucky", "sound"], "n": [5000, 30, 5000], "successes": [500, 5, 650]})
    believed = allocate(log, batches_left=1, batch_size=100).to_frame().set_index("arm")["mean"]
    (winner,) = analyze(log).winners
    assert (winner.arm, winner.corrected_estimate) == ("sound", approx(believed["sound"] - believed["control"]))


@pytest.mark.parametrize("batches", [1, 4])
def test_a_log_is_ranked_as_allocate_ranks_it(four_arms, batches):
    log = four_arms.assign(batch=four_arms.index * batches // 2000)
    believed = allocate(log, batches_left=1, batch_size=100).to_frame()["mean"]
    assert analyze(log).winners[0].corrected_estimate == approx(believed[2] - believed[0], rel=1e-3)


def test_the_corrected_estimate_takes_out_most_of_the_luck():
    rng, arm = np.random.default_rng(0), np.arange(800) % 8
    frames = (pd.DataFrame({"arm": arm, "outcome": rng.normal(size=800), "x": rng.normal(size=800)}) for _ in range(25))
    winners = [analyze(frame, covariates="x").winners[0] for frame in frames]
    assert np.mean([each.corrected_estimate for each in winners]) < 0.5 * np.mean([each.estimate for each in winners])


def test_repeated_looks_take_bonferroni(four_arms):
    assert analyze(four_arms, sequential=True).method.adjustment == "bonferroni"
    with pytest.raises(NeymanError, match="one look"):
        analyze(four_arms, sequential=True, adjust="max-t")
