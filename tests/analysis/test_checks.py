"""The checks, the gate that scripts rely on, and the plan that settles which intervals are given."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from neyman_cli import NeymanError, analyze, assign, export, init, record

from command_line import SAMPLES, neyman

TRIAL, SHOP = SAMPLES / "trial.csv", SAMPLES / "shop.csv"


def check_of(frame, name, **options):
    return next(check for check in analyze(frame, **options).checks if check.name == name)


def noise(arm, **columns):
    return pd.DataFrame({"arm": arm, "outcome": np.random.default_rng(0).normal(size=len(arm)), **columns})


EVEN = noise([0, 1] * 500, unit=range(1000), x=np.random.default_rng(1).normal(size=1000))


@pytest.mark.parametrize(
    ("name", "changes", "options", "statuses"),
    [
        ("sample_ratio", {"p": 0.6}, {}, "skipped fail"),
        ("attrition", {"outcome": EVEN.outcome.mask((EVEN.arm == 1) & (EVEN.unit < 100))}, {}, "ok fail"),
        ("attrition", {"outcome": EVEN.outcome.mask(EVEN.unit < 300)}, {}, "ok warn"),
        ("fixed_split", {"arm": EVEN.arm.mask((EVEN.unit > 500) & (EVEN.unit % 4 == 0), 1)}, {}, "ok fail"),
        ("repeated_units", {"unit": EVEN.unit % 500}, {}, "ok ok"),
        ("repeated_units", {"unit": EVEN.unit % 500}, {"cluster": "none"}, "ok fail"),
        ("outlier", {"outcome": EVEN.outcome.mask(EVEN.unit == 7, 999)}, {}, "ok warn"),
        ("weights", {"p": np.where(EVEN.unit == 0, 0.01, 0.5)}, {}, "skipped warn"),
        ("filter", {"x": EVEN.x + 0.4 * EVEN.arm}, {"where": "x>0"}, "ok warn"),
        ("covariate_balance", {"x": EVEN.arm}, {"covariates": "x"}, "ok fail"),
        ("covariate_balance", {"x": 10 - EVEN.arm * EVEN.x.abs()}, {"covariates": "x"}, "ok fail"),
        ("covariate_balance", {"x": EVEN.x + 0.4 * EVEN.arm}, {"covariates": "x"}, "ok fail"),
        ("covariate_balance", {"x": EVEN.x.mask((EVEN.arm == 1) & (EVEN.unit < 200))}, {"covariates": "x"}, "ok fail"),
    ],
)
def test_each_check_notices_its_fault(name, changes, options, statuses):
    assert [check_of(frame, name, **options).status for frame in (EVEN, EVEN.assign(**changes))] == statuses.split()


def test_a_subgroup_that_the_treatment_moved_fails():
    assert check_of(EVEN.assign(keen=EVEN.x + EVEN.arm > 0.5), "covariate_balance", by="keen").status == "fail"


@pytest.mark.parametrize("size", [1, 7.5])
def test_too_few_events_are_named(size):
    check = check_of(EVEN.assign(outcome=size * (EVEN.unit < 6)), "events")
    assert (check.status, "too few events" in check.detail, "has 3 " in check.detail) == ("warn", True, True)


def test_units_in_two_arms_are_counted():
    users = np.arange(1000) % 500
    check = check_of(EVEN.assign(unit=users, arm=EVEN.arm.mask(EVEN.unit < 3, 1 - EVEN.arm)), "repeated_units")
    assert (check.status, "3 of the 500 units" in check.detail) == ("warn", True)


@pytest.mark.parametrize("rows", [30, 300, 1000])
def test_the_cap_that_is_offered_ends_the_warning(rows):
    frame = EVEN.assign(outcome=EVEN.outcome.mask(EVEN.unit == 7, 999))[:rows]
    offer = check_of(frame, "outlier").detail.split("--outcome '")[1].split("'")[0]
    assert check_of(frame, "outlier", outcome=offer).status == "ok"


def test_no_cap_is_offered_for_a_low_outlier():
    assert "cap" not in check_of(EVEN.assign(outcome=EVEN.outcome.mask(EVEN.unit == 7, -999)), "outlier").detail


@pytest.mark.parametrize(
    ("split", "status", "words"),
    [
        ("3,1", "ok", "The plan is 'a' 75%, 'b' 25%."),
        ("b=1,a=3", "ok", "The plan is 'a' 75%, 'b' 25%."),
        ("3,0,1", "ok", "fit the plan"),
        ("a=3,b=1,c=0", "ok", "fit the plan"),
        ("1,3", "fail", "'a' has 300 units where 100 were due"),
        ("a=3,b=0,c=1", "fail", "3 arms were planned"),
        ("7,3", "ok", f"p = {2 * stats.binom.sf(299, 400, 0.7):.2g}"),
    ],
)
def test_the_split_is_shown_as_it_was_read(split, status, words):
    check = check_of(noise(list("aaab") * 100), "sample_ratio", split=split)
    assert (check.status, words in check.detail) == (status, True), check.detail


def test_an_arm_that_was_planned_to_be_empty_fails():
    assert check_of(noise([0, 2] * 500 + [1]), "sample_ratio", split="1,0,1").status == "fail"


def test_the_sample_ratio_check_seldom_cries_wolf():
    rng = np.random.default_rng(0)
    logs = (noise(1 * (rng.random(200) < p), p=p) for p in rng.uniform(0.05, 0.5, (150, 200)))
    assert np.mean([check_of(log, "sample_ratio").status != "ok" for log in logs]) < 0.03


def test_lee_bounds_trim_the_arm_that_kept_more():
    frame = pd.DataFrame({"arm": [0] * 4 + [1] * 4, "outcome": [0, 2, None, None, 1, 2, 6, 10]})
    (bounds,) = analyze(frame).attrition
    assert (bounds.lee_low, bounds.lee_high) == approx((1.5 - 1, 8 - 1))


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--require", "ci_low > 0", "--require", "lift>5%"], 0),
        (["--require", "ci_low>0", "--require", "p_value>=0.5"], 1),
        (["--split", "20,80"], 0),
        (["--split", "20,80", "--strict"], 1),
        (["--split", "20,80", "--require", "ci_low>0"], 1),
        (["--require", "p_permutation<0.05"], 1),
        (["--require", "profit.ci_low>0"], 2),
        (["--require", "ci_low>0 or 1"], 2),
    ],
)
def test_exit_codes(options, code):
    assert neyman("analyze", TRIAL, *options).exit_code == code


def test_a_gate_can_demand_a_gain_and_a_margin():
    outcomes = ["orders:per=sessions", "latency:quantile=0.95,better=lower"]
    gate = ["orders.ci_low>0", "orders/sessions.lift>5%", "latency p95.lift_high<30%", "Latency.lift_high<2%"]
    (failure,) = analyze(SHOP, outcome=outcomes, require=gate).failures
    assert failure.startswith("Latency.lift_high<2% does not hold")
    with pytest.raises(NeymanError, match="Name the outcome"):
        analyze(SHOP, outcome=outcomes, require="ci_low>0")


@pytest.mark.parametrize(
    ("columns", "planned", "looks"),
    [
        ({}, 1000, "once"),
        ({}, 2000, "any time"),
        ({}, 900, "any time"),
        ({"unit": EVEN.unit % 100}, 100, "once"),
        ({"unit": EVEN.unit % 100}, 1000, "any time"),
        ({"cluster": EVEN.unit % 40}, 40, "once"),
        ({"cluster": EVEN.unit % 40}, 80, "any time"),
    ],
)
def test_only_the_planned_end_is_a_single_look(columns, planned, looks):
    result = analyze(EVEN.assign(**columns), planned_units=planned)
    assert (result.method.looks, result.options["planned_units"]) == (looks, planned)


@pytest.mark.parametrize(("planned", "recorded"), [(100, 100), (100, 80), (200, 100)])
def test_a_folder_and_its_export_agree(tmp_path, planned, recorded):
    folder, log = tmp_path / "trial", tmp_path / "log.csv"
    init(folder, arms=["control", "new"], units=planned, seed=0)
    assign(folder, from_=EVEN[["unit"]][:100])
    record(folder, from_=EVEN[["unit", "outcome"]][:recorded])
    export(folder, log)
    own, exported = analyze(folder), analyze(log, planned_units=planned)
    assert exported.estimates[0].ci_low == approx(own.estimates[0].ci_low)
    assert analyze(log).method.looks == own.method.looks == ("once" if recorded == planned else "any time")


def test_progress_is_counted_in_what_was_assigned():
    """At the planned end, the any-time interval is 1.55 times the ordinary one."""
    users = EVEN.assign(unit=EVEN.unit % 100)
    once, watched = (analyze(users, **plan).estimates[0] for plan in ({}, {"sequential": True, "planned_units": 100}))
    assert (watched.ci_high - watched.ci_low) / (once.ci_high - once.ci_low) == approx(1.55, abs=0.02)


def test_blank_take_up_is_counted_and_compared():
    frame = EVEN.assign(took=EVEN.arm * (EVEN.x > -0.5))
    assert "take_up" not in [check.name for check in analyze(frame, received="took").checks]
    alike = check_of(frame.assign(took=frame.took.mask(EVEN.unit < 50)), "take_up", received="took")
    assert alike.status == "ok"
    assert "leaves out 50" in alike.detail
    absent = frame.assign(took=frame.took.mask((EVEN.arm == 1) & (frame.took == 0)))
    assert check_of(absent, "take_up", received="took").status == "fail"
    with pytest.raises(NeymanError, match="blank for every unit of '0'"):
        analyze(frame.assign(took=frame.took.mask(EVEN.arm == 0)), received="took")
