import base64
import copy
import csv
import io
import json
import random
import re
import shlex
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from neyman_cli import NeymanError, analyze, read_result, render, report
from neyman_cli.reporting.figures import number

from command_line import SAMPLES, error_of, json_of, neyman, save_columns

JOBS = {
    "analysis": ["analyze", SAMPLES / "adaptive_log.csv", "--require", "ci_low>-5", "--alpha", 0.1, "--sequential"],
    "adjusted": ["analyze", SAMPLES / "trial.csv", "--covariates", "baseline,region", "--split", "1,1"],
    "batched": ["analyze", SAMPLES / "batches.csv", "--minimize"],
    "effect": ["simulate", SAMPLES / "trial.csv", "--reps", 16, "--design", "guarded"],
    "curve": ["simulate", SAMPLES / "outcomes.csv", "--reps", 16, "--units", "50,99", "--estimator", "ht"],
    "policies": ["simulate", SAMPLES / "arms.csv", "--reps", 50],
    "scenario": ["simulate", "--scenario", "bernoulli", "--batch-sizes", "50,90", "--reps", 50],
    "allocation": ["allocate", SAMPLES / "batches.csv", "--beliefs", SAMPLES / "beliefs.csv"],
    "first batch": ["allocate", "--arms", 3],
    "plan": ["plan", SAMPLES / "trial.csv", "--effect", 5, "--cost", "1,2"],
    "rates": ["plan", "--rate", "0.1,0.12"],
}
LABELS = ["control", "<script>x</script>", "=1+1", "[/bold]", r"50% & $5_\x$", "_a|b*", "\x1b[31mred", "日本"]


@cache
def saved_text(job):
    return json.dumps(json_of(*JOBS[job]))


def saved(folder, job):
    (folder / f"{job}.json").write_text(saved_text(job))
    return folder / f"{job}.json"


def plots(page):
    return [ElementTree.fromstring(base64.b64decode(text)) for text in re.findall(r'base64,([^"]+)', page)]


@pytest.mark.parametrize("job", JOBS)
def test_a_saved_result_reads_as_the_command_printed_it(tmp_path, job):
    for form in "table", "markdown", "csv":
        assert (
            neyman("report", saved(tmp_path, job), "--format", form).stdout
            == neyman(*JOBS[job], "--format", form).stdout
        )


@pytest.mark.parametrize("job", JOBS)
def test_the_command_in_a_report_gives_the_result_again(tmp_path, job):
    result = read_result(saved(tmp_path, job))
    _, *words = shlex.split(render(result, "markdown").splitlines()[-1])
    assert next(part for part in json_of(*words).values() if isinstance(part, list)) == result.rows


@pytest.mark.parametrize(
    ("job", "titles"),
    [
        ("analysis", ["Effect on outcome", "as units", "Probability of"]),
        ("curve", ["Variance of", "Probability of"]),
        ("policies", ["Runs that find", "Regret of the final", "after each batch", "Share of each batch"]),
        ("allocation", ["The next", "Beliefs"]),
        ("plan", ["Chance of detecting"]),
    ],
)
def test_a_page_stands_alone_with_its_plots(tmp_path, job, titles):
    page = render(read_result(saved(tmp_path, job)), "html")
    assert all(title in "".join(plot.itertext()) for title, plot in zip(titles, plots(page), strict=True))
    assert not re.search(r"<script|<link|https?:", page)
    places = [
        page.rindex(mark) if "pre" in mark else page.index(mark)
        for mark in ('<div class="finding', "<table", "<img", ">Method<", "<pre>neyman")
    ]
    assert places == sorted(places)


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_pictures_are_the_same_each_time(tmp_path, suffix, start):
    files = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for file in files:
        report(saved(tmp_path, "effect"), saved(tmp_path, "batched"), output=file)
    assert files[0].read_bytes() == files[1].read_bytes()
    assert files[0].read_bytes().startswith(start)


def test_several_results_stand_side_by_side(tmp_path):
    gathered = report(*(saved(tmp_path, job) for job in JOBS))
    text = render(gathered, "markdown")
    assert "| Estimator | hajek | lin | batched |" in text
    assert text.count("To reproduce") == len(JOBS)
    assert list(gathered.to_frame()["result"].unique()) == list(JOBS)
    assert render(report(gathered), "markdown") == text


def test_labels_stay_text(tmp_path):
    result = analyze(save_columns(tmp_path / "log.csv", arm=LABELS * 5, outcome=-np.arange(40) * 1.5))
    texts = {form: render(result, form) for form in ("table", "markdown", "html", "latex", "csv")}
    assert not any("\x1b" in texts[form] for form in ("table", "markdown", "html", "latex"))
    assert "[/bold]" in texts["table"]
    assert r"| \_a\|b\* |" in texts["markdown"]
    assert "<script" not in texts["html"]
    assert {"<script>x</script>", r"50% & $5_\x$", "日本"} <= set(plots(texts["html"])[0].itertext())
    assert r"50\% \& \$5\_\textbackslash{}x\$ &" in texts["latex"]
    assert r"\fallback{日}{65E5}" in texts["latex"]
    rows = list(csv.DictReader(io.StringIO(texts["csv"])))
    assert "'=1+1" in [row["arm"] for row in rows]
    assert all(float(row["estimate"]) < 0 for row in rows)


def test_a_page_does_not_grow_with_the_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"arm": rng.integers(0, 34, 1_000_000), "outcome": rng.normal(size=1_000_000)})
    assert len(render(analyze(frame), "html").encode()) < 500_000


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1794.34, 671, "1,794"),
        (0.123456, 0.0123, "0.123"),
        (-0.0001, 0.5, "0.00"),
        (2.5e-12, 1e-13, "2.50e-12"),
        (None, 1, "-"),
    ],
)
def test_digits_follow_the_standard_error(value, error, text):
    assert number(value, error) == text


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda text: text[:-40], "not valid JSON"),
        (lambda text: "arm,outcome\n", "not valid JSON"),
        (lambda text: text.replace("0.1,", "NaN,", 1), "NaN"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: '{"name": "package"}', "not a result"),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "Upgrade"),
        (lambda text: text.replace('"winners"', '"losers"'), "field `winners`"),
        (lambda text: text.replace('"analyze"', '"os"'), "damaged"),
    ],
)
def test_a_bad_result_file_is_refused(tmp_path, harm, cause):
    (tmp_path / "bad.json").write_text(harm(saved_text("analysis")))
    assert cause in error_of("report", tmp_path / "bad.json", "-o", tmp_path / "page.html")
    assert not (tmp_path / "page.html").exists()


def test_a_result_with_sorted_keys_in_utf_16_is_the_same(tmp_path):
    (tmp_path / "wide.json").write_text(json.dumps(json.loads(saved_text("plan")), sort_keys=True), encoding="utf-16")
    assert read_result(tmp_path / "wide.json").rows == read_result(saved(tmp_path, "plan")).rows


@pytest.mark.parametrize("job", ["batched", "effect", "policies", "allocation", "plan"])
def test_a_fuzzed_result_gives_a_report_or_a_refusal(tmp_path, job):
    rng, original, refused = random.Random(0), json.loads(saved_text(job)), 0
    for turn in range(60):
        holder = stored = copy.deepcopy(original)
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (holder[key] and isinstance(holder[key], dict | list)) or rng.random() < 0.2:
                break
            holder = holder[key]
        holder[key] = rng.choice([None, "x", -1, 1e308, [], {}, [None], True, "\ud800"])
        (tmp_path / "fuzzed.json").write_text(json.dumps(stored))
        try:
            report(tmp_path / "fuzzed.json", output=tmp_path / ("report.tex" if turn % 15 else "report.svg"))
        except NeymanError:
            refused += 1
    assert 0 < refused < 60


def test_a_result_without_a_plot_says_so(tmp_path):
    assert "no plot" in error_of("methods", "-o", tmp_path / "plot.png")
    neyman("methods", "-o", tmp_path / "methods.json")
    assert "nothing to plot" in error_of("report", tmp_path / "methods.json", "-o", tmp_path / "plot.png")
