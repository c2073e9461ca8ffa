"""A roster comes back as it was, in every format."""

import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from neyman_cli import NeymanError
from neyman_cli.model.data import Labels
from neyman_cli.tables.rosters import read_roster
from neyman_cli.tables.writing import as_frame, table_draft, write_table

ROSTER = """unit,full name,income,phone,plot,size,card
007,"Ñ, ""Jo""\",-1.50,+254712,1.1,3,1234567890123456789
7,'=1+1,NA,0712,1.10,,2
NA,<r>x</r>,2e-05,712,2,25471234567,3
"""
TYPED = {
    "unit": ["007", "7", "NA"],
    "full name": ['Ñ, "Jo"', "=1+1", "<r>x</r>"],
    "income": [-1.5, None, 2e-5],
    "phone": ["+254712", "0712", "712"],
    "plot": ["1.1", "1.10", "2"],
    "size": [3, None, 25471234567],
    "card": ["1234567890123456789", "2", "3"],
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "roster.csv").write_text(content, encoding="utf-8")
        return tmp_path / "roster.csv"

    return save


def cells(frame):
    return {name: [None if pd.isna(cell) else cell for cell in frame[name]] for name in frame}


def test_text_comes_back_byte_for_byte(saved, tmp_path):
    table = read_roster(saved(ROSTER)).table
    write_table(tmp_path / "out.csv", table)
    write_table(tmp_path / "out.csv.gz", table)
    assert (
        (tmp_path / "out.csv").read_bytes()
        == gzip.decompress((tmp_path / "out.csv.gz").read_bytes())
        == ROSTER.encode()
    )
    assert read_roster(tmp_path / "out.csv.gz").table.equals(table)


def test_plain_numbers_become_numbers_and_text_stays_text(saved, tmp_path):
    table = read_roster(saved(ROSTER)).table
    for suffix in "parquet", "dta", "xlsx":
        write_table(tmp_path / f"out.{suffix}", table)
    assert cells(as_frame(table)) == cells(pd.read_parquet(tmp_path / "out.parquet")) == TYPED
    assert list(cells(pd.read_stata(tmp_path / "out.dta")).values()) == list(TYPED.values())
    columns = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns)
    assert {name.value: [cell.value for cell in column] for name, *column in columns} == TYPED
    assert {cell.data_type for column in columns for cell in column} == {"s", "n"}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "dta", "xlsx"])
def test_a_frames_types(tmp_path, suffix):
    frame = pd.DataFrame(
        {
            "unit": [2**60, 2**60 + 1],
            "day": [datetime.date(2024, 3, 1), None],
            "at": pd.to_datetime(["2024-03-01 10:30", None]),
            "class": pd.Categorical(["b", None]),
            "share": np.array([0.1, np.nan], np.float32),
            "mixed": [1, "x"],
            "nothing": [None, None],
        }
    )
    write_table(
        tmp_path / f"out.{suffix}", read_roster(frame).with_columns({"arm": Labels(np.array([1, 0]), ("0", "1"))})
    )
    back = read_roster(tmp_path / f"out.{suffix}")
    share = str(float(np.float32(0.1))) if suffix == "dta" else "0.1"  # the same number, stored as a double
    first = [str(2**60), "2024-03-01", "2024-03-01 10:30:00", "b", share, "1", "", "1"]
    assert back.header == [*frame, "arm"]
    assert [back.texts(name).to_pylist()[0] for name in back.header] == first
    assert [back.texts(name).to_pylist()[1] for name in back.header] == [str(2**60 + 1), *[""] * 4, "x", "", "0"]


def test_a_stata_roster_keeps_its_labels_and_formats(tmp_path):
    frame = pd.DataFrame({"unit": [1, 2], "sex": [1, 2], "age": [30, 99], "month": [720, 721]})
    facts = {"variable_value_labels": {"sex": {1: "man", 2: "woman"}, "age": {99: "99 or more"}}}
    pyreadstat.write_dta(
        frame, tmp_path / "in.dta", column_labels={"sex": "Sex"}, variable_format={"month": "%tm"}, **facts
    )
    table = read_roster(tmp_path / "in.dta").with_columns({"p_no cash": np.full(2, 1 / 3)})
    write_table(tmp_path / "out.dta", table)
    back, found = pyreadstat.read_dta(tmp_path / "out.dta")
    assert cells(back) == cells(frame) | {"p_no_cash": [1 / 3] * 2}
    assert found.variable_value_labels == facts["variable_value_labels"]
    assert found.column_labels == [None, "Sex", None, None, "p_no cash"]
    assert found.original_variable_types["month"] == "%tm"
    assert as_frame(table).iloc[1, 1:3].tolist() == ["woman", 99]


@pytest.mark.parametrize(
    ("name", "columns", "cause"),
    [
        ("out.xlsx", {"a": np.zeros(2**20)}, "a sheet holds 1,048,575"),
        ("out.xlsx", {"a": ["x" * 2**15]}, "32,767 characters"),
        ("out.dta", {"a b": ["x"], "a-b": ["y"]}, "both be named a_b"),
        ("out.json", {"a": ["x"]}, "must end in"),
    ],
)
def test_a_formats_limits(tmp_path, name, columns, cause):
    with pytest.raises(NeymanError, match=cause):
        write_table(tmp_path / name, columns)
    assert not list(tmp_path.iterdir())


def test_a_draft_appears_only_on_success(tmp_path):
    with pytest.raises(NeymanError, match=r"^no$"), table_draft(tmp_path / "out.csv", {"a": ["x"]}):
        raise NeymanError("no")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "header", "rows"),
    [
        ("name\nAnn Lee\nBo\nCy Ray\nDi Fox\n", ["name"], 4),
        ("Census 2024\n\nname;income\nAnn Lee;1,5\nBo;2\n", ["name", "income"], 2),
        (",name,,\n0,Ann,,\n1,Bo,,\n", ["column_1", "name"], 2),
        ("name,2019,2020\nAnn,1,2\n", ["name", "2019", "2020"], 1),
    ],
)
def test_a_roster_needs_no_ids(saved, content, header, rows):
    roster = read_roster(saved(content))
    assert (roster.table.column_names, roster.rows, roster.ids) == (header, rows, None)


def test_numbers_and_ids_as_people_type_them(saved):
    roster = read_roster(saved("Roster\n\nunit;Monthly income\n007;-2,5\nNA;1.200,5\n 7 ;\nA b;1\n"))
    assert roster.ids.to_pylist() == ["007", "NA", "7", "A b"]
    np.testing.assert_array_equal(
        roster.numbers(roster.column("monthly_income", "--balance")), [-2.5, 1200.5, np.nan, 1]
    )
    floats = pa.table({"unit": [10203040501.0, 7.0, 1.5]})
    assert read_roster(floats).ids.to_pylist() == ["10203040501", "7", "1.5"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("plot id\nHH 001\nXX 001\n", "--unit 'plot id'"),
        ("unit,name\n1,a\n,b\n", "line 3.*missing"),
        ("unit,name\n1,a\n#N/A,b\n", "line 3.*missing id"),
        ("unit,name\n1,a\n2.54712E+11,b\n", "line 3.*lost digits"),
        ("unit,name\n1,a\nunit,name\n2,b\n", "line 3.*header"),
        ("\ufeffunit,name\n1,a\n\ufeffunit,name\n2,b\n", "line 3.*header"),
        ("\ufeffname,age\na,1\n\ufeffname,age\nb,2\n", "line 3.*header"),
        ("unit,name\n1,a\n2,b\n,\nSource: census,\n", "line 5.*a note"),
        ("name,age\na,1\nSource: census,\n", "a note"),
        ("name,size\na,1\nb,2\nTotal people,3\n", "totals row"),
        ("1001\n1002\n", "no header"),
        ("unit\na\nA\nb\na\n", "line 5.*on line 2 too"),
    ],
)
def test_a_roster_makes_no_false_units(saved, content, cause):
    with pytest.raises(NeymanError, match=cause):
        read_roster(saved(content)).refuse_repeats()


def test_a_column_is_never_replaced(saved):
    with pytest.raises(NeymanError, match="already has the column 'Arm'"):
        read_roster(saved("unit,Arm\n1,a\n")).with_columns({"arm": ["b"]})
