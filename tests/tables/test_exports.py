"""What warehouses, survey tools and other frame libraries hand over."""

import datetime
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import parquet

from neyman_cli import DataFile, NeymanError
from neyman_cli.tables import text
from neyman_cli.tables.arms import named_control
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_experiment, read_log
from neyman_cli.tables.formats import open_sheet
from neyman_cli.tables.labels import MANY_IDS, read_blocks, read_labels
from neyman_cli.tables.numbers import read_numbers
from neyman_cli.tables.rosters import read_roster

TRIAL = pd.DataFrame({"arm": ["control", "control", "new", "new"], "outcome": [1.125, 2, 4, 8]})
CSV = TRIAL.to_csv(index=False)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def assert_is_the_trial(data, arms=("control", "new"), **columns):
    log = read_log(data, Columns(**columns))
    assert (log.arms, log.arm.tolist(), log.outcome.tolist()) == (arms, [0, 0, 1, 1], [1.125, 2, 4, 8])
    return log


def sheet_of(data):
    return open_sheet(data, lambda header: "arm" in header)


def test_decimals_and_uuids(tmp_path):
    ids, exact = [uuid.UUID(int=number) for number in range(4)], pa.decimal128(38, 9)
    columns = {
        "unit": pa.array([unit.bytes for unit in ids], pa.uuid()),
        "arm": pa.array(map(Decimal, "0011"), exact),
        "outcome": pa.array(map(Decimal, TRIAL.outcome), exact),
    }
    parquet.write_table(pa.table(columns), tmp_path / "log.parquet")
    assert_is_the_trial(tmp_path / "log.parquet", ("0", "1"))
    assert read_roster(tmp_path / "log.parquet").ids.to_pylist() == list(map(str, ids))


def test_periods_and_a_colon_in_the_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRIAL.assign(batch=pd.PeriodIndex(["2023-12", "2024-01"] * 2, freq="M")).to_parquet(tmp_path / "at-10:30.parquet")
    assert read_log("at-10:30.parquet", Columns()).batch.names == ("2023-12", "2024-01")


@pytest.mark.parametrize("ids", [pd.RangeIndex(101, 105), pd.Index([101, 102, 103, 104]), pd.Index(list("abcd"))])
def test_ids_in_the_index(tmp_path, ids):
    TRIAL.set_index(ids.rename("user_id")).to_parquet(tmp_path / "log.parquet")
    assert read_roster(tmp_path / "log.parquet").ids.to_pylist() == list(map(str, ids))


def test_a_partitioned_folder(tmp_path):
    TRIAL.assign(site="007").to_parquet(tmp_path / "log", partition_cols=["arm", "site"])
    (tmp_path / "log" / "_SUCCESS").touch()
    assert_is_the_trial(tmp_path / "log")
    assert read_roster(tmp_path / "log").texts("site").to_pylist() == ["007"] * 4
    next((tmp_path / "log" / "arm=new").rglob("*.parquet")).write_bytes(b"cut off")
    with pytest.raises(NeymanError, match="damaged"):
        read_log(tmp_path / "log", Columns())
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "log.csv").write_text(CSV)
    with pytest.raises(NeymanError, match="no Parquet files"):
        read_log(tmp_path / "other", Columns())


@pytest.mark.parametrize("arm_type", [pl.String, pl.Categorical, pl.Enum(["new", "control", "unused"])])
def test_polars_and_arrow_frames(arm_type):
    frame = pl.DataFrame(TRIAL.to_dict("list")).cast({"arm": arm_type}).with_columns(unit=pl.Series(list("abcd")))
    for data in frame, frame.to_arrow():
        assert_is_the_trial(data)
        assert read_roster(data).texts("arm").to_pylist() == TRIAL.arm.tolist()
    with pytest.raises(NeymanError, match=r"collect\(\)"):
        read_log(frame.lazy(), Columns())


@pytest.mark.parametrize(("suffix", "write"), [("sav", pyreadstat.write_sav), ("dta", pyreadstat.write_dta)])
def test_labels_of_values_and_of_variables(tmp_path, suffix, write):
    path, labels = tmp_path / f"log.{suffix}", {"arm": {0: "Standard", 1: "No fee"}}
    write(TRIAL.assign(arm=[0, 0, 1, 1]), path, column_labels={"outcome": "Profit"}, variable_value_labels=labels)
    assert_is_the_trial(path, ("Standard", "No fee"))
    assert sheet_of(path).titles == {"outcome": "Profit"}


def test_what_spss_declares_missing_is_missing(tmp_path):
    pyreadstat.write_sav(TRIAL, tmp_path / "log.sav", missing_ranges={"outcome": [8]})
    np.testing.assert_array_equal(read_log(tmp_path / "log.sav", Columns()).outcome, [1.125, 2, 4, np.nan])


def test_archives(tmp_path):
    def zipped(**members):
        with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return tmp_path / "log.zip"

    assert_is_the_trial(zipped(**{"data/log.csv": CSV, "README.txt": "Hello", "__MACOSX/data/._log.csv": "x"}))
    assert_is_the_trial(zipped(**{"log.parquet": TRIAL.to_parquet()}))
    TRIAL.to_stata(tmp_path / "log.dta")
    assert_is_the_trial(zipped(**{"log.dta": (tmp_path / "log.dta").read_bytes()}))
    with pytest.raises(NeymanError, match=r"2 tables \(a.csv, b.csv\)"):
        read_log(zipped(**{"a.csv": CSV, "b.csv": CSV}), Columns())


def test_a_hint_without_effect_is_refused(saved):
    typed = saved(TRIAL.to_parquet(), "log.parquet")
    for hint, file in ("sheet", saved(CSV)), ("sheet", typed), ("encoding", typed), ("decimal", typed):
        with pytest.raises(NeymanError, match=f"--{hint} has no effect"):
            read_log(DataFile(file, **{hint: "comma"}), Columns())
    with pytest.raises(NeymanError, match="--dates has no effect"):
        read_experiment(DataFile(saved("arm,n,successes\na,9,1\nb,9,2\n"), dates="day-first"), Columns())
    as_text = TRIAL.assign(outcome=["1,125", "2", "4", "8"]).to_parquet()
    assert_is_the_trial(DataFile(saved(as_text, "text.parquet"), decimal="comma"))


@pytest.mark.parametrize("ending", ["\n", "\r"])
@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "cp1252"), ("utf-8", "utf-8")])
def test_bytes_of_another_encoding_garble_no_label(saved, encodings, ending):
    lines = [f"{line},note{ending}" for line in CSV.replace("new", "traité").splitlines()]
    content = "".join(lines[:-1]).encode(encodings[0]) + lines[-1].encode(encodings[1])
    log = assert_is_the_trial(saved(content.replace(b"2.0,note", b"2.0,caf\xc3")), ("control", "traité"))
    assert "first on line 3" in log.notes[0]


def test_a_survey_exports_header_rows(saved):
    header, rows = CSV.split("\n", 1)
    path = saved(
        f'{header}\nCondition,"How much,\nin all?"\n"{{""ImportId"":""FL_1""}}","{{""ImportId"":""Q1""}}"\n{rows}'
    )
    assert_is_the_trial(path)
    assert sheet_of(path).titles["arm"] == "Condition"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,5.6,1\n0,6.9,0\n1,7.1,0\n", "no header"),
        ("u1,control,5\nu2,new,6\nu3,control,7\n", "no header"),
        ("treatment,2019,2020\ntreatment,5,1\ncontrol,6,1\n", "no outcome column"),
        ("arm,y\nCondition,Spend\na,1\nb,2\na,1\n", "line 2.*second header"),
        ("arm,y,x\nCondition,Spend,Age\na,1,2\nb,2,2\na,1,2\n", "second header"),
        ("arm,n,successes\na,10,1\nb,10,2\nTotal care,20,3\n", "totals row"),
        ("arm,n,successes\na,10,1\na total,10,1\nb,10,2\n", "totals row"),
        ("arm,y,village\na,1,2.54712E+11\nb,2,2.54713E+11\n", "lost digits"),
    ],
)
def test_the_cause_is_named(saved, content, cause):
    with pytest.raises(NeymanError, match=cause):
        read_experiment(saved(content), Columns(cluster="village" if "village" in content else None))


def test_a_formatted_covariate_is_still_a_number(saved):
    rows = "a;1;1\xa0821,5\nb;2;2\u202f000\nA.;3;64,5-\n\uff42;4;7\n"
    log = read_log(saved(f"arm;y;income\n{rows}"), Columns(covariates="income"))
    assert log.covariates["income"].tolist() == [1821.5, 2000, -64.5, 7]
    assert log.arm.tolist() == [0, 1, 0, 1]


def test_a_quoted_cell_that_holds_what_looks_like_a_row(saved):
    log = read_log(saved('arm,y,note\na,1,"he said\nb,2,tv 32"\na,3,\nb,4,\n'), Columns())
    assert len(log.arm) == 3
    assert any("line 2 takes in a line that looks like a row" in note for note in log.notes)


def test_arms_are_what_the_user_says(saved):
    summary = read_experiment(saved("arm,n,successes\ncontrol,100,10\ntotal care,100,15\n"), Columns())
    assert summary.arms == ("control", "total care")
    doses = pd.DataFrame({"dose": np.repeat(np.arange(25) / 8, 2), "y": np.arange(50)})
    assert len(read_log(doses, Columns(arm="dose")).arms) == 25


@pytest.mark.parametrize(
    ("arms", "control"),
    [
        (["Mens E-Mail", "No E-Mail", "Womens E-Mail"], 1),
        (["cash", "without_cash"], 1),
        (["Ads", "NoAds"], 1),
        (["No fee", "pure control"], 1),
        (["No. 1", "Nokia", "notice"], None),
        (["no ads", "no banner"], None),
    ],
)
def test_labels_that_mark_the_control(arms, control):
    assert named_control(arms) == control


@pytest.mark.parametrize("others", [3, MANY_IDS])
def test_ids_are_tidied_but_never_merged_by_case(others):
    cells = ["aB", "Ab", " aB", "7.0", "007", "NA", "", *map(str, range(others + 8))]
    sheet = sheet_of(pd.DataFrame({"arm": 0, "id": cells}))
    sheet.load(labels=["id"])
    ids = read_labels(sheet, "id", exact=True)
    assert [ids.names[code] if code >= 0 else None for code in ids.codes] == [
        *("aB", "Ab", "aB", "7", "007", None, None),
        *cells[7:],
    ]
    assert len(set(ids.names)) == len(ids.names)


def test_blocks_are_merged_by_case_only_if_they_are_words():
    columns = {"region": ["North", "north"], "pair": ["aB1", "Ab1"], "pair_id": ["aB", "Ab"]}
    sheet = sheet_of(pd.DataFrame(columns))
    sheet.load(labels=columns)
    assert [len(read_blocks(sheet, name).names) for name in columns] == [1, 2, 2]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("note", ["plain", '"two\nlines"', 'tv 32"'])
def test_cutting_a_file_into_pieces_changes_nothing(saved, monkeypatch, ending, note):
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 2048)
    rng = np.random.default_rng(0)
    arms, values = [f"é{code}" for code in rng.integers(0, 1 + np.arange(3000) // 3)], rng.normal(size=3000)
    notes = rng.choice([note, '"a\nb"' if '"' in note else "x", "x"], 3000)
    rows = [f"{row},{arms[row]},{values[row]},{notes[row]}{ending}" for row in range(3000)]
    rows.insert(2000, f",,,{ending}")
    sheet = sheet_of(saved(f"id,arm,y,note{ending}" + "".join(rows)))
    sheet.load(["y"], ["arm"], keys=["id"])
    labels = read_labels(sheet, "arm")
    assert [labels.names[code] for code in labels.codes] == arms
    assert read_numbers(sheet, "y").tolist() == values.tolist()
    assert "id" not in sheet.cells
    assert sheet.text.survey.lines == len(sheet.text.read().splitlines())


@pytest.mark.parametrize(
    ("ids", "kept"),
    [(["a", "", "", "b"], False), (["a", "b", "c", "a"], True), ([0, 1, 2, 0], True), ([0, 1, 2, 3], False)],
)
def test_keys_are_kept_only_if_one_repeats(saved, ids, kept):
    for data in TRIAL.assign(id=ids), saved(TRIAL.assign(id=ids).to_csv(index=False)):
        sheet = sheet_of(data)
        sheet.load(labels=["arm"], keys=["id"])
        assert ("id" in sheet.cells) == kept


def test_times_come_in_utc_and_kept_rows_keep_their_lines(saved):
    sheet = sheet_of(saved("arm,at,y\na,2024-01-01T10:00:00+02:00,1\n\nb,,2\nc,2024-01-02T00:00:00Z,x\n"))
    sheet.load(labels=["arm"], times=["at"])
    sheet.keep(np.array([True, False, True]))
    assert sheet.cells["at"].to_pylist() == [datetime.datetime(2024, 1, 1, 8), datetime.datetime(2024, 1, 2)]
    assert read_labels(sheet, "arm").names == ("a", "c")
    sheet.load(["y"])
    with pytest.raises(NeymanError, match="line 5"):
        read_numbers(sheet, "y")


def test_the_files_of_a_folder_may_differ(tmp_path):
    TRIAL[2:].astype({"outcome": int}).to_parquet(tmp_path / "0.parquet")
    TRIAL[:2].assign(site="north").to_parquet(tmp_path / "1.parquet")
    assert read_log(tmp_path, Columns()).outcomes["outcome"].tolist() == [4, 8, 1.125, 2]
    assert read_roster(tmp_path).texts("site").to_pylist() == ["", "", "north", "north"]
    TRIAL[:1].astype({"arm": "category", "outcome": str}).to_parquet(tmp_path / "2.parquet")
    assert read_log(tmp_path, Columns()).outcomes["outcome"].tolist() == [4, 8, 1.125, 2, 1.125]


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_a_versioned_table_is_not_read_as_its_files(tmp_path, log):
    TRIAL.to_parquet(tmp_path / "0.parquet")
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).touch()
    with pytest.raises(NeymanError, match="replaced rows"):
        read_log(tmp_path, Columns())


def test_a_web_page_that_is_called_a_workbook(tmp_path):
    TRIAL.to_html(tmp_path / "log.xls")
    with pytest.raises(NeymanError, match="web page"):
        read_log(tmp_path / "log.xls", Columns())
