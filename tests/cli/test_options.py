"""The rules that hold for every option, because each is declared once."""

import hashlib
import inspect
import os

import numpy as np
import pytest

import neyman_cli
from neyman_cli import NeymanError, analyze, plan
from neyman_cli.core.specs import split_list
from neyman_cli.options.registry import COMMANDS, options_of

from command_line import SAMPLES, error_of, json_of, neyman, save_columns

TRIAL = SAMPLES / "trial.csv"


@pytest.mark.parametrize(
    ("text", "whole", "items"),
    [
        ("a, b,c", (), ["a", "b", "c"]),
        ("clip-ogd:step=1,alpha=2,guarded", (), ["clip-ogd:step=1,alpha=2", "guarded"]),
        ("control=2,cash=1", (), ["control=2", "cash=1"]),
        ("Income, net,age", ("Income, net", "age"), ["Income, net", "age"]),
        ("Income, net:cap=0.9,name=x,age", ("Income, net",), ["Income, net:cap=0.9,name=x", "age"]),
    ],
)
def test_commas_split_lists_but_not_names_or_settings(text, whole, items):
    assert split_list(text, whole) == items


def test_a_list_may_be_repeated_or_given_with_commas():
    repeated = json_of("analyze", TRIAL, "--covariates", "baseline", "--covariates", "region")
    assert repeated == json_of("analyze", TRIAL, "--covariates", "baseline,region")
    assert repeated["options"]["covariates"] == ["baseline", "region"]


def test_a_column_may_have_a_comma_in_its_name(tmp_path):
    log = save_columns(tmp_path / "log.csv", arm=[0, 1] * 4, **{"Income, net": range(8)})
    assert json_of("analyze", log, "--outcome", "Income, net")["estimates"][0]["outcome"] == "Income, net"


@pytest.mark.parametrize("words", [["--alpha", 0.1, "--alpha", 0.1], ["--strict", "--strict"], ["--format", "csv"] * 2])
def test_any_other_option_is_given_once(words):
    assert "2 times" in error_of("analyze", TRIAL, *words)


def test_outputs_may_be_repeated(tmp_path):
    neyman("analyze", TRIAL, "-o", tmp_path / "a.json", "-o", tmp_path / "b.md")
    assert sorted(os.listdir(tmp_path)) == ["a.json", "b.md"]
    assert "same name" in error_of("analyze", TRIAL, "-o", tmp_path / "a.md", "-o", tmp_path / "a.md")


def test_numpy_values_are_taken():
    given = plan(sd=np.array([1, 3]), units=np.int64(400), alpha=np.float32(0.125))
    assert given.to_json() == plan(sd=[1, 3], units=400, alpha=0.125).to_json()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"alpha": "much"}, "--alpha must be a number"),
        ({"alpha": float("nan")}, "--alpha must be"),
        ({"planned_units": 2.5}, "whole number"),
        ({"strict": "no"}, "true or false"),
        ({"control": ["a", "b"]}, "one value"),
        ({"split": "control=1,2"}, "name each arm once"),
        ({"decimal": "dot"}, "point, comma"),
    ],
)
def test_a_value_of_the_wrong_kind_is_named(options, cause):
    with pytest.raises(NeymanError, match=cause):
        analyze(TRIAL, **options)


def test_a_hint_without_a_file_is_refused():
    assert "no effect" in error_of("plan", "--sd", 1, "--effect", 1, "--encoding", "cp1250")


def test_a_spec_holds_options_and_the_command_line_overrides_it(tmp_path):
    spec = tmp_path / "plan.toml"
    spec.write_bytes(
        b'\xef\xbb\xbfcovariates = ["baseline"]\r\nalpha = 0.2\r\nsplit = {control = 1, treatment = 1}\r\n'
    )
    found = json_of("analyze", TRIAL, "--spec", spec, "--alpha", 0.1)
    assert found["options"]["spec_sha256"] == hashlib.sha256(spec.read_bytes()).hexdigest()
    assert found["estimates"] == analyze(TRIAL, covariates="baseline", alpha=0.1).rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [("covariate = 'x'", "'covariate'"), ("alpha = ", "TOML"), ("[alpha]\nx = 1", "--alpha"), ("spec = 'x'", "'spec'")],
)
def test_a_bad_spec_is_named(tmp_path, text, cause):
    (tmp_path / "plan.toml").write_text(text)
    assert cause in error_of("analyze", TRIAL, "--spec", tmp_path / "plan.toml")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_function_documents_each_argument_and_an_example(name):
    function = getattr(neyman_cli, name)
    assert list(inspect.signature(function).parameters) == list(options_of(name).declared)
    assert all(f"\n    {option}: " in function.__doc__ for option in options_of(name).declared)
    assert f"neyman.{name}(" in function.__doc__


def test_a_word_with_a_dash_is_an_id(tmp_path):
    neyman("init", tmp_path, "--arms", "a,b", "--units", 10)
    assert [row["unit"] for row in json_of("assign", tmp_path, "-Nxh9Qz", "-oh")["assignments"]] == ["-Nxh9Qz", "-oh"]
    assert json_of("record", tmp_path, "-Nxh9Qz", "-5")["outcomes"][0]["new"] == 1
    assert "Examples:" in neyman("record", "-h").stdout


def test_a_file_name_in_another_encoding_gives_json(tmp_path):
    log = save_columns(tmp_path / os.fsdecode(b"caf\xe9.csv"), arm=[0, 1] * 4, outcome=range(8))
    assert json_of("analyze", log)["options"]["data"].endswith("caf?.csv")
