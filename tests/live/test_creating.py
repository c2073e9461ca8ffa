import errno
import os
import stat

import pytest

import neyman_cli as api
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_log

from command_line import error_of, json_of, neyman


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--arms a,b --units 9", {"design": "guarded", "policy": None, "split": []}),
        ("--arms a,b,c,d --units 9", {"design": None, "split": [0.25] * 4}),
        ("--arms a,b --batches 3 --batch-size 100", {"policy": "rho-plus", "units": 300, "floor": 0.05}),
        ("--arms new,control --units 9 --split 30,10", {"arms": ["control", "new"], "split": [0.25, 0.75]}),
        ("--arms a,b --units 9 --block x,y", {"design": None, "split": [0.5, 0.5], "block": ["x", "y"]}),
        ("--arms a,b --units 9 --split b=3,a=1 --window 1.5h", {"split": [0.25, 0.75], "window": 5400}),
        (
            "--arms a,b --units 9 --outcome x:better=lower --outcome y",
            {"minimize": True, "outcomes": ["x:better=lower", "y:better=higher"]},
        ),
        ("--arms a,b --units 9 --control B", {"arms": ["b", "a"]}),
        ("--arms a,b --units 9 --design clip-ogd-auto", {"design": "clip-ogd-auto:step=0.25"}),
    ],
)
def test_the_plan_follows_from_the_options(tmp_path, options, expected):
    json_of("init", tmp_path / "new" / "trial", *options.split())
    plan = api.status(tmp_path / "new" / "trial")["plan"]
    assert {name: plan[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--arms a,b", "planned size"),
        ("--arms a --units 9", "number of arms"),
        ("--arms a,A --units 9", "read as one"),
        ("--arms a-b,a_b --units 9", "read as one"),
        ("--arms a,NA --units 9", "missing value"),
        ("--arms 0.0,1.0 --units 9", "read back"),
        ("--arms a,b --units 0", "--units"),
        ("--arms a,b --units 9 --control c", "not one of the arms"),
        ("--arms a,b --units 9 --design oracle", "only a simulation"),
        ("--arms a,b --units 9 --design exp3", "only a simulation"),
        ("--arms a,b,c --units 9 --design guarded", "two arms"),
        ("--arms a,b --units 9 --policy rho", "--batch-sizes"),
        ("--arms a,b --units 9 --floor 0.1", "batch policy"),
        ("--arms a,b --units 9 --design guarded --split 1,1", "only one"),
        ("--arms a,b --units 9 --split 1,2,3", "3 shares for 2 arms"),
        ("--arms a,b --units 9 --split 1,nan", "--split"),
        ("--arms a,b --units 9 --split 1,0", "at least two"),
        ("--arms a,b --units 9 --batch-sizes 5,5", "batches hold 10"),
        ("--arms a,b --batches 3", "--batch-size"),
        ("--arms a,b --batches 99999999999 --batch-size 1", "--batches"),
        ("--arms a,b --batch-sizes 5,5 --floor 0.6", "floor"),
        ("--arms a,b --batch-sizes 5,5 --policy best", "Unknown policy"),
        ("--arms a,b --units 9 --seed=", "--seed"),
        ("--arms a,b --units 10000001", "at most 10,000,000 units"),
        ("--arms a,b --units 9 --control-share 0.3", "batch policy"),
        ("--arms a,b --units 9 --block site --design guarded", "--batch-sizes"),
        ("--arms a,b --units 9 --block site --cluster site", "both a block"),
        ("--arms a,b --units 9 --block Arm", "in use"),
        ("--arms a,b --units 9 --outcome y --balance y", "in use"),
        ("--arms a,b --units 9 --outcome y:best=lower", "no key"),
        ("--arms a,b --units 9 --outcome y --outcome y:cap=0.9", "same name"),
        ("--arms a,b --units 9 --window 7", "7d"),
        ("--arms a,b --units 9 --default-outcome 0", "--window"),
        ("--arms a,b --units 9 --window 1d --default-outcome z=0", "Unknown outcome"),
        ("--arms a,b --batch-sizes 5,5 --outcome y:per=x", "best mean"),
        ("--arms a,b --batch-sizes 5,5 --policy oracle-thompson --window 1d --default-outcome 2", "0 and 1"),
    ],
)
def test_a_bad_plan_makes_no_folder(tmp_path, options, cause):
    assert cause in error_of("init", tmp_path / "trial", *options.split())
    assert not (tmp_path / "trial").exists()


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "outcomes.csv").write_text("mine")
    assert "outcomes.csv" in error_of("init", tmp_path, "--arms", "a,b", "--units", 9)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("outcomes.csv", "mine")]


def test_a_short_seed_gets_a_warning(tmp_path):
    assert "guessed" in neyman("init", tmp_path, "--arms", "a,b", "--units", 9, "--seed", 1).stderr


def test_awkward_labels_come_back_from_an_export(tmp_path):
    arms = ["None", "=1+1", 'say "hi", twice', "-5", "Größe 😀", "007", "treat", "drawn", "a\\b"]
    api.init(tmp_path / "trial", arms=arms, units=300, seed=0)
    rows = api.assign(tmp_path / "trial", *range(300)).rows
    api.record(tmp_path / "trial", 0, 1, rest_missing=True)
    api.export(tmp_path / "trial", tmp_path / "log.csv")
    log = read_log(tmp_path / "log.csv", Columns())
    assert [log.arms[arm] for arm in log.arm] == [row["arm"] for row in rows]
    assert log.probabilities.tolist() == [[1 / 9] * 9] * 300
    assert not api.audit(tmp_path / "trial").failures


def test_init_can_be_run_again_after_it_was_killed(tmp_path):
    api.init(tmp_path, arms=["a", "b"], units=9)
    (tmp_path / "experiment.toml").unlink()
    api.init(tmp_path, arms=["a", "b"], units=9)
    api.assign(tmp_path, "u")
    (tmp_path / "experiment.toml").unlink()
    assert "overwrites nothing" in error_of("init", tmp_path, "--arms", "a,b", "--units", 9)


def test_a_drive_that_cannot_sync_a_folder_can_hold_one(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    api.init(tmp_path / "trial", arms=["a", "b"], units=9)
    assert api.assign(tmp_path / "trial", 1, 2)["assigned"] == 2
