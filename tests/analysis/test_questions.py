"""What an analysis plan can ask for: outcomes with keys, indices, subgroups, pairs of arms and factorial terms."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import NeymanError, analyze
from neyman_cli.core.outcomes import Outcome, parse_outcome


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    arm, before = np.arange(600) % 2, rng.normal(size=600)
    columns = {"y": before + rng.normal(5 + arm), "cost": rng.lognormal(size=600), "trips": 1 + rng.poisson(2, 600)}
    took = arm * (rng.random(600) < 0.6)
    return pd.DataFrame({"arm": arm, "before": before, "site": rng.choice(list("abc"), 600), "took": took, **columns})


def primary(frame, **options):
    return [row for row in analyze(frame, **options).estimates if row.primary]


def gap(frame, values):
    return np.diff(values.groupby(frame.arm).mean())[0]


@pytest.mark.parametrize(
    ("text", "outcome", "label"),
    [
        ("Q1: income", Outcome("Q1: income"), "Q1: income"),
        ("a:b:per=c, d,cap=99%", Outcome("a:b", per="c, d", cap=0.99), "a:b/c, d"),
        ("wait:quantile=0.95, better=Lower", Outcome("wait", quantile=0.95, better="lower"), "wait p95"),
        ("y:baseline=x,name=Net profit", Outcome("y", baseline="x", name="Net profit"), "Net profit"),
    ],
)
def test_outcomes_are_read_and_written_back(text, outcome, label):
    assert (parse_outcome(text), parse_outcome(outcome.text), outcome.label) == (outcome, outcome, label)


def test_each_outcome_has_its_own_baseline(frame):
    result = analyze(frame, outcome=["y:baseline=before,name=adjusted", "y", "y:cap=0.9"])
    rows = [row for row in result.estimates if row.primary]
    assert [(each.outcome, each.adjusted_for) for each in result.outcomes] == [
        ("adjusted", ["before"]),
        ("y", []),
        ("y:cap=0.9", []),
    ]
    assert rows[0].std_error == approx(primary(frame, outcome="y", covariates="before")[0].std_error)
    assert rows[1].estimate == approx(gap(frame, frame.y))
    assert rows[2].estimate == approx(gap(frame, frame.y.clip(upper=frame.y.quantile(0.9))))


def test_an_index_is_the_mean_of_standard_scores(frame):
    frame.loc[:20, "cost"] = frame.loc[:5, "y"] = np.nan
    control = frame.loc[frame.arm == 0, ["y", "cost"]]
    scores = (frame[["y", "cost"]] - control.mean()) / control.std() * [1, -1]
    (alone,) = primary(frame, index="both=y+cost:better=lower")
    _, beside = primary(frame, outcome="cost:better=lower,name=harm", index="both=y+harm")
    assert (alone.outcome, alone.n, alone.estimate) == ("both", 594, approx(gap(frame, scores.mean(axis=1))))
    assert beside.estimate == approx(alone.estimate)


def test_outcomes_and_covariates_are_described(frame):
    frame.loc[:2, "before"] = np.nan
    result = analyze(frame, outcome="took,took:per=trips,y:per=trips", covariates="before,trips:as=category")
    assert [(each.estimand, each.rate) for each in result.outcomes] == [
        ("mean", True),
        ("ratio", True),
        ("ratio", False),
    ]
    assert [(each.read_as, each.values, each.missing) for each in result.covariates] == [
        ("number", None, 3),
        ("category", frame.trips.nunique(), 0),
    ]


def test_a_complier_effect_is_no_further_comparison(frame):
    result = analyze(frame, outcome="y", received="took")
    offer, complier = (row for row in result.estimates if row.primary)
    assert (complier.take_up, complier.estimate) == approx((gap(frame, frame.took), offer.estimate / complier.take_up))
    assert (result.method.contrasts, complier.adjusted_low, complier.verdict) == (1, complier.ci_low, "better")


def test_no_take_up_is_named(frame):
    offer, complier = primary(frame.assign(took=0), outcome="y", received="took")
    assert (offer.verdict, complier.estimate, "no compliers" in complier.no_interval) == ("better", None, True)


def test_the_arms_of_a_ratio_show_their_ratios(frame):
    totals = frame.groupby("arm")[["y", "trips"]].sum()
    assert [arm.mean for arm in analyze(frame, outcome="y:per=trips").arms] == approx(list(totals.y / totals.trips))


def test_a_zero_denominator_is_named(frame):
    (row,) = primary(frame, outcome="y:per=took")
    assert (row.ci_low, "denominator" in row.no_interval) == (None, True)


def test_subgroups_are_analysed_alone_and_compared(frame):
    frame["y"] += 0.3 * frame.arm * (frame.site == "b")
    rows = analyze(frame, outcome="y", by="site").subgroups
    alone = [primary(part, outcome="y")[0] for _, part in frame.groupby("site")]
    assert [(row.n, row.estimate, row.ci_low) for row in rows] == [approx((r.n, r.estimate, r.ci_low)) for r in alone]
    effects, precision = np.array([(row.estimate, row.std_error**-2) for row in rows]).T
    cochran = precision @ (effects - np.average(effects, weights=precision)) ** 2
    assert rows[0].p_difference == approx(stats.chi2.sf(cochran, 2), rel=0.05)
    assert analyze(frame, outcome="y", by="site", sequential=True).subgroups[0].p_difference > rows[0].p_difference


def test_subgroups_that_share_clusters_are_compared_within_them():
    rng, village, woman = np.random.default_rng(0), np.arange(400) // 10, np.arange(400) % 2
    outcome = 3 * rng.normal(size=40)[village] + 0.5 * woman * (village % 2) + rng.normal(size=400)
    frame = pd.DataFrame({"village": village, "arm": village % 2, "woman": woman, "outcome": outcome})
    gaps = np.diff(frame.pivot_table("outcome", "village", "woman"))[:, 0]
    row = analyze(frame, cluster="village", by="woman").subgroups[0]
    assert stats.norm.isf(row.p_difference / 2) == approx(
        stats.norm.isf(stats.ttest_ind(gaps[::2], gaps[1::2]).pvalue / 2), rel=0.06
    )


def test_blank_and_one_armed_subgroups_are_kept_apart(frame):
    frame.loc[1, "site"], frame.loc[100:149, "site"] = "lone", None
    rows = {row.level: row for row in analyze(frame, outcome="y", by="site").subgroups}
    assert (rows["(blank)"].n, rows["lone"].estimate, rows["a"].p_difference > 0) == (50, None, True)
    assert rows["lone"].no_interval


def test_any_pair_of_arms_can_be_compared(frame):
    *_, pair = primary(frame, arm="site", outcome="y", compare="c,b")
    (alone,) = primary(frame[frame.site != "a"], arm="site", outcome="y", control="c")
    assert (pair.arm, pair.control, pair.comparison) == ("b", "c", "pair")
    assert (pair.estimate, pair.ci_low) == approx((alone.estimate, alone.ci_low))


def test_a_factorial_design_has_main_effects_and_an_interaction():
    cash, advice = np.repeat([0, 1, 0, 1], 40), np.repeat([0, 0, 1, 1], 40)
    frame = pd.DataFrame(
        {"cash": cash, "advice": advice, "y": 4 * cash + 8 * advice + 2 * cash * advice + [-1, 1] * 80}
    )
    result = analyze(frame, arm=["cash", "advice"], require="estimate>3")
    terms = {row.arm: (row.estimate, row.std_error) for row in result.estimates if row.comparison != "control"}
    error = 39**-0.5  # of one arm's mean
    assert terms == {
        "cash (main effect)": approx((5, error)),
        "advice (main effect)": approx((9, error)),
        "cash x advice": approx((2, 2 * error)),
    }
    assert not result.failures
    assert "no main effects" in analyze(frame[:120], arm=["cash", "advice"]).notes[-1]


def test_randomization_tests_reach_every_estimand(frame):
    rows = primary(frame, outcome="cost,cost:per=trips,cost:quantile=0.5", received="took", permutations=2000)
    assert [row.p_permutation for row in rows] == approx([row.p_value for row in rows], abs=0.12)
    assert rows[0].p_permutation == rows[1].p_permutation


def test_a_third_arm_does_not_move_a_randomization_test(frame):
    frame["trips"] += 5 * frame.arm
    frame["spent"] = frame.trips * frame.cost
    options = {"outcome": "y:quantile=0.9,name=top", "permutations": 500}
    for asked in (options, options | {"outcome": "spent:per=trips"}):
        both = pd.concat([frame, frame.assign(arm=2, y=frame.y + 20, spent=frame.spent * 9)]).sample(
            frac=1, random_state=0
        )
        (alone,), beside = primary(both[both.arm < 2], **asked), primary(both, **asked)[0]
        assert beside.p_permutation == alone.p_permutation


def test_like_notes_on_several_outcomes_are_given_once(frame):
    frame.loc[0, "y"] = frame.loc[2, "cost"] = np.nan
    (note,) = analyze(frame.assign(pair=frame.index // 2), outcome="y,cost", block="pair").notes
    assert ("on y," in note, note.endswith("Likewise for cost.")) == (True, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"outcome": "y:top=1"}, "has no key 'top'"),
        ({"outcome": "y:quantile=95"}, "below 1"),
        ({"outcome": "y:per=trips,quantile=0.5"}, "both a ratio and a quantile"),
        ({"outcome": "y:baseline_per=trips"}, "needs per and baseline"),
        ({"outcome": "y:baseline=y"}, "one column twice"),
        ({"outcome": "y:name=a,cost:name=a"}, "Two outcomes are called"),
        ({"outcome": "took:cap=0.9"}, "only 0 and 1"),
        ({"outcome": "spent:cap=0.5"}, "the same for every unit"),
        ({"outcome": "y:better=lower", "minimize": True}, "its own direction"),
        ({"outcome": "y:quantile=0.5", "received": "took"}, "only a mean"),
        ({"index": "i=y"}, "two or more outcomes"),
        ({"index": "i=y+took"}, "does not vary"),
        ({"index": "i=y+cost:per=trips"}, "one number for each unit"),
        ({"weights": "before"}, "negative"),
        ({"where": "before>99"}, "none of its 600 rows"),
        ({"by": "before"}, "limit is 200"),
        ({"compare": "0,1"}, "compared with the control already"),
        ({"compare": "1,7"}, "no such arm"),
        ({"adjust": "holm"}, "only one comparison"),
        ({"seed": 1}, "only --permutations"),
        ({"covariates": "before", "estimator": "dim"}, "would have no effect"),
        ({"permutations": 99, "sequential": True}, "holds for one look"),
    ],
)
def test_what_cannot_be_answered_is_refused_with_its_cause(frame, options, cause):
    with pytest.raises(NeymanError, match=cause):
        analyze(frame.assign(spent=frame.took * frame.cost), **options)
