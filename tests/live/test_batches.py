import numpy as np
import pandas as pd
import pytest

import neyman_cli as api
from neyman_cli.live import batches, replay
from neyman_cli.live.secret import Secret
from neyman_cli.policies.registry import POLICIES

from command_line import error_of, json_of

MEANS = {"a": 0.2, "b": 0.5, "c": 0.8}


def start(folder, **options):
    api.init(folder, arms=list(MEANS), batch_sizes=[150, 100, 100], seed=1, **options)
    return folder


def run_batch(folder, ids, origin=0.0, skipped=()):
    frame = api.assign(folder, *ids).to_frame()
    frame["outcome"] = origin + (np.random.default_rng(ids[0]).random(len(frame)) < frame["arm"].map(MEANS))
    api.record(folder, from_=frame[~frame["arm"].isin(skipped)])


def next_split(folder):
    return api.status(folder)["next_probabilities"]


@pytest.mark.parametrize("policy", [name for name in POLICIES if name != "pg"])
def test_every_policy_runs_meets_the_floor_and_replays(tmp_path, policy):
    folder = start(tmp_path, policy=policy)
    for ids in (range(150), range(150, 250), range(250, 350)):
        run_batch(folder, ids)
    shares = api.export(folder).to_frame().groupby("batch")[["p_a", "p_b", "p_c"]]
    assert (shares.nunique() == 1).all(axis=None)
    assert shares.first().to_numpy()[0] == pytest.approx(1 / 3)
    assert shares.first().to_numpy().min() >= 0.1 / 3 - 1e-12
    before = api.export(folder).to_frame()[:250]
    last = api.allocate(before, batch_sizes=[100], policy=policy, floor=0.1 / 3)["allocation"]
    assert shares.first().to_numpy()[2] == pytest.approx([row["share"] for row in last], abs=1e-6)
    assert not api.audit(folder).failures


def test_a_trained_policy_is_kept_in_the_folder(tmp_path):
    file = tmp_path / "policy.json"
    json_of("train", "--scenario", "gaussian", "--arms", 3, "--batch-sizes", "150,100,100", "--steps", 2, "-o", file)
    folder = start(tmp_path / "with, comma", policy=f"pg:file={file}")
    run_batch(folder, range(150))
    before = next_split(folder)
    file.unlink()
    assert next_split(folder) == before
    api.assign(folder, "next")
    assert not api.audit(folder).failures


def test_the_split_is_that_of_allocate(tmp_path):
    folder = start(tmp_path / "trial", floor=0.05)
    run_batch(folder, range(150))
    api.export(folder, tmp_path / "log.csv")
    allocation = json_of("allocate", tmp_path / "log.csv", "--batch-sizes", "100,100", "--floor", 0.05)["allocation"]
    assert next_split(folder) == pytest.approx({row["arm"]: row["share"] for row in allocation}, abs=1e-6)


def test_a_prior_shapes_the_first_batch(tmp_path):
    prior = pd.DataFrame({"arm": ["c", "b", "a"], "mean": [0.5, 0.5, -3], "sd": 0.1, "noise_sd": [3, 1, 1]})
    prior.to_csv(tmp_path / "prior.csv", index=False)
    folder = start(tmp_path / "trial", beliefs=tmp_path / "prior.csv", floor=0)
    allocation = api.allocate(beliefs=prior, batch_sizes=[150, 100, 100], floor=0)["allocation"]
    (tmp_path / "prior.csv").unlink()
    assert next_split(folder) == pytest.approx({row["arm"]: row["share"] for row in allocation}, abs=1e-6)
    assert next_split(folder)["a"] == 0
    assert "a" not in set(api.assign(folder, *range(150)).to_frame()["arm"])


def test_the_first_unit_fixes_the_split(tmp_path):
    folder = start(tmp_path)
    run_batch(folder, range(150))
    announced = next_split(folder)
    api.assign(folder, "first")
    api.record(folder, from_=pd.DataFrame({"unit": range(150), "outcome": 0}), correct=True)
    (row,) = api.assign(folder, "second").rows
    assert (row["batch"], row["p_drawn"]) == (2, announced[row["arm"]])
    assert next_split(folder) == announced
    assert not api.audit(folder).failures


def test_opening_a_batch_without_outcomes_needs_the_option(tmp_path):
    folder = start(tmp_path)
    assert "Only 150 of the 151" in error_of("assign", folder, *range(151))
    assert json_of("assign", folder, *range(150))["new"] == 150
    assert "--without-outcomes" in error_of("assign", folder, "next")
    assert json_of("assign", folder, "next", "--without-outcomes")["assignments"][0]["batch"] == 2
    api.record(folder, from_=pd.DataFrame({"unit": range(150), "outcome": 1}))  # the third batch is still held back
    assert "outcome of batch 2" in error_of("assign", folder, *range(150, 250))
    api.record(folder, "next", 1)
    assert json_of("assign", folder, *range(150, 250))["assignments"][-1]["batch"] == 3
    extra = json_of("assign", folder, *range(250, 460), "--beyond-plan", "--without-outcomes")["assignments"]
    assert extra[-1]["batch"] == 5
    assert not api.audit(folder).failures


def test_minimize_turns_the_split_round(tmp_path):
    run_batch(start(tmp_path, minimize=True), range(150))
    assert next_split(tmp_path)["a"] > next_split(tmp_path)["c"]


def test_an_arm_without_outcomes_is_not_starved(tmp_path):
    run_batch(start(tmp_path), range(150), skipped=["b"])
    api.record(tmp_path, rest_missing=True)
    assert next_split(tmp_path)["b"] > 0.2


def test_outcomes_near_1e12_give_the_same_split(tmp_path):
    for name, origin in {"plain": 0.25, "large": 1e12}.items():
        run_batch(start(tmp_path / name), range(150), origin)
    assert next_split(tmp_path / "large") == pytest.approx(next_split(tmp_path / "plain"), abs=1e-5)


def test_a_design_can_set_each_batchs_split(tmp_path):
    api.init(tmp_path, arms=["control", "new"], batch_sizes=[200, 200], design="guarded", seed=1)
    frame = api.assign(tmp_path, *range(200)).to_frame()
    frame["outcome"] = np.random.default_rng(1).uniform(-1, 1, 200) * np.where(frame["arm"] == "new", 50, 1)
    api.record(tmp_path, from_=frame)
    api.assign(tmp_path, *range(400))
    assert api.export(tmp_path).to_frame()["p_control"][200:].unique() == pytest.approx([0.5 * 201 ** (-1 / 3)])
    assert not api.audit(tmp_path).failures


def test_another_solver_fails_the_audit_only_on_the_same_release_and_platform(tmp_path, monkeypatch):
    run_batch(start(tmp_path), range(150))
    api.assign(tmp_path, "next")
    solve = batches.Solver.split
    monkeypatch.setattr(batches.Solver, "split", lambda *given: tuple(p + 1e-6 for p in solve(*given)))
    assert (api.audit(tmp_path).failures, api.audit(tmp_path).notes) == ([], [])
    monkeypatch.setattr(batches.Solver, "split", lambda *given: solve(*given)[::-1])
    assert api.audit(tmp_path).rows[0]["line"] == 152
    monkeypatch.setattr(replay, "this_release", lambda: "neyman 9")
    assert not api.audit(tmp_path).failures
    assert "batch 2 differs" in api.audit(tmp_path).notes[0]


def test_ties_are_broken_by_a_seed_that_is_not_the_secret():
    seeds = {Secret(seed).tie_seed(batch) for seed in "12" for batch in (1, 2)}
    assert len(seeds) == 4
    assert all(2**32 < seed < 2**63 for seed in seeds)


def test_a_known_control_is_kept_and_the_advice_is_that_of_allocate(tmp_path):
    folder = start(tmp_path / "trial", control="a")
    run_batch(folder, range(150))
    status = api.status(folder)
    allocated = api.allocate(api.export(folder).to_frame(), batch_sizes=[100, 100], control="a")
    assert status["next_probabilities"] == pytest.approx({row["arm"]: row["share"] for row in allocated.rows}, abs=1e-6)
    assert status["advice"] == pytest.approx(allocated["advice"])
    assert status["advice"]["leader"] == "c"
