import numpy as np
import pytest

import neyman_cli as api

from command_line import error_of, json_of, neyman


def primary(result):
    (row,) = [row for row in result["estimates"] if row["primary"]]
    return row


def width(row):
    return row["ci_high"] - row["ci_low"]


@pytest.fixture
def full(tmp_path):
    """All 300 planned units are assigned, and the last two are pending."""
    api.init(tmp_path / "full", arms=["new", "usual"], control="usual", units=300, seed=1)
    frame = api.assign(tmp_path / "full", *range(300)).to_frame()
    frame["outcome"] = np.random.default_rng(1).normal(frame["arm"] == "new")
    api.record(tmp_path / "full", from_=frame[:-2])
    return tmp_path / "full"


def test_status_counts_by_arm_and_foretells_the_next_probability(running):
    api.record(running, "039", "NA")
    status, log = json_of("status", running), api.export(running).to_frame()
    assert [status[name] for name in ("assigned", "recorded", "pending", "missing")] == [40, 35, 4, 1]
    assert {row["arm"]: row["pending"] for row in status["arms"] if row["pending"]} == dict(
        log["arm"][35:39].value_counts()
    )
    (row,) = api.assign(running, "next").rows
    assert row["p_drawn"] == status["next_probabilities"][row["arm"]] != 0.5


@pytest.mark.parametrize("plan", [{"units": 9}, {"batch_sizes": [5, 5]}])
def test_every_stage_of_a_young_experiment_can_be_shown(tmp_path, plan):
    api.init(tmp_path, arms=["a", "b"], seed=1, **plan)
    assert "no units yet" in error_of("analyze", tmp_path)
    assert neyman("export", tmp_path).stdout.count("\n") == 1
    for unit in range(5):
        assert f"{unit} of " in neyman("status", tmp_path).stdout
        api.assign(tmp_path, unit)
        assert "1 pending" in neyman("status", tmp_path).stdout
        api.record(tmp_path, unit, unit % 2)


def test_analysis_is_sequential_until_the_plan_is_complete_and_status_always(full):
    assert "--rest-missing" in api.analyze(full).notes[-1]
    early = primary(json_of("analyze", full))
    assert (early["arm"], early["control"]) == ("new", "usual")
    assert api.record(full, rest_missing=True).rows[0]["missing"] == 2
    final = primary(json_of("analyze", full))
    assert 1.3 < width(early) / width(final) < 1.9
    assert width(primary(json_of("status", full))) == pytest.approx(width(early), rel=1e-3)
    assert "valid at any time" in neyman("status", full).stdout
    api.assign(full, "extra", beyond_plan=True)
    api.record(full, "extra", 0)
    assert width(primary(json_of("analyze", full))) > 1.3 * width(final)


def test_an_outcome_given_up_on_can_still_come(full):
    api.record(full, rest_missing=True)
    assert api.record(full, 299, 1.5).rows[0]["new"] == 1
    assert "--correct" in error_of("record", full, 299, "NA")


def test_an_export_analyses_as_the_folder_does(full, tmp_path):
    api.record(full, rest_missing=True)
    assert "--control usual" in json_of("export", full, "-o", tmp_path / "log.csv")["notes"][0]
    exported = primary(json_of("analyze", tmp_path / "log.csv", "--control", "usual"))
    assert exported == pytest.approx(primary(json_of("analyze", full)))


@pytest.mark.parametrize("words", [["export"], ["status"], ["assign", "new"]])
def test_no_output_replaces_the_experiments_files(running, words):
    assert "overwrite" in error_of(words[0], running, *words[1:], "-o", running / "outcomes.csv")


def test_each_command_remarks_on_a_readable_seed(trial):
    (trial / "experiment.toml").chmod(0o644)
    assert api.status(trial)["checks"][-1]["status"] == "warn"
    assert all(
        "chmod 600" in result.notes[0] for result in (api.assign(trial, 1), api.record(trial, 1, 1), api.audit(trial))
    )
