"""Processor time of best-arm jobs, by size: `python best_arm_speed.py [COMMAND]`.

COMMAND runs another build of `neyman`, whose default simulation is then timed beside this one's.
"""

import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from neyman_cli import allocate, simulate


def processor_seconds(job, *data, **options):
    start = time.process_time()
    job(*data, **options)
    return time.process_time() - start


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


def beside(other, rng):
    arm = rng.integers(0, 10, 100_000)
    log = pd.DataFrame({"batch": np.arange(len(arm)) // 20_000, "arm": arm, "outcome": rng.normal(0.02 * arm).round(4)})
    with tempfile.TemporaryDirectory() as folder:
        log.to_csv(file := Path(folder, "log.csv"), index=False)
        commands = [[*command, "simulate", file] for command in (["neyman"], other)]
        ours, theirs = np.min([list(map(seconds, commands)) for _ in range(3)], axis=0)
    print(f"| simulate, 10 arms, by the clock | {ours:.2f} s | the other takes {theirs / ours:.2f} times as long |")


def default_runs(rng):
    for arms, batches in (10, 5), (10, 1000), (200, 1000), (5000, 40):
        successes = rng.binomial(2000, rng.uniform(0.05, 0.1, arms))
        summary = pd.DataFrame({"arm": range(arms), "n": 2000, "successes": successes})
        cost = processor_seconds(simulate, summary, batches=batches, batch_size=20 * arms, threads=1)
        print(f"| simulate, {arms:,} arms, {batches:,} batches | {cost:.1f} s |", flush=True)


def top_k(rng):
    def cost(arms, k):
        beliefs = pd.DataFrame({"arm": range(arms), "mean": rng.normal(0, 0.1, arms), "sd": 0.1, "noise_sd": 1})
        return processor_seconds(allocate, beliefs=beliefs, batch_size=50 * arms, objective=f"top-k:k={k}")

    for k in 5, 20:
        few, many = (np.mean([cost(arms, k) for _ in range(3)]) for arms in (500, 5000))
        print(f"| allocate, top {k} of 5,000 arms | {many:.2f} s | {many / few:.1f} times that of 500 arms |")


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    simulate(pd.DataFrame({"arm": range(3), "n": 99, "successes": [5, 9, 7]}), reps=20)  # loads the kernels
    if sys.argv[1:]:
        beside(shlex.split(sys.argv[1]), generator)
    default_runs(generator)
    top_k(generator)
