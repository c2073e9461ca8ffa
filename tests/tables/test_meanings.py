"""What cells and columns are taken to mean, and what is refused."""

import gzip

import numpy as np
import pandas as pd
import pytest

from neyman_cli import DataFile, NeymanError
from neyman_cli.model.data import ArmSummary, Dropped, Labels, Log, PotentialOutcomes, Repeats
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_beliefs, read_experiment, read_log
from neyman_cli.tables.writing import write_table


@pytest.fixture
def saved(tmp_path):
    def save(text, **hints):
        """`/` ends a line in these short tables, unless they have line ends of their own."""
        (tmp_path / "log.csv").write_text(text if "\n" in text else text.replace("/", "\n"), encoding="utf-8")
        return DataFile(tmp_path / "log.csv", **hints)

    return save


@pytest.fixture
def read(saved):
    return lambda text, **columns: read_experiment(
        saved(text), Columns(**columns), (Log, ArmSummary, PotentialOutcomes)
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("arm,y/0,yes/1,No/0,TRUE/1,0", [1, 0, 1, 0]),
        ("arm,y/0,12.5%/1,0", [0.125, 0]),
        ('arm,y/0,"$1,250"/1,$980', [1250, 980]),
        ('arm,y/0,"1,250"/1,"2,000,000"', [1250, 2e6]),
        ('arm,y/0,"12,34,567"/1,1.5', [1234567, 1.5]),
        ("arm;y/0;1 250,5/1;1'000", [1250.5, 1000]),
        ("arm;y/0;1,250/1;2,375", [1.25, 2.375]),
        ("arm;y/0;1.250/1;0.375", [1.25, 0.375]),
        ("arm,y/0,1.250/1,980", [1.25, 980]),
        ("arm,y/0,1000000000000.25/1,0.1234567890123456e-12", [1e12 + 0.25, 0.1234567890123456e-12]),
        ('"arm" "y"/"1" "a b" 1/"2" "c" 2', [1, 2]),
    ],
)
def test_typed_numbers(read, text, expected):
    assert read(text).outcomes["y"].tolist() == expected


@pytest.mark.parametrize(("decimal", "expected"), [("point", 1250), ("comma", 1.25)])
def test_the_decimal_hint_settles_it(saved, decimal, expected):
    assert read_log(saved('arm,y/0,"1,250"/1,980', decimal=decimal), Columns()).outcomes["y"][0] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("arm,y/", "no rows"),
        ("0,1.5/1,2.5/0,3", "no header"),
        ("arm,spend/0,1/1,2", "Name it with --outcome. Its columns are: arm, spend"),
        ("Title/arm;spend/0;1,5/1;2,5", "Its columns are: arm, spend"),
        ("arm,group,y/0,1,1/1,0,2", "arm, group could each be the arm"),
        ("arm,y,y/0,1,1/1,0,2", "'y' 2 times"),
        ("Title//arm,y/0,1//1,oops", "line 6, column 'y': 'oops' is not a number"),
        ("arm,y/0,1/1,-Inf", "line 3, column 'y': '-inf' is infinite"),
        ("arm,y/0,1/1,1e99", "limit"),
        ("arm,y/0,1/1,-", "'-' is not a number"),
        ('arm,y/0,"1,250"/1,980', "two ways"),
        ("arm;y/0;1.250/1;980", "two ways"),
        ("arm\ty/0\t1.250/1\t980", "two ways"),
        ("arm;y/0;1.5/1;2,5/0;3,5", "line 2.*another decimal mark"),
        ("arm,y/0,5%/1,7", "no % sign"),
        ("arm,y/0,$5/1,€7", "mixes currencies"),
        ("arm,y/0,no/1,7/0,8", "'no' does not fit"),
        ("arm,y/0,1/1,2/arm,y/0,3", "repeats the header"),
        ("arm,y/0,1/1,2,5/0,3", "line 3.*has 3 cells and the header has 2"),
        ("arm,x,y/0,1,1/1,2,5/0,3", "line 4.*cut off"),
        ('arm,y,note/0,1,ok/1,2,"tall/0,3,ok/1,4,ok', "line 3: a quotation mark"),
        ('arm,y,note/0,1,ok/1,2,"tal', "line 3: a quotation mark"),
        ("arm,y/0,1/1,2/Total,3/0,1/1,1", "totals row"),
        ("name,arm,y/a,0,1/b,1,2/Grand total,,3", "totals row"),
        ("arm,y/0,1/0,2", "only the arm '0'"),
        ("arm,y/1,1/2,2/3,1/4,2/5,1", "ids or measurements"),
        ("arm,y,p/0,1,0.5/1,2,1.7", "line 3, column 'p': the probability 1.7"),
        ("arm,y,p/0,1,0.5/1,2,0", "had probability 0"),
        ("arm,y,p/0,1,0.5/1,2,", "probability is missing"),
        ("arm,y,p_0,p_1/0,1,0.5,0.5/1,2,0.5,0.4", "sum to 0.9"),
        ("arm,y,p_a,p_b/0,1,0.5,0.5/1,2,0.6,0.4", "not p_0, p_1"),
        ("arm,y,prob/0,1,0.4/1,2,0.6", "--p-treat prob or --p-drawn prob"),
        ("arm,y,p/0,1,0.4/1,2,0.3/2,1,0.3", "--p-drawn p"),
        ("arm,y,batch\n0,1,01/02/2024\n1,2,02/01/2024", "--dates day-first"),
        ("arm,y,batch\n0,1,13/02/2024\n1,2,02/14/2024", "not a date like the others"),
        ("y0,y1/1,2/3,", "line 3, column 'y1': the outcome is missing"),
        ("arm,n,mean,sd/a,5,1,-1/b,5,1,1", "negative"),
        ("arm,n,mean/a,5,1/b,5,1", "no 'sd' column"),
        ("arm,n,successes/a,5,6/b,5,1", "more than n"),
        ("arm,n,successes/a,5.5,1/b,5,1", "whole number"),
        ("arm,n,successes/a,5,1/b,5,1/A,3,1", "line 4.*repeats"),
        ("PK\x03\x04\x14\x00", "not plain text"),
    ],
)
def test_refusals_name_the_cause(read, text, cause):
    with pytest.raises(NeymanError, match=cause):
        read(text)


def test_limits_are_refused_before_the_table_is_read(tmp_path, read):
    (tmp_path / "line.gz").write_bytes(gzip.compress(b"arm,y\n" + b"7" * 20_000_000, 1))
    with pytest.raises(NeymanError, match="line is longer than the limit"):
        read_log(tmp_path / "line.gz", Columns())
    with pytest.raises(NeymanError, match="20,003 columns"):
        read("arm,y," + ",".join(f"x{index}" for index in range(20_001)) + "/")
    with pytest.raises(NeymanError, match="5,001 arms"):
        read("arm,y/" + "".join(f"a{index},1/" for index in range(5001)) * 2)


@pytest.mark.parametrize("suffix", ["parquet", "dta", "xlsx"])
def test_a_damaged_typed_file(tmp_path, suffix):
    (tmp_path / f"log.{suffix}").write_text("arm,y\n0,1\n")
    with pytest.raises(NeymanError, match="damaged, or not what its suffix says"):
        read_log(tmp_path / f"log.{suffix}", Columns())


@pytest.mark.parametrize(
    ("arms", "expected", "noted"),
    [
        ("drug placebo", ("placebo", "drug"), False),
        ("TRUE FALSE", ("FALSE", "TRUE"), False),
        ("SMS None", ("None", "SMS"), False),
        ("a_new old_control", ("old_control", "a_new"), False),
        ("v10 v9 v10", ("v9", "v10"), True),
        ("1.0 0 1 0.0", ("0", "1"), False),
        ("1.1 1.10", ("1.1", "1.10"), True),
    ],
)
def test_the_control(read, arms, expected, noted):
    log = read("arm,y/" + "".join(f"{arm},1/" for arm in arms.split()))
    assert log.arms == expected
    assert any("as the control" in note for note in log.notes) == noted


def test_no_row_is_lost_in_silence(read):
    log = read("name,arm,y,wave/a,0,1,1/b,,,/,,,/c,NA,2,1/d,1,NA,1/e,1,3,/f,1,.,2")
    assert log.dropped == [Dropped("missing arm", None, 2), Dropped("missing batch", "1", 1)]
    assert np.isnan(log.outcomes["y"]).tolist() == [False, True, True]
    assert "NA (1), . (1)" in " ".join(log.notes)


@pytest.mark.parametrize(
    ("batches", "expected"),
    [
        (["10", "9", "10"], ("9", "10")),
        (["wave 10", "Wave 9", "wave 10"], ("Wave 9", "wave 10")),
        (["pilot", "main", "main"], ("pilot", "main")),
        (["1/2/2024", "01/02/2024", "1/3/2024"], ("1/2/2024", "1/3/2024")),  # the same order either way
        (["30-Dec-24", "2 January 2025", "2024-12-30T00:00"], ("2024-12-30", "2025-01-02")),
    ],
)
def test_batch_order(read, batches, expected):
    rows = "".join(f"{index % 2},1,{batch}\n" for index, batch in enumerate(batches))
    assert read(f"arm,y,batch\n{rows}").batch.names == expected


def test_probability_forms_agree():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.6, 0.9, 500)
    arm = 1 * (rng.random(500) < p)
    drawn = np.where(arm, p, 1 - p)
    forms = [{"p": p}, {"p_drawn": drawn}, {"propensity": p}, {"prob": drawn}, {"p_0": 1 - p}, {"P_1": p, "p_0": 1 - p}]
    for form in forms:
        for control in "0", "1":
            log = read_log(pd.DataFrame({"arm": arm, "y": 1.0, **form}), Columns(control=control))
            np.testing.assert_allclose(log.p_drawn, drawn)
            np.testing.assert_allclose(log.probabilities[:, log.arms.index("1")], p)


def test_a_guessed_control_cannot_turn_the_probability_round():
    arm = np.where(np.random.default_rng(0).random(500) < 0.8, "cash", "waiting")
    with pytest.raises(NeymanError, match="--control waiting"):
        read_log(pd.DataFrame({"arm": arm, "y": 1.0, "p": 0.8}), Columns())


def test_rounded_probabilities_an_undrawn_arm_and_a_stray_column(read):
    log = read("arm,y,p_a,p_b,p_c/a,1,0.33,0.33,0.33/b,2,0.5,0.5,0")
    assert log.arms == ("a", "b", "c")
    np.testing.assert_allclose(log.p_drawn, [1 / 3, 0.5])
    assert "Not read as probabilities: p_value" in read("arm,y,p_value/0,1,0.2/1,2,0.7").notes[0]


def test_repeated_units(read):
    ids = ["7", "007", "", "", "start-of-id:1:end-of-id", "start-of-id:2:end-of-id", "NA"]
    text = "unit,arm,y/" + "".join(f"{unit},{index % 2},1/" for index, unit in enumerate(ids))
    assert read(text).repeats is None
    assert read(text + "007,1,2/007,0,2").repeats == Repeats(2, "007", in_two_arms=1, units=7)


def test_covariates_are_numbers_or_labels(read):
    log = read("arm,y,age,region/0,1,NA,north/1,2,$3,/1,2,4,South", covariates=["AGE", "region"])
    np.testing.assert_array_equal(log.covariates["age"], [np.nan, 3, 4])
    assert (log.covariates["region"].names, log.covariates["region"].codes.tolist()) == (("north", "South"), [0, -1, 1])
    with pytest.raises(NeymanError, match="'old' is not a number"):
        read("arm,y,age/0,1,30/1,2,old/1,2,41", covariates="age")


def test_other_shapes(read, saved):
    table = read("y_drug,y_placebo/1,2/3,4")
    assert (table.arms, table.values.tolist()) == (("placebo", "drug"), [[2, 4], [1, 3]])
    assert read("before,after/1,2", outcomes=["before", "after"]).arms == ("before", "after")
    summary = read("arm,n,successes/b,4,1/a,0,0")
    assert (summary.mean[0], summary.sd[0]) == (0.25, np.std([1, 0, 0, 0], ddof=1))
    assert read_beliefs(saved("arm,mean,sd,noise sd/b,1,2,3/a,4,5,6")).arms == ("b", "a")


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet"])
def test_written_tables_come_back_unchanged(tmp_path, name):
    arms = ("-1", "=SUM(A1)", 'say "hi", then')
    values = np.array([-0.1 - 0.2, 1e-300, np.nan])
    write_table(tmp_path / name, {"unit": ["@a", "'=b", "007"], "arm": Labels(np.arange(3), arms), "y": values})
    log = read_log(tmp_path / name, Columns())
    assert log.arms == arms
    np.testing.assert_array_equal(log.outcomes["y"], values)
    if name == "out.csv":
        assert pd.read_csv(tmp_path / name)["arm"].tolist() == ["-1", "'=SUM(A1)", arms[2]]


@pytest.mark.parametrize("rows", ['a,"12,500",980\nb,"2,000","1,001"', "a;12.500;980\nb;2.000;1.001"])
def test_a_count_cannot_have_decimals_so_its_mark_is_for_thousands(tmp_path, rows):
    (tmp_path / "arms.csv").write_text(f"{rows[1].join(['arm', 'n', 'successes'])}\n{rows}\n")
    assert read_experiment(tmp_path / "arms.csv", Columns()).n.tolist() == [12_500, 2000]
