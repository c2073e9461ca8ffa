"""Blocks, clusters, balance and waves, for rosters and for units that come one at a time."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import neyman_cli as api
from neyman_cli.live.drawing import Dealer
from neyman_cli.live.logs import analysis_input
from neyman_cli.live.secret import Secret

from command_line import error_of, json_of, neyman

THREE = ["control", "cash", "loan"]


def households(villages, seed=0):
    rng, village = np.random.default_rng(seed), np.repeat(villages, 1 + np.array(villages) % 4)
    frame = pd.DataFrame({"village": village, "region": np.where(village % 2, "north", "south")})
    frame["unit"] = [f"{name}-{row}" for row, name in enumerate(village)]
    return frame.assign(income=rng.normal(size=len(frame)).round(3), phone="0712")


def with_arms(folder, roster, **options):
    return roster.assign(arm=api.assign(folder, from_=roster, **options).to_frame()["arm"].to_numpy())


def primary(result):
    keys = ("estimate", "std_error", "ci_low", "ci_high", "n", "clusters")
    return {(row["outcome"], row["arm"]): [row[key] for key in keys] for row in result["estimates"] if row["primary"]}


def test_each_roster_gets_exact_counts_in_each_block(tmp_path, start):
    start(tmp_path, arms=THREE, split=[2, 1, 1], block="region")
    for wave in range(2):
        roster = pd.DataFrame(
            {"unit": range(60 * wave, 60 * wave + 60), "Region": ["a"] * 20 + ["b"] * 20 + ["B"] * 20}
        )
        counts = pd.crosstab(roster["Region"].str.lower(), with_arms(tmp_path, roster)["arm"])
        assert counts[THREE].to_numpy().tolist() == [[10, 5, 5], [20, 10, 10]]
    assert not api.audit(tmp_path).failures


def test_a_late_member_joins_its_cluster_with_its_probabilities(tmp_path, start):
    start(tmp_path, arms=THREE, units=None, batch_sizes=[30, 99], design="guarded", block="region", cluster="village")
    first = with_arms(tmp_path, households(range(12)))
    assert (first.groupby(["region", "arm"])["village"].nunique() == 2).all()
    api.record(tmp_path, from_=first.assign(outcome=first["income"]))
    late = with_arms(tmp_path, households([3, 20, 21, 22]).assign(unit=lambda frame: "late " + frame["unit"]))
    shutil.rmtree(tmp_path / ".index")
    (alone,) = api.assign(tmp_path, "alone", set={"village": 3.0, "region": "North"}).rows
    assert {alone["arm"], *late["arm"][:4]} == set(first["arm"][first["village"] == 3])
    assert (alone["batch"], alone["p_drawn"]) == (1, 1 / 3)
    assert "two blocks" in error_of("assign", tmp_path, "x", "--set", "village=3", "--set", "region=south")
    assert "its own id" in error_of("assign", tmp_path, "alone", "--set", "village=4")
    assert api.audit(tmp_path).rows[0]["assignments"] == 41


def test_single_units_keep_each_stratum_even_and_the_index_foretells_nothing(tmp_path, start):
    start(tmp_path, arms=["a", "b"], block="site")
    lead, largest = {"north": 0, "south": 0}, 0
    for unit, site in enumerate(np.random.default_rng(0).choice(list(lead), 150)):
        lead[site] += 1 if api.assign(tmp_path, unit, set=f"site={site}").rows[0]["arm"] == "a" else -1
        largest = max(largest, abs(lead[site]))
        if unit % 40 == 1:
            shutil.rmtree(tmp_path / ".index")
    assert 2 <= largest <= 4
    assert "--set site=VALUE" in error_of("assign", tmp_path, "new")
    assert api.assign(tmp_path, 0)["new"] == 0
    assert not api.audit(tmp_path).failures


def test_single_units_are_balanced_as_they_come(tmp_path, start):
    start(tmp_path, arms=["a", "b"], balance=["income", "school:as=category"])
    income = np.random.default_rng(1).normal(size=200)
    for unit, value in enumerate(income):
        api.assign(tmp_path, unit, set={"income": None if unit == 7 else value, "school": unit % 3})
    log = api.export(tmp_path).to_frame()
    assert abs(log.groupby("arm")["income"].sum().diff().iloc[1]) < 4  # a coin leaves an sd of 14
    assert "1,200" in error_of("assign", tmp_path, "x", "--set", "income=1,200", "--set", "school=1")
    assert "no column 'age'" in error_of("assign", tmp_path, "x", "--set", "age=3")
    assert not api.audit(tmp_path).failures


def test_waves_of_several_arms_follow_the_spreads(tmp_path, start):
    start(tmp_path, arms=THREE, units=None, batch_sizes=[3000, 1000], design="guarded")
    wave = with_arms(tmp_path, pd.DataFrame({"unit": range(3000)}))
    sd = wave["arm"].map({"control": 1, "cash": 1, "loan": 3})
    api.record(tmp_path, from_=wave.assign(outcome=np.random.default_rng(0).uniform(-1, 1, 3000) * sd))
    counts = with_arms(tmp_path, pd.DataFrame({"unit": range(3000, 4000)}))["arm"].value_counts()[THREE]
    assert counts.tolist() == approx(1000 * np.array([2**0.5, 1, 3]) / (4 + 2**0.5), abs=15)
    assert not api.audit(tmp_path).failures


def test_a_roster_that_was_signed_but_not_drawn_by_the_rule_is_found(tmp_path, start, monkeypatch):
    start(tmp_path, block="region")
    with monkeypatch.context() as patch:
        patch.setattr(Dealer, "draw_roster", lambda self, rows, *rest: [row % 2 for row in rows])
        api.assign(tmp_path, from_=households(range(12)))
    assert "its draw gives" in api.audit(tmp_path).failures[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda roster: roster.drop(columns="region"), "no such column"),
        (lambda roster: roster.assign(region=roster["region"].where(roster.index != 2)), "empty"),
        (lambda roster: roster.assign(unit=roster.index % 9), "two values"),
        (lambda roster: roster.assign(village=1), "two blocks"),
    ],
)
def test_a_roster_that_does_not_fit_assigns_nobody(tmp_path, start, change, cause):
    start(tmp_path, block="region", cluster="village")
    with pytest.raises(api.NeymanError, match=cause):
        api.assign(tmp_path, from_=change(households(range(12))))
    assert api.audit(tmp_path).rows[0]["assignments"] == 0


def test_the_field_list_keeps_the_rosters_columns(trial, tmp_path):
    roster, field_list = tmp_path / "roster.csv", tmp_path / "field_list.csv"
    roster.write_text("name,unit,phone,arm\nAda,007,0712,left\nBo,8,,right\n")
    assert "name, phone, arm" in neyman("assign", trial, "--from", roster).stderr
    first, second = (row["arm"] for row in json_of("assign", trial, "--from", roster, "-o", field_list)["assignments"])
    assert field_list.read_text().replace('"', "").splitlines() == [
        "unit,arm,p_drawn,name,phone,arm_in_roster",
        f"007,{first},0.5,Ada,0712,left",
        f"8,{second},0.5,Bo,,right",
    ]


@pytest.mark.parametrize("recorded", [100, 70])
def test_a_folder_and_its_export_agree_by_the_options_that_export_names(tmp_path, start, recorded):
    design = {"block": "region", "cluster": "village", "outcome": ["profit:baseline=income", "debt"], "control": "loan"}
    folder, rng = start(tmp_path / "trial", arms=THREE, units=100, **design), np.random.default_rng(2)
    roster = with_arms(folder, households(range(40)))
    roster = roster.assign(profit=roster["income"] + rng.normal(size=100), debt=rng.normal(size=100))
    api.record(folder, from_=roster.drop(index=range(recorded, recorded + 10), errors="ignore"))
    words = api.export(folder, tmp_path / "log.csv").notes[-1].partition(" give ")[2].split()
    of_folder, of_export = primary(api.analyze(folder)), primary(json_of("analyze", tmp_path / "log.csv", *words))
    assert len(of_folder) == 4
    assert of_export == {name: approx(row, rel=1e-9) for name, row in of_folder.items()}


@pytest.mark.parametrize(
    "plan", [{}, {"block": "site"}, {"units": None, "batch_sizes": [30, 30], "policy": "thompson"}]
)
def test_a_replay_under_the_folders_own_seed_gives_its_own_draws(tmp_path, start, plan):
    class OwnSeed:
        def bytes(self, length):
            return b"\x01" * length

        def random(self, size):
            return np.array([Secret("01" * 16)._uniform(b"%d" % (position + 1)) for position in range(size)])

    start(tmp_path, seed="01" * 16, **plan)
    for unit in range(60):
        api.assign(tmp_path, unit, set={"site": unit % 3} if "block" in plan else ())
        for late in range(unit - 2, unit + 1) if unit % 3 == 2 else ():
            api.record(tmp_path, late, "NA" if late == 7 else late * 37 % 11)
    log = analysis_input(tmp_path, control="treatment").log
    arm, probabilities = log.replay(OwnSeed(), None)
    assert arm.tolist() == log.arm.tolist()
    assert probabilities == approx(log.probabilities, abs=1e-12)
    assert 15 < np.count_nonzero(log.replay(np.random.default_rng(0), None)[0] != log.arm) < 45


@pytest.mark.parametrize(("effect", "low", "high"), [(0, 0.05, 1), (3, 0, 0.011)])
def test_a_randomization_test_replays_the_rule(tmp_path, start, effect, low, high):
    start(tmp_path, units=60)
    for ids in np.arange(60).reshape(6, 10):
        wave = with_arms(tmp_path, pd.DataFrame({"unit": ids}))
        api.record(tmp_path, from_=wave.assign(outcome=np.sin(ids) + effect * (wave["arm"] == "treatment")))
    assert low < api.analyze(tmp_path, permutations=99).rows[0]["p_permutation"] <= high


@pytest.mark.parametrize("together", [False, True], ids=["by id", "roster"])
def test_spellings_of_a_block_or_a_cluster_draw_as_the_clean_ones_do(tmp_path, start, together):
    sites = ["East Side", "east  side", " EAST SIDE.", "East\u00a0Side", "\uff25ast Side\u200b"] * 8
    villages = [f"v{' ' * (1 + row // 20)}{row % 20}" for row in range(40)]
    untidy = pd.DataFrame({"unit": range(40), "site": sites, "village": villages})
    clean = untidy.assign(site="East Side", village=villages[:20] * 2)
    drawn = []
    for name, roster in {"untidy": untidy, "clean": clean}.items():
        folder = start(tmp_path / name, block="site", cluster="village")
        if together:
            api.assign(folder, from_=roster)
        else:
            for row in roster.to_dict("records"):
                api.assign(folder, row.pop("unit"), set=row)
        drawn.append(api.export(folder).to_frame())
        assert not api.audit(folder).failures
    assert drawn[0].equals(drawn[1])
