"""Kills, a full disk and parallel callers, in real processes."""

import errno
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neyman_cli as api
from neyman_cli.live import index, logfile
from neyman_cli.live.folder import open_folder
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


def test_kills_at_random_moments(tmp_path, start, form):
    trial, answers = start(tmp_path, form), []
    for turn, delay in enumerate(np.random.default_rng(0).uniform(0, 0.04, 6)):
        with start_caller(trial, f"k{turn // 2}", 10_000, 100) as caller:
            answers.append(caller.stdout.readline())
            time.sleep(delay)
            caller.kill()
            answers += caller.stdout.readlines()
    log = assert_nothing_lost(trial, answers)
    assert set(log.groupby(log.index.str.rpartition("-").get_level_values(0)).size()) <= {1, 100}


def test_parallel_callers(tmp_path, start, form):
    trial = start(tmp_path, form)
    callers = [start_caller(trial, f"p{caller % 2}", 12, 3) for caller in range(4)]
    answers = [line for caller in callers for line in caller.communicate()[0].splitlines(keepends=True)]
    assert [caller.returncode for caller in callers] == [0] * 4
    assert len(assert_nothing_lost(trial, answers)) == 2 * (6 + 6 * 3)


def test_eight_threads(trial):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda call: api.assign(trial, call % 16).rows, range(48)))
    assert answers[:16] == answers[16:32] == answers[32:]
    assert api.audit(trial).rows[0]["assignments"] == 16


@pytest.mark.parametrize(
    ("name", "room", "words"),
    [
        ("assignments.csv", 17, ["assign", "new"]),
        ("assignments.csv", 130, ["assign", "new", "newer"]),
        ("outcomes.csv", 0, ["record", "039", 1]),
        ("outcomes.csv", 50, ["record", "--rest-missing"]),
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


def test_a_disk_with_room_for_the_row_but_not_the_index_still_answers(running, monkeypatch):
    def full(*given):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(index, "overwrite", full)
        answers = [api.assign(running, "new").rows for _ in range(2)]
    assert answers == [api.assign(running, "new").rows] * 2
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


def test_an_append_torn_at_any_byte_is_recovered(trial, clock):
    file, counts = trial / "assignments.csv", trial / ".acknowledged"
    api.assign(trial, "first")
    start, acknowledged = file.stat().st_size, counts.read_bytes()
    answer, whole = api.assign(trial, 'é,"x123456789abc', "last").rows, file.read_bytes()
    for torn in [*(whole[:end] for end in range(start, len(whole) - 1)), whole[:start] + b"\0" * 300]:
        file.write_bytes(torn)
        counts.write_bytes(acknowledged)
        assert api.audit(trial).rows[0]["assignments"] == 1
        assert api.assign(trial, answer[0]["unit"], "last").rows == answer
        assert file.read_bytes() == whole


def test_a_file_of_outcomes_cut_off_by_a_crash_counts_for_nothing(running, monkeypatch):
    def crash(file, content):
        if not content:
            return
        file.write(content[: content.index(b"\n", 40) + 1])
        raise KeyboardInterrupt

    outcomes = pd.DataFrame({"unit": ["035", "036", "037", "038", "039"], "outcome": range(5)})
    with monkeypatch.context() as patch:
        patch.setattr(logfile, "write_all", crash)
        with pytest.raises(KeyboardInterrupt):
            api.record(running, from_=outcomes)
    assert "036" in (running / "outcomes.csv").read_text()
    assert "interrupted" in api.audit(running).notes[0]
    api.record(running, "036", 99)
    assert "036" in (running / "outcomes.unfinished.txt").read_text()
    shutil.rmtree(running / ".index")
    assert api.export(running).to_frame()["outcome"][35:].dropna().tolist() == [99]
    assert not api.audit(running).failures


@pytest.mark.parametrize("counts", ["35 40", "35 5000", "0 5000"])
def test_a_stale_marker_drops_nothing(running, counts):
    (running / ".assignments.csv.appending").write_text(f"{counts}\n")
    shutil.rmtree(running / ".index")
    assert api.assign(running, "039", "new")["assigned"] == 41
    assert not api.audit(running).failures


def test_a_fresh_index_saves_reading_the_files(running, monkeypatch):
    monkeypatch.setattr(LogFile, "_read", None)
    api.assign(running, "new")
    assert api.record(running, "new", 1).rows[0]["new"] == 1


@pytest.mark.parametrize("name", ["checkpoint", "units", "entries"])
@pytest.mark.parametrize("harm", ["missing", "garbage", "stale", "zeroed by a crash"])
def test_a_bad_index_is_rebuilt(running, tmp_path, clock, monkeypatch, name, harm):
    file = running / ".index" / name
    stale = file.read_bytes()
    answer = api.assign(running, "last").rows
    api.record(running, "035", 1)
    intact, stamp = shutil.copytree(running, tmp_path / "intact"), file.with_name("checkpoint").read_text()
    if harm == "missing":
        file.unlink()
    else:
        file.write_bytes({"garbage": b"\xff" * 900, "stale": stale}.get(harm, bytes(file.stat().st_size)))
    if harm == "zeroed by a crash":  # which leaves the file's size and times as they were
        monkeypatch.setattr(index.KeyIndex, "_stamp", lambda self: json.loads(stamp.partition("\n")[0])["stamp"])
    assert api.record(running, "035", 1).rows[0]["unchanged"] == 1
    assert api.assign(running, "last", "new").rows == answer + api.assign(intact, "new").rows
    assert (running / "assignments.csv").read_bytes() == (intact / "assignments.csv").read_bytes()


def test_ids_with_the_same_checksum_are_two_units(trial):
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    api.assign(trial, "plumless")
    api.record(trial, "plumless", 1)
    assert api.assign(trial, "buckeroo")["new"] == api.record(trial, "buckeroo", 2).rows[0]["new"] == 1


def test_a_read_only_folder_can_be_read(running, monkeypatch):
    def refusing(path, mode="r", *rest, **named):  # permissions do not bind root
        if mode != "rb" and mode != "r":
            raise PermissionError(errno.EACCES, "Permission denied")
        return open_file(path, mode, *rest, **named)

    shutil.rmtree(running / ".index")
    before, open_file = sorted(running.iterdir()), Path.open
    monkeypatch.setattr(Path, "open", refusing)
    assert len(api.export(running).to_frame()) == api.audit(running).rows[0]["assignments"] == 40
    assert "read-only" in error_of("assign", running, "new")
    assert sorted(running.iterdir()) == before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_a_thread_holds_the_lock_gets_its_turn(trial):
    held, forked = threading.Event(), threading.Event()

    def hold():
        with open_folder(trial):
            held.set()
            forked.wait()

    api.assign(trial, "parent")
    threading.Thread(target=hold).start()
    held.wait()
    child = multiprocessing.get_context("fork").Process(target=api.assign, args=(trial, "child"), daemon=True)
    child.start()
    forked.set()
    child.join(20)
    assert (child.exitcode, api.audit(trial).rows[0]["assignments"]) == (0, 2)
