"""Ordinary files that a plain reading gets wrong without a word."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from neyman_cli import NeymanError, analyze
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_log
from neyman_cli.tables.rosters import read_roster

TRIAL = pd.DataFrame(
    {"id": range(1, 41), "arm": [0, 1] * 20, "outcome": [0, 1, 0, 1, 1, 1, 0, 0] * 5, "age": range(40)}
)


def written(folder, text):
    (folder / "file.csv").write_text(text)
    return folder / "file.csv"


def stata(folder, frame, **value_labels):
    frame.to_stata(folder / "file.dta", value_labels=value_labels, write_index=False)
    return folder / "file.dta"


def effect(data, **options):
    return analyze(data, **options).rows[0]["estimate"]


def test_a_separator_after_each_row_shifts_no_column(tmp_path):
    header, rows = TRIAL.to_csv(index=False).split("\n", 1)
    assert effect(written(tmp_path, header + "\n" + rows.replace("\n", ",\n"))) == approx(0.5)


def test_quotes_after_a_comma_and_a_space(tmp_path):
    rows = "".join(f'{row.id}, "{["old", "new"][row.arm]}", {row.outcome}\n' for row in TRIAL.itertuples())
    assert effect(written(tmp_path, "id, arm, outcome\n" + rows)) == approx(0.5)


@pytest.mark.parametrize("marks", [{5: '"', 30: '"'}, {5: '"', 6: '"'}, {5: '"he said', 9: 'tv 32"'}])
def test_stray_quotes_do_not_swallow_rows(tmp_path, marks):
    rows = "".join(f"{row % 2},{row},{marks.get(row, 'ok')}\n" for row in range(40))
    with pytest.raises(NeymanError, match="line 7: a quotation mark"):
        analyze(written(tmp_path, "arm,outcome,note\n" + rows))


def test_an_address_over_two_lines_is_one_cell(tmp_path):
    assert read_roster(written(tmp_path, 'unit,address\n1,"Main St\nTown, State"\n2,none\n')).rows == 2


def test_stata_labels_say_what_the_numbers_mean(tmp_path):
    coded = TRIAL.assign(outcome=2 - TRIAL.outcome)
    assert effect(stata(tmp_path, coded, outcome={1: "Yes", 2: "No"})) == approx(0.5)
    assert "1 = 'Good'" in analyze(stata(tmp_path, coded, outcome={1: "Good", 2: "Bad"})).notes[0]
    with pytest.raises(NeymanError, match="2 = 'Refused'"):
        analyze(stata(tmp_path, coded, outcome={2: "Refused"}))
    with pytest.raises(NeymanError, match="same label"):
        analyze(stata(tmp_path, TRIAL, arm={0: "a", 1: "a"}))


def test_numbered_categories_are_not_a_line(tmp_path):
    frame = TRIAL.assign(region=[1, 1, 2, 2, 3, 3, 1, 2, 3, 3] * 4).assign(
        outcome=lambda d: d.outcome + 10 * (d.region == 2)
    )
    expected = effect(frame.assign(region=frame.region.map({1: "n", 2: "s", 3: "e"})), covariates="region")
    for data in frame.astype({"region": "category"}), stata(tmp_path, frame, region={1: "n", 2: "s", 3: "e"}):
        assert effect(data, covariates="region") == approx(expected)


def test_the_types_of_pandas():
    months = pd.period_range("2020-01", periods=2, freq="M").repeat(20)
    frame = TRIAL.assign(batch=months, arm=pd.cut(TRIAL.arm, [-1, 0, 1]), outcome=TRIAL.outcome.astype("Sparse[int]"))
    assert effect(frame, control="(-1, 0]") == approx(0.5)
    with pytest.raises(NeymanError, match="holds times"):
        analyze(TRIAL.assign(outcome=pd.to_timedelta(TRIAL.outcome, unit="s")))


@pytest.mark.parametrize(
    "names",
    [
        ["Dec-23", "Jan-24"],
        ["12/2023", "01/2024"],
        ["Q4 2023", "Q1 2024"],
        ["Nov 30", "Dec 15", "Jan 5", "Jan 9"],
        ["Dec 2023", "Jan 2024"],
    ],
)
def test_batches_keep_their_order_over_a_new_year(names):
    log = read_log(TRIAL.assign(batch=np.repeat(names, 40 // len(names))), Columns())
    assert log.unit.to_pylist()[0] == "1"
    assert (np.diff(log.batch.codes) >= 0).all()
