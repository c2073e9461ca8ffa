"""Time the live commands as a shell script calls them, beside `python -c "import typer"`.

    python tests/benchmarks/live_speed.py [--rows 1000000] [--repeats 15]

The calls take turns, so that a busy machine slows all alike, and each figure is the median wall time.
"""

import argparse
import compileall
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import neyman_cli

NEYMAN = Path(sys.executable).with_name("neyman")
ROSTER = 100_000
WAVES = 10


def seconds(*command):
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def make_experiment(folder, rows):
    neyman_cli.init(folder, arms=["control", "treatment"], units=10 * rows + 1000)
    rng = np.random.default_rng(0)
    for ids in np.array_split(rng.permutation(rows), WAVES):
        wave = neyman_cli.assign(folder, *ids.tolist()).to_frame()
        wave["outcome"] = rng.normal(100, np.where(wave["arm"] == "treatment", 4, 1)).round(2)
        neyman_cli.record(folder, from_=wave[["unit", "outcome"]])
    return folder


def roster_seconds(home, name, *options):
    neyman_cli.init(home / name, arms=["control", "treatment"], units=ROSTER)
    return seconds(NEYMAN, "assign", home / name, "--from", home / "roster.csv", *options)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    compileall.compile_dir(Path(neyman_cli.__file__).parent, quiet=2)  # as installing does
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        folders = {rows: make_experiment(home / str(rows), rows) for rows in (10, options.rows)}
        ids = np.random.default_rng(1).permutation(ROSTER)
        pd.DataFrame({"unit": [f"user-{unit}" for unit in ids]}).to_csv(home / "roster.csv", index=False)
        times = {}
        for turn in range(options.repeats):
            calls = {"import typer": seconds(sys.executable, "-c", "import typer")}
            for (rows, folder), (command, *rest) in itertools.product(folders.items(), [["assign"], ["record", 1.5]]):
                calls[f"{command}, {rows:,} rows"] = seconds(NEYMAN, command, folder, f"new-{turn}", *rest)
            for form in ("table", "csv", "json") if turn % 5 == 0 else ():
                calls[f"roster of {ROSTER:,} as {form}"] = roster_seconds(home, f"{form}{turn}", "--format", form)
            for label, value in calls.items():
                times.setdefault(label, []).append(value)
        large = folders[options.rows]
        times["status, large"] = [seconds(NEYMAN, "status", large)]
        times["export, large"] = [seconds(NEYMAN, "export", large)]
        times["audit, large"] = [seconds(NEYMAN, "audit", large)]
        (large / ".index.sqlite").unlink()
        times["assign that rebuilds the index"] = [seconds(NEYMAN, "assign", large, "last")]
    medians = {label: statistics.median(values) for label, values in times.items()}
    print(f"{'':32}{'ms':>9}{'x typer':>10}{'x one assign':>14}")
    for label, value in medians.items():
        ratios = value / medians["import typer"], value / medians["assign, 10 rows"]
        print(f"{label:32}{1000 * value:9,.0f}{ratios[0]:10.2f}{ratios[1]:14.2f}")


if __name__ == "__main__":
    main()
