"""The command `randomize`, from a roster to the analysis that it advises."""

import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from neyman_cli import randomize, read_result, render
from neyman_cli.designs.lottery import id_order

from command_line import SAMPLES, error_of, json_of, neyman, save_columns

BASELINE = SAMPLES / "baseline.csv"
DESIGN = {"arms": "control,cash,training", "block": "district", "cluster": "village", "balance": "profit_before,sector"}
FLAGS = [word for name, value in DESIGN.items() for word in (f"--{name}", value)]


def test_the_tutorial_draw_is_as_stored():
    table = randomize(BASELINE, seed=7, **DESIGN).to_frame()
    assert "".join(table.groupby("village")["arm"].first().str[1])[:30] == "orooororaaarraarooraraoaoaroar"
    assert (table.groupby(["district", "arm"])["village"].nunique() == 5).all()


def test_the_order_of_rows_and_columns_does_not_matter():
    roster = pd.read_csv(BASELINE)
    first = randomize(roster, **DESIGN)
    changed = DESIGN | {"balance": "sector,profit_before", "seed": first.options["seed"]}
    again = randomize(roster.sample(frac=1, random_state=0).iloc[:, ::-1], **changed).to_frame()
    assert again.sort_values("hhid")["arm"].tolist() == first.to_frame()["arm"].tolist()
    assert randomize(roster, **DESIGN).options["seed"] != first.options["seed"]


@pytest.mark.parametrize("longest", ["1000", "a long id"])
def test_shorter_ids_come_first(longest):
    assert id_order(pa.chunked_array([["10", longest], ["b", "é", "9"]])).tolist() == [4, 2, 0, 3, 1]


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".dta", ".xlsx"])
def test_the_roster_comes_back_as_it_was(tmp_path, suffix):
    ids, names = [f"{number:03}" for number in range(8)][::-1], [f"Ñ, {number}" for number in range(8)]
    roster, out = save_columns(tmp_path / "roster.csv", unit=ids, name=names), tmp_path / f"out{suffix}"
    randomize(roster, out, arms="cash,control,later", split="later=0,control=3,cash=1")
    text = {"dtype": {"unit": str}}
    read, options = {
        ".parquet": (pd.read_parquet, {}),
        ".dta": (pd.read_stata, {}),
        ".xlsx": (pd.read_excel, {**text, "engine": "calamine"}),
    }.get(suffix, (pd.read_csv, text))
    table = read(out, **options)
    assert (table["unit"].tolist(), table["name"].tolist()) == (ids, names)
    assert table["arm"].value_counts().to_dict() == {"control": 6, "cash": 2}
    assert table.iloc[0, 3:].to_dict() == {"p_control": 0.75, "p_cash": 0.25, "p_later": 0}


def test_the_printed_commands_run(tmp_path):
    out, saved = tmp_path / "my trial.csv", tmp_path / "draw.json"
    done = neyman("randomize", BASELINE, *FLAGS, "-o", out, "-o", saved)
    result = read_result(saved)
    assert render(result).split() == done.stdout.split()
    assert f"--seed {result.options['seed']}" in render(result, "markdown")
    table = pd.read_csv(out)
    table.assign(OUTCOME=table["profit_before"] + 50 * (table["arm"] == "cash") + table["hhid"] % 7).to_csv(
        out, index=False
    )
    rows = [row for row in json_of(*shlex.split(result.analysis)[1:])["estimates"] if row["primary"]]
    assert [round(row["estimate"]) for row in rows] == [50, 0]


def test_a_fresh_draw_never_replaces_an_earlier_one(tmp_path):
    asked = ["randomize", BASELINE, "--arms", "a,b", "-o", tmp_path / "out.csv"]
    seed, before = json_of(*asked)["options"]["seed"], (tmp_path / "out.csv").read_bytes()
    assert "Delete it" in error_of(*asked)
    assert neyman(*asked, "--seed", seed).exit_code == 0
    assert (tmp_path / "out.csv").read_bytes() == before


def test_a_printed_table_comes_with_its_seed():
    done = neyman("randomize", BASELINE, "--arms", "a,b")
    assert done.stdout.count("\n") == len(pd.read_csv(BASELINE)) + 1
    assert "The seed is" in done.stderr


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"v": "xxyz", "d": "1212"}, ["--cluster", "v", "--block", "d"], "'x' lies in two blocks"),
        ({"unit": "abca"}, [], "'a' is on line 2 too"),
        ({"unit": "abca", "v": "xxyy"}, ["--cluster", "v"], "'a' is on line 2 too"),
        ({"unit": "abcd", "Arm": "0101"}, [], "already has the column 'Arm'"),
        ({"unit": "abcd", "v": "xxxx"}, ["--cluster", "v"], "too few clusters"),
        ({"unit": "abcd"}, ["--split", "9,1"], "'b' could be left empty"),
        ({"unit": "abcd"}, ["--split", "1,1,1"], "3 shares for 2 arms"),
        ({"unit": "abcd", "d": ["1", "", "2", "2"]}, ["--block", "d"], "block is missing"),
        ({"unit": "abcd", "x": "5555"}, ["--balance", "x"], "same on every row"),
        ({"unit": "abcd"}, ["--balance", "x"], "no such column"),
    ],
)
def test_mistakes_are_named(tmp_path, columns, options, cause):
    assert cause in error_of("randomize", save_columns(tmp_path / "r.csv", **columns), "--arms", "a,b", *options)


def test_members_may_be_numbered_within_their_cluster():
    roster = pd.DataFrame({"home": np.arange(12) // 3, "id": np.arange(12) % 3})
    assert randomize(roster, arms="a,b", cluster="home").to_frame().groupby("home")["arm"].nunique().max() == 1
    assert len(randomize(roster[["home"]], arms="a,b", cluster="home", unit="home").to_frame()) == 12


def test_an_arm_without_a_share_is_not_the_control():
    assert "--control b" in randomize(pd.DataFrame({"unit": range(4)}), arms="control,b,c", split="0,1,1").analysis


def test_weak_designs_are_pointed_out():
    roster = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 9))).add_prefix("x")
    assert "cannot be balanced well" in " ".join(randomize(roster, arms="a,b", balance=list(roster)).notes)
    assert "too small to hold every arm" in " ".join(randomize(roster, arms="a,b", block="x0").notes)


def test_a_plain_draw_loads_neither_numba_nor_pandas(tmp_path):
    call = f"neyman_cli.randomize({str(BASELINE)!r}, {str(tmp_path / 'out.csv')!r}, arms='a,b', block='village')"
    code = f"import sys, neyman_cli; {call}; sys.exit(bool({{'numba', 'pandas', 'scipy'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
