"""What all commands share, seen from a script."""

import inspect
import json
import os
import random
import resource
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import neyman_cli
from neyman_cli.designs.registry import DESIGNS
from neyman_cli.options.registry import COMMANDS
from neyman_cli.policies.registry import POLICIES

from command_line import SAMPLES, error_of, json_of, neyman

NEYMAN = Path(sys.executable).with_name("neyman")
TRIAL = SAMPLES / "trial.csv"


def process(*words, environment=None, **options):
    command = [NEYMAN, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (environment or {}), **options)


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"numpy", "pyarrow", "scipy"}),
        (["simulate", "--help"], {"numpy", "pyarrow", "scipy"}),
        (["analyze", TRIAL, "--format", "markdown"], {"numba", "matplotlib", "pandas"}),
        (["plan", "--sd", 1, "--effect", 1], {"numba", "matplotlib", "pandas"}),
    ],
)
def test_a_command_loads_only_what_it_needs(words, unwanted):
    done = process(*words, environment={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in loaded
    assert not loaded & unwanted


def test_version_and_completion():
    assert process("--version").stdout == f"neyman {neyman_cli.__version__}\n"
    for words, offered in ("neyman an", "analyze"), ("neyman analyze x --seq", "--sequential"):
        typed = {"_NEYMAN_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        assert process(environment=typed).stdout.split() == [offered]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_and_a_function(name):
    assert f"neyman {name}" in neyman(name, "--help").stdout.partition("Examples:")[2]
    assert inspect.signature(getattr(neyman_cli, name)).return_annotation is not inspect.Signature.empty


def test_methods_lists_every_design_and_policy():
    assert {*DESIGNS, *POLICIES} < {row["name"] for row in json_of("methods")["methods"]}


def test_json_starts_with_its_head_and_equals_the_api():
    printed = json.loads(process("analyze", "-", "--format", "json", input=TRIAL.read_text()).stdout)
    assert list(printed)[:4] == ["schema", "command", "version", "options"]
    assert printed["estimates"] == neyman_cli.analyze(TRIAL).rows


def test_piped_output_is_utf_8_in_any_locale():
    log = "arm,outcome\ncontrol,1\ncontrol,2\ntraité,4\ntraité,6\n"
    ascii_only = {"PYTHONIOENCODING": "ascii"}
    assert "traité" in process("analyze", "-", "--format", "csv", input=log, environment=ascii_only).stdout


def test_a_table_is_printed_as_csv_or_json():
    assert neyman("impute", TRIAL).stdout.startswith("unit,y_control,y_treatment")
    assert len(json_of("impute", TRIAL)["table"]) == 1000


@pytest.mark.parametrize("words", [["analyze", TRIAL], ["impute", TRIAL, "--copies", 50]])
def test_a_closed_pipe_ends_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([NEYMAN, *map(str, words)], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 0
    assert "Error" not in done.stderr


@pytest.mark.parametrize(
    ("command", "option"), [("analyze", "-o"), ("impute", "-o"), ("simulate", "--log-out"), ("report", "-o")]
)
def test_no_output_replaces_an_input(tmp_path, command, option):
    log = shutil.copy(TRIAL, tmp_path / "log.csv")
    (tmp_path / "link.csv").symlink_to(log)
    assert "overwrite" in error_of(command, log, option, tmp_path / "link.csv")
    assert log.read_bytes() == TRIAL.read_bytes()


def test_no_output_replaces_the_record_of_any_experiment(tmp_path):
    neyman_cli.init(tmp_path, arms=["a", "b"], units=10)
    assert "experiment's record" in error_of("impute", TRIAL, "-o", tmp_path / "outcomes.csv")


def test_a_failure_leaves_an_earlier_output_alone(tmp_path):
    (tmp_path / "result.json").write_text("earlier")
    error_of("analyze", TRIAL, "--outcome", "region", "-o", tmp_path / "result.json")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"result.json": "earlier"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
@pytest.mark.parametrize(
    "words",
    [
        ["impute", TRIAL, "--copies", 10**7],
        ["simulate", TRIAL, "--units", 10**10],
        ["simulate", TRIAL, "--reps", 10**8, "--units", 10**6],
        ["simulate", "--scenario", "gumbel", "--arms", 5000, "--batches", 1000],
        ["allocate", "--arms", 10**9],
        ["analyze", "line.csv"],
    ],
)
def test_input_past_a_limit_is_refused_under_a_cap(tmp_path, words):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    with (tmp_path / "line.csv").open("wb") as file:
        file.truncate(2**31)
    done = process(*words, preexec_fn=cap, cwd=tmp_path)
    assert done.returncode == 2
    assert "limit" in done.stderr or "at most" in done.stderr


@pytest.mark.parametrize(
    ("words", "examples"),
    [
        (["analyze", SAMPLES / "arms.csv", "--require"], ["ci_low>0", "lift >= 2.5%", "p_value<1e-3"]),
        (
            ["allocate", SAMPLES / "arms.csv", "--policy"],
            ["elimination:c=0.5,delta=0.1", "rho-plus:boost=2", "pg:file=x"],
        ),
        (["allocate", SAMPLES / "arms.csv", "--objective"], ["top-k:k=2", "mixed:weight=0.5"]),
        (
            ["simulate", TRIAL, "--reps", 2, "--units", 20, "--design"],
            ["clip-ogd:step=1,alpha=2", "etc:explore=5", "bernoulli:p=.3"],
        ),
    ],
)
def test_fuzzed_strings_give_a_result_or_exit_2(words, examples):
    rng, codes = random.Random(0), set()
    pieces = [
        "",
        ":",
        ",",
        "=",
        "-",
        " ",
        "e300",
        "e-300",
        "9" * 400,
        "nan",
        "inf",
        "0",
        "1",
        "\0",
        "é",
        "\ud800",
        "(",
        "_",
    ]
    for _ in range(150):
        text = rng.choice(examples)
        place = rng.choice([len(text), rng.randrange(len(text))])
        done = neyman(*words, text[:place] + rng.choice(pieces) + text[place + rng.randrange(2) :])
        codes.add(done.exit_code)
        assert " nan" not in done.stdout
    assert codes <= {0, 1, 2}
    assert 2 in codes


def test_the_sample_data_comes_from_its_script(tmp_path):
    runpy.run_path(str(SAMPLES / "make.py"))["write_all"](tmp_path)
    assert {file.name: file.read_text() for file in tmp_path.glob("*.csv")} == {
        file.name: file.read_text() for file in SAMPLES.glob("*.csv")
    }
