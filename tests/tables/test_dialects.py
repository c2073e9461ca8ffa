"""One table, saved in many ways, gives one answer."""

import csv
import datetime
import gzip
import io
import os
import random
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from neyman_cli import DataFile, NeymanError
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_log

ARMS = ["placebo", "café", "Été"]
MISSING = ["", "NA", "NaN", "#N/A", ".", ".a", "<NA>", "None", "n/a", "#DIV/0!"]


def clean_rows(rng):
    days = [datetime.date(2024, 12, 30), datetime.date(2025, 1, 2), datetime.date(2025, 1, 13)]
    return [
        (ARMS[index % 3], None if index == 7 else round(rng.uniform(-3000, 9000), 2), days[index // 10])
        for index in range(30)
    ]


def spell_number(value, style, comma):
    text = {
        "plain": repr(value),
        "grouped": f"{value:,.2f}",
        "money": f"{'-' * (value < 0)}€{abs(value):,.2f}",
        "accounting": f"({-value:,.2f})" if value < 0 else f"{value:,.2f}",
        "minus": repr(value).replace("-", "\N{MINUS SIGN}"),
        "percent": f"{value * 100:.0f}%",
        "exponent": f"{value:.7E}",
    }[style]
    return text.translate(str.maketrans(",.", ".,")) if comma else text


def random_dialect(rows, rng):
    separator = rng.choice([",", ";", "\t", "|", " "])
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    ending = rng.choice(["\n", "\r\n"] + ["\r"] * (encoding != "cp1252"))
    styles = ["plain", "grouped", "money", "accounting", "percent", "exponent"] + ["minus"] * (encoding != "cp1252")
    style, comma = rng.choice(styles), separator == ";" or rng.random() < 0.2
    mark = rng.choice(MISSING[separator == " " :])
    table = [[rng.choice([name, name.upper(), f" {name.title()} "]) for name in ("arm", "outcome", "batch")]]
    for index, (arm, outcome, day) in enumerate(rows):
        number = mark if outcome is None else spell_number(outcome, style, comma)
        date = day.strftime(rng.choice(["%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]))
        table.append([f"{arm.upper()} " if index == 12 else arm, number, date])
    table[-1][2] = "01/13/2025"  # settles month first
    if rng.random() < 0.3:
        table[1:] = table[:0:-1]
    if separator == " ":
        table = [[cell.strip() for cell in row] for row in table]
    elif rng.random() < 0.3:
        table = [[str(index or ""), *row] for index, row in enumerate(table)]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(table)
    lines = text.getvalue().splitlines()
    for _ in range(rng.randrange(3)):
        lines.insert(rng.randrange(len(lines) + 1), rng.choice(["", separator * 2, separator * 5, "  "]))
    title = rng.choice([[], [f"sep={separator}"], ["Treatment outcome report, spring", ""], ["# made today"]])
    content = (ending.join(title + lines) + rng.choice(["", ending])).encode(encoding)
    return gzip.compress(content) if rng.random() < 0.2 else content


def assert_same(log, rows):
    assert log.arms == tuple(ARMS)
    assert [log.arms[code] for code in log.arm] == [row[0] for row in rows]
    assert [log.batch.names[code] for code in log.batch.codes] == [str(row[2]) for row in rows]
    (outcome,) = log.outcomes.values()
    np.testing.assert_allclose(outcome, np.array([row[1] for row in rows], dtype=float), rtol=1e-14)
    assert not log.dropped


@pytest.mark.parametrize("seed", range(200))
def test_random_dialects_give_one_table(tmp_path, seed):
    rng = random.Random(seed)
    rows = clean_rows(rng)
    (tmp_path / "log.csv").write_bytes(random_dialect(rows, rng))
    assert_same(read_log(tmp_path / "log.csv", Columns()), rows)


@pytest.mark.parametrize("kind", ["frame", "parquet", "dta", "xlsx"])
def test_typed_formats(tmp_path, kind):
    rows = clean_rows(random.Random(0))
    frame = pd.DataFrame(rows, columns=["arm", "outcome", "batch"]).astype(
        {"arm": "category", "batch": "datetime64[s]"}
    )
    path = tmp_path / f"log.{kind}"
    if kind != "frame":
        {"parquet": frame.to_parquet, "dta": frame.to_stata, "xlsx": frame.to_excel}[kind](path)
    assert_same(read_log(frame if kind == "frame" else path, Columns()), rows)


def test_stata_value_labels_name_the_arms_and_leave_outcomes_numeric(tmp_path):
    frame = pd.DataFrame({"treat": [0, 1, 0, 1], "y": [1, 2, 3, 1]})
    labels = {"treat": {0: "Waiting list", 1: "Cash"}, "y": {1: "low", 2: "middle", 3: "high"}}
    frame.to_stata(tmp_path / "log.dta", value_labels=labels)
    log = read_log(tmp_path / "log.dta", Columns())
    assert log.arms == ("Waiting list", "Cash")
    assert log.outcomes["y"].tolist() == [1, 2, 3, 1]


def test_a_workbook_needs_a_choice_only_between_sheets_that_fit(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "log.xlsx"
    book.active.append(["Read me first"])
    for title, last in ("pilot", 4), ("main", 40):
        page = book.create_sheet(title)
        for row in ["Results"], [], ["arm", "outcome"], [0, 1], [1, 2], [0, 3], [1, last]:
            page.append(row)
        book.save(path)
        if title == "pilot":
            assert read_log(path, Columns()).outcomes["outcome"][-1] == 4
    with pytest.raises(NeymanError, match="--sheet: pilot, main"):
        read_log(path, Columns())
    assert read_log(DataFile(path, sheet="main"), Columns()).outcomes["outcome"][-1] == 40


def test_standard_input_and_the_clean_path_stays_light():
    script = (
        "import sys; from neyman_cli.tables.experiments import Columns, read_log;"
        "print(read_log('-', Columns()).arms, {'pandas', 'pyarrow.compute', 'ftfy'} & set(sys.modules))"
    )
    text = "unit,arm,outcome\n1,a,1\n2,b,2\n3,a,\n4,b,4\n"
    done = subprocess.run([sys.executable, "-c", script], input=text, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "('a', 'b') set()"


def test_a_named_encoding(tmp_path):
    (tmp_path / "log.csv").write_bytes("arm,outcome\nłódź,1\ncontrol,2\n".encode("cp1250"))
    assert read_log(DataFile(tmp_path / "log.csv", encoding="cp1250"), Columns()).arms == ("control", "łódź")


def test_untidiness_far_below_the_header(tmp_path):
    rows = "a,1.5\nb,2.5\n" * 200_000
    (tmp_path / "log.csv").write_bytes(f'arm,outcome\n{rows},\nA,NA\né,"1,200.5"\né,3\n'.encode("cp1252"))
    log = read_log(tmp_path / "log.csv", Columns())
    assert log.arms == ("a", "b", "é")
    np.testing.assert_array_equal(log.outcomes["outcome"][-4:], [2.5, np.nan, 1200.5, 3])


@pytest.mark.parametrize("seed", range(10))
def test_mangled_files_give_a_table_or_a_message(tmp_path, seed):
    rng, path = random.Random(seed), tmp_path / "log.csv"
    pieces = [b'"', b",", b";", b"\n", b"\r", b"\t", b" ", b"\0", b"\xff", b"-", b"e999", b"%", b"(", b"Total", b"p_"]
    answered = 0
    for _ in range(int(os.environ.get("NEYMAN_FUZZ_ROUNDS", 40))):
        content = bytearray(random_dialect(clean_rows(rng), rng))
        for _ in range(rng.randrange(1, 4)):
            start = rng.randrange(rng.choice([40, len(content) + 1]))
            content[start : start + rng.choice([0, 1, 5, 10_000])] = rng.choice([b"", *pieces])
        path.write_bytes(content)
        try:
            answered += len(read_log(path, Columns()).arm) > 0
        except NeymanError as error:
            answered += "log.csv" in str(error)
    assert answered == int(os.environ.get("NEYMAN_FUZZ_ROUNDS", 40))
