"""What each estimand and design costs beside a plain mean: `python estimand_speed.py [--rows N]`."""

import argparse
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

JOBS = {
    "mean": "--outcome spend",
    "quantile": "--outcome spend:quantile=0.95",
    "ratio": "--outcome spend:per=visits",
    "mean with a baseline": "--outcome spend:baseline=before",
    "compliers, and the mean": "--outcome spend --received took",
    "1,000 blocks": "--outcome spend --block shop",
    "ols in 1,000 blocks": "--outcome spend --block shop --covariates before --estimator ols",
}


def write_log(path, rows):
    rng = np.random.default_rng(0)
    arm, before = rng.integers(0, 2, rows), rng.lognormal(3, 1, rows).round(2)
    columns = {"arm": arm, "before": before, "spend": (before * rng.lognormal(0, 0.5, rows)).round(2)}
    columns |= {"visits": 1 + rng.poisson(3, rows), "took": arm * rng.integers(0, 2, rows)}
    csv.write_csv(pa.table(columns | {"shop": rng.integers(0, 1000, rows)}), path)


def processor_seconds(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        write_log(log := Path(folder) / "log.csv", parser.parse_args().rows)
        commands = {name: ["neyman", "analyze", log, *options.split()] for name, options in JOBS.items()}
        seconds = {name: min(processor_seconds(command) for _ in range(3)) for name, command in commands.items()}
    print("| Job | Processor seconds | Over the mean's |\n|---|---:|---:|")
    for name, taken in seconds.items():
        print(f"| {name} | {taken:.2f} | {taken / seconds['mean']:.2f} |")


if __name__ == "__main__":
    main()
