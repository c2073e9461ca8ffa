"""Several outcomes, and outcomes that come late."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import neyman_cli as api

from command_line import error_of, json_of, neyman


def record(folder, ids, outcome):
    return api.record(folder, from_=pd.DataFrame({"unit": list(ids), "outcome": outcome}))


def arms_of(folder, ids):
    return api.assign(folder, from_=pd.DataFrame({"unit": list(ids)})).to_frame()["arm"].to_numpy()


def test_conversions_that_only_come_sooner_are_no_effect(tmp_path, start):
    start(tmp_path / "trial", split=[1, 1])
    rng, day = np.random.default_rng(0), np.linspace(0, 10, 8000)
    urgent, converts = arms_of(tmp_path / "trial", range(8000)) == "treatment", rng.random(8000) < 0.3
    known = day + np.where(converts, rng.random(8000) * np.where(urgent, 1, 7), 7) <= 10
    assert converts[known & urgent].mean() - converts[known & ~urgent].mean() > 0.07
    record(tmp_path / "trial", np.flatnonzero(known), converts[known])
    status = api.status(tmp_path / "trial")
    (row,) = status["estimates"]
    assert row["ci_low"] < 0 < row["ci_high"] < row["ci_low"] + 0.25
    assert row["n"] == np.argmin(known) == status["recorded"] - status["outcomes"][0]["too_recent"]
    assert f"unit '{np.argmin(known)}' is still pending" in status.notes[0]
    api.export(tmp_path / "trial", tmp_path / "log.csv")
    assert api.analyze(tmp_path / "log.csv").rows[0]["estimate"] == approx(row["estimate"])


def test_a_design_learns_nothing_past_a_pending_unit(trial):
    treated = arms_of(trial, range(200)) == "treatment"
    record(trial, range(1, 200), (np.sin(np.arange(200)) * np.where(treated, 4, 1))[1:])
    assert api.status(trial)["next_probabilities"]["treatment"] == 0.5
    assert "unit '0' is still pending" in error_of("analyze", trial)
    api.record(trial, 0, "NA")
    assert api.status(trial)["next_probabilities"]["treatment"] == approx(0.8, abs=0.03)


def test_a_batch_does_not_open_on_a_few_of_its_outcomes(tmp_path, start):
    start(tmp_path, units=None, batch_sizes=[50, 50])
    arms_of(tmp_path, range(50))
    record(tmp_path, np.delete(np.arange(50), 5), np.arange(49))
    assert "only 5 of its 49 outcomes count" in error_of("assign", tmp_path, "next")
    api.record(tmp_path, rest_missing=True)
    assert api.assign(tmp_path, "next").rows[0]["batch"] == 2


@pytest.mark.parametrize(("default", "n"), [([0], 40), ([], 10)])
def test_a_unit_counts_when_its_window_closes(tmp_path, start, clock, default, n):
    start(tmp_path, units=60, window="7d", default_outcome=default)
    arms_of(tmp_path, range(40))
    clock.wait(3)
    arms_of(tmp_path, range(40, 60))
    record(tmp_path, range(0, 60, 4), 1)
    assert "window is still open" in error_of("analyze", tmp_path)
    assert "window closes" in error_of("record", tmp_path, "--rest-missing")
    clock.wait(4)
    status, arms = api.status(tmp_path), api.analyze(tmp_path)["arms"]
    assert (sum(row["n"] for row in arms), sum(row["n"] * row["mean"] for row in arms)) == approx((n, 10))
    assert (status["pending"], status["missing"], status["complete"]) == (15, 40 - n, False)
    assert api.export(tmp_path).to_frame()["outcome"].count() == n + 5
    clock.wait(3)
    assert "plan is complete" in neyman("status", tmp_path).stdout
    assert api.record(tmp_path, 1, 1).rows[0]["new"] == 1


@pytest.mark.parametrize("plan", [{}, {"units": None, "batch_sizes": [20] * 6}])
def test_a_rule_with_a_window_replays_whenever_it_is_audited(tmp_path, start, clock, plan):
    start(tmp_path, window="2d", default_outcome=0, **plan)
    rng = np.random.default_rng(0)
    for day in range(6):
        api.assign(tmp_path, *range(20 * day, 20 * day + 20), without_outcomes=bool(plan))
        ids = rng.choice(20 * day + 20, 8, replace=False)
        api.record(tmp_path, from_=pd.DataFrame({"unit": ids, "outcome": rng.exponential(size=8)}), correct=True)
        clock.wait(-0.5 if day == 3 else 1.1)
    shares = api.export(tmp_path).to_frame()["p_control"]
    assert set(shares[:40]) == {0.5} != set(shares[40:60])
    clock.wait(100)
    assert not api.audit(tmp_path).failures


def test_several_outcomes_come_apart_and_none_is_dropped_in_silence(tmp_path, start):
    start(tmp_path, units=40, outcome=["orders:per=sessions", "latency:better=lower"])
    arms_of(tmp_path, range(40))
    seen = pd.DataFrame({"unit": range(40), "Orders": np.arange(40) % 3, "visits": 1 + np.arange(40) % 5, "notes": "-"})
    assert "not recorded: visits, notes" in api.record(tmp_path, from_=seen).notes[0]
    assert api.record(tmp_path, from_=seen, outcome="sessions=visits").rows[0]["new"] == 40
    json_of("record", tmp_path, 0, 0.12, "--outcome", "latency")
    assert "Unknown outcome 'speed'" in error_of("record", tmp_path, 1, 0.1, "--outcome", "speed")
    assert "--correct" in error_of("record", tmp_path, 0, 0.5, "--outcome", "latency")
    status = api.status(tmp_path)
    assert [(row["outcome"], row["pending"]) for row in status["outcomes"]] == [
        ("orders", 0),
        ("sessions", 0),
        ("latency", 39),
    ]
    sums = api.export(tmp_path).to_frame().groupby("arm")[["orders", "sessions"]].sum()
    assert status["estimates"][0]["estimate"] == approx((sums["orders"] / sums["sessions"]).diff().iloc[1])
    assert api.record(tmp_path, rest_missing=True, outcome="latency").rows[0]["missing"] == 39
    assert {row["outcome"] for row in api.analyze(tmp_path, outcome="orders").rows} == {"orders"}
    assert not api.audit(tmp_path).failures


def test_an_outcome_that_the_policy_cannot_use_is_refused(tmp_path, start, form):
    start(tmp_path, form, units=None, batch_sizes=[2, 2], policy="oracle-thompson")
    api.assign(tmp_path, 1, 2)
    assert "0 and 1, not 11" in error_of("record", tmp_path, 1, 11)
    api.record(tmp_path, 1, "yes")
    assert api.assign(tmp_path, 3).rows[0]["batch"] == 2


@pytest.mark.parametrize("absent", [[25, 40, 300], [400], range(1, 600, 3)])
def test_a_survey_with_absent_people_is_not_analysed_from_its_first_rows(tmp_path, start, absent):
    folder = start(tmp_path / "field", split=[1, 1], units=600)
    arms_of(folder, range(600))
    found = np.setdiff1d(range(600), absent)
    (note,) = record(folder, found, found % 7).notes
    assert f"Only {absent[0]} of the {len(found)} recorded" in note
    assert "--rest-missing" in note
    with pytest.raises(api.NeymanError) as refusal:
        api.analyze(folder)
    assert str(refusal.value) == note
    api.record(folder, rest_missing=True)
    assert api.analyze(folder).rows[0]["n"] == len(found)
    assert not record(folder, absent, 1).notes
    assert api.analyze(folder).rows[0]["n"] == 600


def test_a_stalled_outcome_stops_only_its_own_analysis(tmp_path, start):
    folder = start(tmp_path / "field", split=[1, 1], units=200, outcome=["profit", "debt"])
    arms_of(folder, range(200))
    survey = pd.DataFrame({"unit": range(200), "profit": np.arange(200) % 7, "debt": np.arange(200.0) % 5})
    survey.loc[9, "debt"] = np.nan
    api.record(folder, from_=survey)
    assert "--rest-missing --outcome debt" in " ".join(error_of("analyze", folder).split())
    assert api.analyze(folder, outcome="profit").rows[0]["n"] == 200


def test_a_few_recent_pending_outcomes_do_not_stop_an_analysis(tmp_path, start):
    folder = start(tmp_path / "trial", split=[1, 1])
    arms_of(folder, range(600))
    found = np.r_[:500, 501:600:2]
    assert not record(folder, found, found % 7).notes
    assert api.analyze(folder).rows[0]["n"] == 500
