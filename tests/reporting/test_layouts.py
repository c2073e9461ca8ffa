"""The scorecard of several outcomes, and the table for a paper."""

import csv
import io
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import openpyxl
import pandas as pd
import pytest

from neyman_cli import NeymanError, analyze, plan, render, report

OUTCOMES = ["converted", "latency:better=lower", "clicks"]


@pytest.fixture(scope="module")
def launch():
    rng = np.random.default_rng(0)
    new = np.arange(4000) % 2
    return pd.DataFrame(
        {
            "arm": np.where(new, "new", "control"),
            "converted": 1 * (rng.random(4000) < 0.2 + 0.1 * new),
            "latency": rng.normal(100 + 9 * new, 10),
            "clicks": np.tile([3, 3, 5, 5], 1000),
            "age": rng.normal(40, 9, 4000),
        }
    )


def cells(markdown):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines() if line.startswith("|")]
    return [row for row in rows if not row[0].startswith("---")]


def test_the_headline_names_what_moved_and_the_scorecard_judges_it(launch):
    text = render(analyze(launch, outcome=OUTCOMES), "markdown")
    assert re.search(
        r"'new' raises converted \(\+\d+\.\d%\) and latency \(\+\d\.\d%\)\. No clear change in clicks", text
    )
    header, *rows = cells(text)
    assert header == ["Outcome", "Control", "Effect", "Lift", "95% interval", "Verdict"]
    assert [(row[0], row[-1]) for row in rows] == [("converted", "better"), ("latency", "worse"), ("clicks", "unclear")]
    rates = launch.groupby("arm")["converted"].mean()
    assert float(rows[0][1].removesuffix("%")) == pytest.approx(100 * rates["control"], abs=0.051)
    assert float(rows[0][2].removesuffix(" pts")) == pytest.approx(100 * (rates["new"] - rates["control"]), abs=0.051)


@pytest.mark.parametrize("form", ["table", "markdown", "html", "latex"])
def test_a_failed_check_comes_before_the_finding(launch, form):
    text = render(analyze(launch, outcome=OUTCOMES, split=[70, 30]), form)
    assert text.index("Failed check") < text.index("Compared with")


def test_specifications_are_columns_with_errors_beneath(launch):
    plain, adjusted = analyze(launch, outcome="latency"), analyze(launch, outcome="latency", covariates="age")
    text = render(report(plain, adjusted, layout="journal"), "markdown").replace("\\", "")
    _, effects, errors, means, units, covariate = cells(text)
    by_arm = launch.groupby("arm")["latency"]
    assert effects[:2] == ["new", f"{by_arm.mean()['new'] - by_arm.mean()['control']:.2f}***"]
    assert errors[:2] == ["", f"({np.sqrt(by_arm.var().sum() / 2000):.2f})"]
    assert means[:2] == ["Control mean", f"{by_arm.mean()['control']:.2f}"]
    assert (units, covariate) == (["N", "4,000", "4,000"], ["Adjusted for age", "No", "Yes"])


def test_each_format_holds_the_one_table_and_keeps_labels_as_text(tmp_path, launch):
    odd = launch.replace({"arm": {"new": "=1+1 & <b>"}})
    files = {suffix: tmp_path / f"table.{suffix}" for suffix in ("tex", "html", "csv", "xlsx")}
    analyze(odd, outcome=OUTCOMES, layout="journal", output=list(files.values()))
    tex, page = files["tex"].read_text(), files["html"].read_text()
    assert (tex.count(r"\begin{tabular}"), page.count("<table")) == (1, 1)
    assert r"\documentclass" not in tex
    assert r"=1+1 \& \textless{}b" in tex
    assert "<b>" not in page
    rows = list(csv.reader(io.StringIO(files["csv"].read_text())))
    assert rows[1][0] == "'=1+1 & <b>"
    assert rows[2][1].startswith("'(")
    cell = openpyxl.load_workbook(files["xlsx"]).active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1 & <b>", "s")


def test_a_workbook_holds_every_section_at_full_precision(tmp_path, launch):
    result = analyze(launch, outcome="latency", output=tmp_path / "result.xlsx")
    sheets = pd.read_excel(tmp_path / "result.xlsx", sheet_name=None, engine="openpyxl")
    assert {"estimates", "arms", "checks"} <= sheets.keys()
    assert sheets["estimates"]["estimate"][0] == pytest.approx(result.rows[0]["estimate"], rel=1e-14)


def test_only_analyses_share_a_journal_table(launch):
    with pytest.raises(NeymanError, match="--layout journal"):
        render(report(analyze(launch, outcome="latency"), plan(sd=1, effect=1), layout="journal"))


def test_a_wide_table_keeps_every_figure_on_a_narrow_terminal(monkeypatch, launch):
    monkeypatch.setenv("COLUMNS", "40")
    result = analyze(launch, outcome=OUTCOMES, layout="journal")
    figures = [cell.replace("\\", "") for row in cells(render(result, "markdown"))[1:] for cell in row[1:]]
    text = render(result)
    assert all(figure in text for figure in figures)
    assert max(map(len, text.splitlines())) <= 40


def test_rendering_from_threads_leaves_the_callers_settings(launch):
    result = analyze(launch, outcome=OUTCOMES)
    page = render(result, "html")
    before = dict(matplotlib.rcParams.copy()), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: render(result, "html"), range(4))) == {page}
    assert (dict(matplotlib.rcParams.copy()), list(warnings.filters)) == before
