"""A file that has gone back to an older copy."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import neyman_cli as api
from neyman_cli.live.plan import read_plan

from command_line import error_of, neyman


def roll_back(folder, name, *calls):
    """Make the calls, then put the file back as it was before them. Returns the newer content."""
    older = (folder / name).read_bytes()
    for command, *rest in calls:
        getattr(api, command)(folder, *rest)
    newer = (folder / name).read_bytes()
    (folder / name).write_bytes(older)
    return newer


CALLS = [("assign", "a", "b"), *(("record", unit, 12) for unit in ("035", "036", "a")), ("assign", "c")]


@pytest.mark.parametrize("name", ["assignments.csv", "outcomes.csv"])
@pytest.mark.parametrize("calls", [CALLS, CALLS[:2]])
def test_every_call_stops_until_the_file_is_restored(running, name, calls):
    newer = roll_back(running, name, *calls)
    for _ in range(2):
        for command, *rest in [("assign", "a"), ("record", "037", 1), ("status",), ("export",)]:
            assert "--accept-loss" in error_of(command, running, *rest)
        assert api.audit(running).rows[0]["file"] == name
        shutil.rmtree(running / ".index", ignore_errors=True)
    (running / name).write_bytes(newer)
    assert api.assign(running, "a")["new"] == 0
    assert not api.audit(running).failures


def test_a_copy_that_went_another_way_is_noticed(running, tmp_path):
    other = shutil.copytree(running, tmp_path / "other")
    api.assign(running, "a")
    api.assign(other, "b")
    shutil.copy(other / "assignments.csv", running)
    assert "not those that it had" in error_of("assign", running, "a")


def test_lost_assignments_can_be_accepted_and_their_outcomes_go_to_nobody(running):
    roll_back(running, "assignments.csv", *CALLS)
    assert "from 43 rows to 40" in api.audit(running, accept_loss=True).notes[0]
    assert api.assign(running, "z", "a")["new"] == 2
    assert api.record(running, "a", 7).rows[0]["new"] == 1
    assert api.export(running).to_frame().set_index("unit")["outcome"][35:].dropna().to_dict() == {
        "035": 12,
        "036": 12,
        "a": 7,
    }
    assert "apart from the lost rows" in neyman("audit", running).stdout
    assert "no rows have been lost" in error_of("audit", running, "--accept-loss")
    (running / "losses.csv").unlink()
    assert api.audit(running).failures


def test_lost_outcomes_can_be_accepted_and_every_arm_stands(running):
    roll_back(running, "outcomes.csv", *CALLS)
    assert not api.audit(running, accept_loss=True).failures
    assert api.assign(running, "a", "b", "c", "d")["new"] == 1
    assert api.record(running, "035", 3).rows[0]["new"] == 1
    api.assign(running, "e")
    assert not api.audit(running).failures


@pytest.mark.parametrize("names", [("assignments.csv", "outcomes.csv"), ("outcomes.csv", "assignments.csv")])
def test_one_loss_after_another(running, names):
    older = {name: (running / name).read_bytes() for name in names}
    for turn, name in enumerate(names):
        api.assign(running, f"a{turn}")
        api.record(running, f"a{turn}", 1)
        api.assign(running, f"b{turn}")
        (running / name).write_bytes(older[name])
        assert not api.audit(running, accept_loss=True).failures
    api.assign(running, "last")
    api.record(running, "last", 2)
    assert api.audit(running).rows[0] | {"passed": True, "losses": 2} == api.audit(running).rows[0]


def test_the_index_of_the_first_release_shows_a_loss_too(tmp_path, start):
    start(tmp_path, form=1)
    roll_back(tmp_path, "assignments.csv", ("assign", "a", "b"))
    (tmp_path / ".acknowledged").unlink()
    content = '{"rows": [2, 0]}'
    with closing(sqlite3.connect(tmp_path / ".index.sqlite")) as database, database:
        database.execute("CREATE TABLE checkpoint (content TEXT, stamp TEXT)")
        database.execute("INSERT INTO checkpoint VALUES (?, ?)", (content, read_plan(tmp_path)[1].check(content)))
    assert "it has 0 rows, but had 2" in error_of("assign", tmp_path, "b")
