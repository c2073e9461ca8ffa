"""The bulk paths give what the plain ones give."""

import csv
import math
import zlib
from hashlib import blake2b

import numpy as np
import pandas as pd
import pytest

import neyman_cli as api
from neyman_cli.live import index, ledger, logfile, rosters
from neyman_cli.live.cells import OUTCOME


def test_outcomes_are_spelled_as_python_spells_them():
    rng = np.random.default_rng(0)
    usual = (rng.normal(size=20_000) * 10.0 ** rng.integers(-2, 15, 20_000)).tolist()
    odd = [0.0, 1e-4, 9.9e-5, 1e-5, 1e-7, 1e15, 1e16, 1.5e17, -1e60, 5e-324]
    for values in ([value for value in usual if abs(value) > 1e-3], usual + odd, *([value] for value in odd)):
        assert list(OUTCOME.spell(values)) == list(map(repr, values))
    assert list(OUTCOME.spell([math.inf, math.nan, 1.0])) == ["NA", "", "1.0"]


def test_the_checks_follow_the_documented_recipe(tmp_path):
    api.init(tmp_path, arms=["a", "b"], units=9, seed="open sesame")
    api.assign(tmp_path, 1, 2, 3)
    api.assign(tmp_path, 4)
    key, signed, appends = blake2b(b"open sesame", digest_size=32).digest(), b"", 0
    for line in (tmp_path / "assignments.csv").read_bytes().splitlines(keepends=True)[1:]:
        body, _, check = line.rstrip().rpartition(b",")
        if check.startswith(b"c"):
            assert check == b"c%04x" % (zlib.crc32(body) & 0xFFFF)
            signed += line
        else:
            assert check.decode() == "x" + blake2b(signed + body, key=key, digest_size=6, person=b"check").hexdigest()
            signed, appends = check, appends + 1
    assert appends == 2


def test_small_and_large_calls_write_the_same_files(tmp_path, monkeypatch, start, form, clock):
    # The long ids share their start, middle and end, by which large columns are matched first.
    alike = [f"{'a' * 10}{unit:02}{'a' * 30}" for unit in range(20)]
    for name in ("small", "large"):
        folder, rng = start(tmp_path / name, form), np.random.default_rng(0)
        for ids in (list(map(str, range(60))), ["=1", "5%", "-x", 'a,"b"', "7", "é"], alike):
            api.assign(folder, from_=pd.DataFrame({"unit": ids}))
            seen = pd.DataFrame({"unit": rng.permutation(ids), "outcome": rng.normal(size=len(ids))})
            api.record(folder, from_=seen[2:], correct=True)
            api.record(folder, from_=seen[1:], rest_missing=True)
            assert api.assign(folder, ids[3], f"after {ids[0]}")["new"] == 1
            assert api.record(folder, f"after {ids[0]}", 1).rows[0]["new"] == 1
        with pytest.raises(api.NeymanError, match="'nobody' has not been assigned"):
            api.record(folder, from_=pd.DataFrame({"unit": ["1", "2", "3", "4", "5", "nobody"], "outcome": 1}))
        assert not api.audit(folder).failures
        for module, limit in (ledger, "MANY_ROWS"), (rosters, "MANY_ROWS"), (index, "MAX_RECENT"), (index, "MAX_SCANS"):
            monkeypatch.setattr(module, limit, 5)
        for limit, size in {"LARGE_BYTES": 0, "CHUNK_BYTES": 500, "CHUNK_CELLS": 100}.items():
            monkeypatch.setattr(logfile, limit, size)
    for file in ("assignments.csv", "outcomes.csv"):
        assert (tmp_path / "small" / file).read_bytes() == (tmp_path / "large" / file).read_bytes()
    with open(tmp_path / "large/assignments.csv", encoding="utf-8", newline="") as file:
        assert [row["arm"] for row in csv.DictReader(file)] == api.export(folder).to_frame()["arm"].tolist()
