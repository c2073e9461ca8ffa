"""Kills, a full disk and parallel callers, in real processes."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import neyman_cli as api
from neyman_cli.live import logfile
from neyman_cli.live.logfile import LogFile

from command_line import error_of, neyman

# Prints a line for each answer that it has been given.
CALLER = """
import sys
import neyman_cli as api
folder, prefix, calls, size = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
for call in range(calls):
    rows = api.assign(folder, *(f"{prefix}-{call}-{unit}" for unit in range(size if call % 2 else 1))).rows
    print("arm", rows[-1]["unit"], rows[-1]["arm"], flush=True)
    api.record(folder, rows[-1]["unit"], call)
    print("outcome", rows[-1]["unit"], float(call), flush=True)
"""
LIMITED = """
import resource, sys
from neyman_cli.cli.main import main
sys.dont_write_bytecode = True
limit = int(sys.argv.pop(1))
resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
main()
"""


def start_caller(folder, prefix, calls, size):
    command = [sys.executable, "-c", CALLER, str(folder), prefix, str(calls), str(size)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def with_file_limit(limit, *words):
    command = [sys.executable, "-c", LIMITED, str(limit), *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def assert_nothing_lost(folder, answers):
    assert not api.audit(folder).failures
    log = api.export(folder).to_frame().set_index("unit")
    assert log.index.is_unique
    acknowledged = [line.split() for line in answers if line.endswith("\n")]
    assert acknowledged
    assert [[column, unit, str(log.loc[unit, column])] for column, unit, _ in acknowledged] == acknowledged
    return log


def test_kills_at_random_moments(trial):
    answers = []
    for turn, delay in enumerate(np.random.default_rng(0).uniform(0, 0.04, 16)):
        with start_caller(trial, f"k{turn // 2}", 10_000, 100) as caller:
            answers.append(caller.stdout.readline())
            time.sleep(delay)
            caller.kill()
            answers += caller.stdout.readlines()
    log = assert_nothing_lost(trial, answers)
    assert set(log.groupby(log.index.str.rpartition("-").get_level_values(0)).size()) <= {1, 100}


def test_eight_parallel_callers(trial):
    callers = [start_caller(trial, f"p{caller % 4}", 12, 3) for caller in range(8)]
    answers = [line for caller in callers for line in caller.communicate()[0].splitlines(keepends=True)]
    assert [caller.returncode for caller in callers] == [0] * 8
    assert len(assert_nothing_lost(trial, answers)) == 4 * (6 + 6 * 3)


def test_eight_threads(trial):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda call: api.assign(trial, call % 16).rows, range(48)))
    assert answers[:16] == answers[16:32] == answers[32:]
    assert api.audit(trial).rows[0]["assignments"] == 16


@pytest.mark.parametrize("room", [0, 17])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("assignments.csv", ["assign", "new"]),
        ("assignments.csv", ["assign", "new", "newer"]),
        ("outcomes.csv", ["record", "039", 1]),
        ("outcomes.csv", ["record", "--rest-missing"]),
    ],
)
def test_a_full_disk_acknowledges_nothing_and_leaves_the_file_as_it_was(running, name, words, room):
    before = (running / name).read_bytes()
    done = with_file_limit(len(before) + room, words[0], running, *words[1:])
    assert (done.returncode, done.stdout) == (2, "")
    assert "Nothing was added" in done.stderr
    assert (running / name).read_bytes() == before
    assert neyman(words[0], running, *words[1:]).exit_code == 0
    assert not api.audit(running).failures


def test_a_disk_with_room_for_the_row_but_not_the_index_still_answers(running):
    limit = (running / "assignments.csv").stat().st_size + 200
    assert limit < (running / ".index.sqlite").stat().st_size
    answers = [with_file_limit(limit, "assign", running, "new").stdout for _ in range(2)]
    assert answers == [api.assign(running, "new").rows[0]["arm"] + "\n"] * 2
    assert api.audit(running).rows[0]["assignments"] == 41


def test_init_on_a_full_disk_can_be_run_again(tmp_path):
    words = "init", tmp_path, "--arms", "a,b", "--units", 9
    assert with_file_limit(100, *words).returncode == 2
    assert neyman(*words).exit_code == 0


def test_a_row_is_synced_before_the_answer(trial, monkeypatch):
    api.assign(trial, "first")
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    api.assign(trial, "second")
    assert (trial / "assignments.csv").stat().st_size == synced[-1].st_size
    assert os.path.samestat((trial / "assignments.csv").stat(), synced[-1])


def test_a_last_line_torn_at_any_byte_is_recovered(trial):
    file = trial / "assignments.csv"
    api.assign(trial, "first")
    start = file.stat().st_size
    answer, whole = api.assign(trial, 'é,"x123456789abc').rows, file.read_bytes()
    for torn in [*(whole[:end] for end in range(start, len(whole) - 1)), whole[:start] + b"\0" * 300]:
        file.write_bytes(torn)
        assert api.audit(trial).rows[0]["assignments"] == 1
        assert api.assign(trial, answer[0]["unit"]).rows == answer
        assert file.read_bytes() == whole


def test_a_file_of_outcomes_cut_off_by_a_crash_counts_for_nothing(running, monkeypatch):
    def crash(self, file, content):
        file.seek(self.end)
        file.write(content[: content.index(b"\n", 60) + 1])
        raise KeyboardInterrupt

    outcomes = pd.DataFrame({"unit": ["035", "036", "037", "038", "039"], "outcome": range(5)})
    with monkeypatch.context() as patch:
        patch.setattr(LogFile, "_write", crash)
        with pytest.raises(KeyboardInterrupt):
            api.record(running, from_=outcomes)
    assert "036" in (running / "outcomes.csv").read_text()
    assert "interrupted" in api.audit(running).notes[0]
    api.record(running, "036", 99)
    (running / ".index.sqlite").unlink()
    assert api.export(running).to_frame()["outcome"][35:].dropna().tolist() == [99]
    assert not api.audit(running).failures


def test_a_marker_left_by_a_finished_append_drops_nothing(running):
    (running / ".assignments.csv.appending").write_text("35 40\n")
    (running / ".index.sqlite").unlink()
    assert api.assign(running, "039", "new")["assigned"] == 41


def test_a_fresh_index_saves_reading_the_files(running, monkeypatch):
    monkeypatch.setattr(logfile.LogFile, "rows", None)
    api.assign(running, "new")
    assert api.record(running, "new", 1).rows[0]["new"] == 1


@pytest.mark.parametrize("harm", ["missing", "empty", "garbage", "cut", "stale", "no units", "edited checkpoint"])
def test_a_bad_index_is_rebuilt(running, tmp_path, harm):
    index = running / ".index.sqlite"
    stale = index.read_bytes()
    answer = api.assign(running, "last").rows
    intact = shutil.copytree(running, tmp_path / "intact")
    contents = {"empty": b"", "garbage": b"x" * 9000, "cut": index.read_bytes()[:5000], "stale": stale}
    statements = {"no units": "DROP TABLE units", "edited checkpoint": "UPDATE checkpoint SET content = '[]'"}
    if harm in contents:
        index.write_bytes(contents[harm])
    elif harm in statements:
        with closing(sqlite3.connect(index)) as database, database:
            database.execute(statements[harm])
    else:
        index.unlink()
    assert api.assign(running, "last", "new").rows == answer + api.assign(intact, "new").rows
    assert (running / "assignments.csv").read_bytes() == (intact / "assignments.csv").read_bytes()


def test_going_back_to_an_older_copy_gets_a_note(running):
    older = (running / "assignments.csv").read_bytes()
    api.assign(running, "last")
    (running / "assignments.csv").write_bytes(older)
    assert "had 41" in api.audit(running).notes[0]
    assert "had 41" in api.assign(running, "000").notes[0]


def test_a_read_only_folder_can_be_read(running, monkeypatch):
    for name in (".index.sqlite", ".lock"):
        (running / name).unlink()
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # permissions do not bind root
    assert len(api.export(running).to_frame()) == api.audit(running).rows[0]["assignments"] == 40
    assert "read-only" in error_of("assign", running, "new")
    assert len(list(running.iterdir())) == 3
