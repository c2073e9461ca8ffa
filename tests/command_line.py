"""Run commands inside the test process, which is many times faster than starting one each."""

import csv
import json
from functools import cache
from pathlib import Path

from typer.testing import CliRunner

from neyman_cli.cli.app import build_app

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"


@cache
def _app(command):
    return build_app([command])


def neyman(command, *arguments):
    """The finished command, with `exit_code`, `stdout` and `stderr`."""
    return CliRunner().invoke(_app(command), [command, *map(str, arguments)], catch_exceptions=False)


def json_of(*arguments):
    done = neyman(*arguments, "--format", "json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def error_of(*arguments):
    done = neyman(*arguments)
    assert done.exit_code == 2, done.stdout + done.stderr
    return done.stderr


def save_columns(path, **columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path
