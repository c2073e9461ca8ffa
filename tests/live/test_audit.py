"""Edited, re-saved and damaged files: each is read rightly, or refused with the cause."""

import csv
import io
import random
import re

import pytest

import neyman_cli as api
from neyman_cli.live import ledger, logfile, plan
from neyman_cli.live.secret import Secret

from command_line import error_of, neyman

FILES = ("assignments.csv", "outcomes.csv")


@pytest.fixture(autouse=True, params=["small", "large"])
def parser(request, monkeypatch):
    """Large files are read by Arrow, a part at a time."""
    if request.param == "large":
        monkeypatch.setattr(logfile, "LARGE_BYTES", 0)
        monkeypatch.setattr(logfile, "CHUNK_BYTES", 1000)


def edit_cell(path, line, column, change):
    rows = list(csv.reader(path.read_text().splitlines()))
    index = rows[0].index(column)
    rows[line - 1][index] = change(rows[line - 1][index])
    path.write_text("".join(",".join(row) + "\n" for row in rows))


def other_arm(arm):
    return "control" if arm == "treatment" else "treatment"


def resaved(text, **dialect):
    content = io.StringIO()
    csv.writer(content, **dialect).writerows(csv.reader(text.splitlines()))
    return content.getvalue()


def respelled(text, style):
    return re.sub(r"(?<=,)\d+\.\d+(?=,)", lambda number: format(float(number[0]), style), text)


@pytest.mark.parametrize(
    ("name", "line", "column", "change", "cause"),
    [
        ("assignments.csv", 30, "arm", other_arm, "its draw gives"),
        ("assignments.csv", 23, "unit", lambda unit: "other", "does not match its check"),
        ("assignments.csv", 30, "arm", str.upper, "not one of the arms"),
        ("assignments.csv", 30, "p_control", lambda p: repr(float(p) + 1e-12), "but replay gives"),
        ("assignments.csv", 30, "p_control", lambda p: "nan", "but replay gives"),
        ("assignments.csv", 30, "p_control", lambda p: "half", "not a plain number"),
        ("assignments.csv", 9, "unit", lambda unit: str(int(unit)), "007 to 7"),
        ("assignments.csv", 9, "entries_seen", lambda seen: "30", "does not match its check"),
        ("assignments.csv", 12, "entries_seen", lambda seen: "0", "does not match its check"),
        ("assignments.csv", 41, "check", lambda check: check[::-1], "does not match its check"),
        ("outcomes.csv", 7, "outcome", lambda outcome: outcome + "1", "--correct"),
        ("outcomes.csv", 37, "unit", lambda unit: "039", "does not match its check"),
    ],
)
def test_an_edit_is_named_and_stops_every_command(running, name, line, column, change, cause):
    edit_cell(running / name, line, column, change)
    done = neyman("audit", running)
    assert done.exit_code == 1
    assert f"{name}, line {line}" in done.stdout
    assert cause in done.stderr
    for command, *rest in [("assign", "new"), ("record", "039", 1), ("status",), ("export",), ("analyze",)]:
        assert f"{name}, line {line}" in error_of(command, running, *rest)


def test_a_signed_row_with_a_wrong_draw_is_found(running, monkeypatch):
    draw = Secret.draw
    with monkeypatch.context() as patch:
        patch.setattr(Secret, "draw", lambda *given: 1 - draw(*given))
        api.assign(running, "new")
    assert re.search("line 42.*its draw gives", api.audit(running).failures[0])


@pytest.mark.parametrize(("error", "passes"), [(1e-15, True), (1e-6, False)])
def test_a_signed_probability_may_differ_only_as_platforms_do(running, monkeypatch, error, passes):
    exact = ledger.Learner.shares
    with monkeypatch.context() as patch:
        patch.setattr(ledger.Learner, "shares", lambda *given: tuple(p + error for p in exact(*given)))
        api.assign(running, "new")
    assert api.audit(running).rows[0]["passed"] == passes


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + resaved(text),
        lambda text: resaved(text, quoting=csv.QUOTE_ALL).rstrip(),
        lambda text: text.rstrip(),
        lambda text: text + ",,,,\n\n",
        lambda text: respelled(text, ".15g"),
        lambda text: respelled(text, ".9f"),
        lambda text: respelled(text, ".17E"),
    ],
)
def test_a_harmless_resave_is_read_rightly(running, save):
    before = api.export(running).to_frame()
    for name in FILES:
        (running / name).write_bytes(save((running / name).read_text()).encode())
    assert api.export(running).to_frame().equals(before)
    api.assign(running, "new")
    api.record(running, "new", 1)
    assert api.audit(running).rows[0] | {"passed": True, "assignments": 41, "entries": 37} == api.audit(running).rows[0]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda text: resaved(text, delimiter=";").replace(".", ",").encode(), "semicolons"),
        (lambda text: resaved(text, delimiter="\t").encode(), "tabs"),
        (lambda text: text.encode("utf-16"), "UTF-8"),
        (lambda text: text.replace("\n", "\r").encode(), "line ends"),
        (lambda text: "".join(sorted(text.splitlines(keepends=True), reverse=True)).encode(), "sorted"),
        (lambda text: re.sub(r"\n7,.*", "", text).encode(), "deleted"),
        (lambda text: "".join(text.splitlines(keepends=True)[:20]).encode(), r"it has 1\d rows"),
        (lambda text: text.replace("\n", ",mine\n").encode(), "header"),
        (lambda text: text.replace(",00", ",").encode(), "its id"),
        (lambda text: b"", "header"),
    ],
)
def test_a_harmful_resave_is_refused_with_the_cause(running, name, save, cause):
    content = save((running / name).read_text())
    (running / name).write_bytes(content)
    assert re.search(f"{name}.*{cause}", error_of("assign", running, "new"))
    assert api.audit(running).rows[0]["file"] == name
    assert (running / name).read_bytes() == content


@pytest.mark.parametrize(("old", "new"), [("100000", "50"), ("guarded", "etc"), ("the tests", "me"), ("arms", "legs")])
def test_an_edited_plan_is_refused(running, old, new):
    file = running / "experiment.toml"
    file.write_text(file.read_text().replace(old, new))
    assert "experiment.toml" in error_of("assign", running, "new")
    assert neyman("audit", running).exit_code == 1


def test_a_newer_format_and_a_wrong_folder_are_bad_usage(running):
    file = running / "experiment.toml"
    file.write_text(file.read_text().replace("format = ", "format = 1"))
    assert "Upgrade" in error_of("audit", running)
    assert "neyman init" in error_of("audit", running / "absent")
    assert "neyman init" in error_of("status", file)


def test_a_missing_file_is_not_taken_for_an_empty_one(running):
    (running / "outcomes.csv").unlink()
    assert "missing" in error_of("assign", running, "new")


def test_a_folder_past_the_limit_is_refused(running, monkeypatch):
    monkeypatch.setattr(plan, "MAX_UNITS", 41)
    assert "at most 41 units" in error_of("assign", running, "a", "b")


@pytest.mark.parametrize("name", [*FILES, "experiment.toml"])
def test_fuzzed_files_give_the_same_log_or_a_refusal(running, name):
    rng, original = random.Random(name), (running / name).read_bytes()
    before = api.export(running).to_frame()
    pieces = [
        b"",
        b",",
        b'"',
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"-",
        b"9" * 5000,
        b"nan",
        b"1e999",
        b"[",
        b"=",
        b" ",
        b"0",
    ]
    for _ in range(30):
        content = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(content) - 40)  # a damaged last line can pass for a torn one
            content[start : start + rng.choice([0, 1, 1, 9])] = rng.choice([*pieces, rng.randbytes(1)])
        (running / name).write_bytes(content)
        (running / ".index/checkpoint").unlink(missing_ok=True)
        try:
            passed = not api.audit(running).failures
            log = api.export(running).to_frame()
        except api.NeymanError:
            continue
        assert passed
        assert log.equals(before)
