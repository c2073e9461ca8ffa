import numpy as np
import pandas as pd
import pytest
from confirmed_wins import confirmed, false_winners
from pytest import approx
from scipy import stats

from neyman_cli import NeymanError, allocate

from command_line import SAMPLES, neyman


def rates(successes, n=5000, arms=("control", "a", "b", "c")):
    return pd.DataFrame({"arm": arms[: len(successes)], "n": n, "successes": successes})


def shares(*data, **options):
    return allocate(*data, **{"batches_left": 2, "batch_size": 4000} | options).to_frame().set_index("arm").share


def test_the_control_gets_what_the_win_needs():
    needed, shown = shares(rates([500, 560, 565, 480])), shares(rates([200, 560, 565, 480]))
    assert 0.2 < needed["control"] < 0.5
    assert shown["control"] < 0.1
    assert needed.min() == shown.min() == approx(0.1 / 4)


def test_a_control_is_known_by_its_label_or_the_option():
    unmarked = rates([500, 560, 565, 480], arms=("blue", "a", "b", "c"))
    assert shares(unmarked)["blue"] == approx(0.1 / 4)
    assert shares(unmarked, control="blue")["blue"] == approx(shares(rates([500, 560, 565, 480]))["control"], abs=1e-3)
    assert allocate(unmarked).options["control"] is None
    with pytest.raises(NeymanError, match="Name it with --control"):
        shares(unmarked, control_share=0.3)


@pytest.mark.parametrize("policy", ["rho-plus", "thompson", "uniform"])
@pytest.mark.parametrize("share", [0.3, 0.95])
def test_a_given_control_share_holds_under_any_policy(policy, share):
    found = shares(rates([300, 560, 565, 480]), policy=policy, control_share=share)
    assert (found["control"], found.sum()) == (approx(share), approx(1))


def test_the_first_batch_is_equal_unless_a_share_is_given():
    assert list(shares(arms="a,control,b")) == approx([1 / 3] * 3)
    assert list(shares(arms="a,control,b", control_share=0.5)) == approx([0.25, 0.5, 0.25])


@pytest.mark.parametrize(
    ("options", "released"),
    [
        ({"policy": "rho"}, [0.0, 0.48890015, 0.0, 0.51109985, 0.0]),
        ({"policy": "top-two"}, [0.00125569, 0.48596443, 0.007302, 0.3622088, 0.14326908]),
        ({"policy": "halving"}, [0.0, 0.33333333, 0.0, 0.33333333, 0.33333333]),
        ({"policy": "rho", "objective": "top-k", "floor": 0.02}, [0.02, 0.02, 0.02, 0.43366138, 0.50633862]),
        ({"floor": 0.02, "control_share": 0}, [0.02, 0.46163395, 0.02, 0.47836605, 0.02]),
        ({"floor": 0, "control_share": 0}, [0.0, 0.49043123, 0.0, 0.50956877, 0.0]),
    ],
)
def test_the_splits_of_release_0_1(options, released):
    """Stored experiments are audited against these."""
    assert list(shares(SAMPLES / "batches.csv", batch_size=400, **options)) == approx(released, abs=1e-7)


def test_many_arms_are_confirmed_twice_as_often_and_more_than_with_a_fixed_share():
    equal, fixed, planned = confirmed(10, "One ahead by 2.2", "Rates, drift", 1000)
    assert 2 * equal < planned
    assert fixed + 0.04 < planned


def test_a_win_that_is_already_shown_costs_the_pick_nothing():
    equal, _, planned = confirmed(3, "Two close, at 6", "Rates", 2000)
    assert planned > equal


@pytest.mark.parametrize(("arms", "control", "kind"), [(3, 0, "Revenue, drift"), (3, None, "Rates"), (8, 0, "Rates")])
def test_stopping_when_advised_makes_few_false_winners(arms, control, kind):
    at_the_end, when_advised, _ = false_winners(arms, kind, 1500, control)
    assert 0.008 < at_the_end <= when_advised < 0.045


def test_the_advice_has_its_closed_form_for_two_arms():
    def gain(sd):
        return sd * stats.norm.pdf(0.5 / sd) - 0.5 * stats.norm.sf(0.5 / sd)

    beliefs = pd.DataFrame({"arm": ["a", "b"], "mean": [3.5, 3], "sd": 2, "noise_sd": 10})
    advice = allocate(beliefs=beliefs, batches_left=2, batch_size=25)["advice"]
    assert (advice["expected_loss"], advice["value_of_rest"]) == approx((gain(8**0.5), gain(2)), rel=1e-4)
    assert (advice["stop"], advice["leader"]) == (False, "a")


@pytest.mark.parametrize(
    ("successes", "size", "reason"),
    [
        ([400, 420, 800], 9000, "settled"),
        ([800, 420, 400], 9000, "settled"),
        ([400, 470, 472], 9000, "open"),
        ([400, 300, 470], 100, "unconfirmed"),
        ([0, 0, 0], 9000, "no data"),
    ],
)
def test_when_to_stop(successes, size, reason):
    advice = allocate(rates(successes), batch_size=size)["advice"]
    assert (advice["reason"], advice["stop"]) == (reason, reason == "settled")


def test_arms_that_never_met_are_no_ground_to_stop():
    summary = rates([100, 101, 200, 900], arms=tuple("abcd")).assign(batch=[1, 1, 2, 2])
    result = allocate(summary)
    assert (result["advice"]["stop"], result["advice"]["reason"]) == (False, "unlinked")
    assert any("No shared batch links c, d" in note for note in result.notes)
    bridge = rates([100, 200], arms=("b", "c")).assign(batch=3)
    assert allocate(pd.concat([summary, bridge]))["advice"]["stop"]


def test_the_advice_is_in_the_outcomes_units_whichever_way_is_better():
    summary = pd.DataFrame({"arm": ["control", "a", "b"], "n": 100, "mean": [0, 0.2, 0.25], "sd": 1})
    turned = summary.assign(mean=7 - 1000 * summary["mean"], sd=1000)
    plain, other = allocate(summary)["advice"], allocate(turned, minimize=True)["advice"]
    assert other["leader"] == plain["leader"] == "b"
    assert other["expected_loss"] == approx(1000 * plain["expected_loss"])
    assert other["value_of_rest"] == approx(1000 * plain["value_of_rest"], rel=1e-3)


def test_the_advice_ends_the_report():
    assert "Go on. Picking 'call' now" in neyman("allocate", SAMPLES / "batches.csv").stdout


def ramp(rng, days=6, daily=1500):
    """The baseline rises while 'b' takes over the traffic. 'a' is the best arm."""
    day = np.repeat(np.arange(days), daily)
    arm = np.where(rng.random(len(day)) < 0.1 + 0.15 * day, 2, rng.integers(0, 2, len(day)))
    outcome = rng.normal(day + 0.3 * (arm == 1))
    return pd.DataFrame({"day": day, "arm": np.array(["control", "a", "b"])[arm], "outcome": outcome})


def test_a_ramp_up_is_read_in_any_row_order():
    log = ramp(np.random.default_rng(0))
    log["date"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(log.pop("day"), "D")
    first, second = (allocate(rows).to_frame() for rows in (log, log.sample(frac=1, random_state=0)))
    assert list(first["mean"]) == approx(list(second["mean"]))
    assert list(first["mean"] - first["mean"][0]) == approx([0, 0.3, 0], abs=0.08)


def test_blocks_with_their_own_shares_are_compared_within():
    log = ramp(np.random.default_rng(1)).rename(columns={"day": "region"})
    found = allocate(log, block="region").to_frame()
    assert list(found["mean"] - found["mean"][0]) == approx([0, 0.3, 0], abs=0.08)


def test_a_repeated_user_counts_once():
    rng = np.random.default_rng(0)
    users = pd.DataFrame({"user_id": range(300), "arm": rng.choice(list("abc"), 300), "outcome": rng.normal(size=300)})
    once, often = (allocate(rows).to_frame() for rows in (users, pd.concat([users] * 5)))
    assert list(often.sd) == approx(list(once.sd))


def test_column_options_need_a_log():
    with pytest.raises(NeymanError, match="--batch would have no effect"):
        allocate(arms=3, batch="day")
