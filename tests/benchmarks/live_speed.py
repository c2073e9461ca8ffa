"""Time the live commands as a shell script calls them.

    python tests/benchmarks/live_speed.py [--rows 1000000] [--repeats 9] [--cpu] [--growth]

Bulk calls stand beside pandas reading and writing the exported log, and single calls beside `import typer`. `--cpu`
gives processor time in place of wall time, for a busy machine. `--growth` times `audit` on ten times the batches and
ten times the corrections instead.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import neyman_cli

NEYMAN = [sys.executable, "-c", "from neyman_cli.cli.main import main; main()"]
PANDAS = [sys.executable, "-c", "import sys, pandas; pandas.read_csv(sys.argv[1]).to_csv(sys.argv[2], index=False)"]
# In a process of its own, since a child's peak memory starts from its parent's.
MAKE_FILES = """
import sys, numpy as np, pandas as pd
home, rows, rng = sys.argv[1], int(sys.argv[2]), np.random.default_rng(0)
table = pd.DataFrame({"unit": [f"user-{unit}" for unit in rng.permutation(rows)], "outcome": rng.lognormal(size=rows)})
table[["unit"]].to_csv(f"{home}/roster.csv", index=False)
table.sample(frac=1, random_state=1).to_csv(f"{home}/seen.csv", index=False)
"""


def measure(cpu, *command):
    """Seconds, and peak MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert not status, command
    return usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - start, usage.ru_maxrss / 1024


def bulk(home, folder, rows, cpu):
    measure(cpu, sys.executable, "-c", MAKE_FILES, home, rows)
    measure(cpu, *NEYMAN, "init", folder, "--arms", "control,treatment", "--units", rows + 1000)
    jobs = {
        "assign": ["--from", home / "roster.csv"],
        "record": ["--from", home / "seen.csv"],
        "status": [],
        "export": ["-o", home / "log.csv"],
        "audit": [],
    }
    figures = {name: measure(cpu, *NEYMAN, name, folder, *words) for name, words in jobs.items()}
    figures["the next single assign"] = measure(cpu, *NEYMAN, "assign", folder, "next")
    figures["audit after it"] = measure(cpu, *NEYMAN, "audit", folder)
    (folder / ".index/checkpoint").unlink()
    figures["rebuilding the index"] = measure(cpu, *NEYMAN, "record", folder, "next", 1)
    figures["pandas"] = measure(cpu, *PANDAS, home / "log.csv", home / "copy.csv")
    return figures


def bulk_and_single(home, options):
    folder, cpu = home / "trial", options.cpu
    bulk(home, home / "small", 10, cpu)  # which also writes the bytecode
    figures = bulk(home, folder, options.rows, cpu)
    print(f"{f'{options.rows:,} units':26}{'s':>7}{'MiB':>7}{'x as fast as pandas':>22}")
    for name, (seconds, memory) in figures.items():
        print(f"{name:26}{seconds:7.2f}{memory:7.0f}{figures['pandas'][0] / seconds:22.1f}")

    times = {}
    for turn in range(options.repeats):  # the calls take turns, so that a busy machine slows all alike
        calls = {"import typer": [sys.executable, "-c", "import typer"]}
        for size, path in {"small": home / "small", "large": folder}.items():
            calls[f"assign, {size} folder"] = [*NEYMAN, "assign", path, f"new-{turn}"]
            calls[f"record, {size} folder"] = [*NEYMAN, "record", path, f"new-{turn}", 1.5]
        for name, command in calls.items():
            times.setdefault(name, []).append(measure(cpu, *command)[0])
    print(f"\n{'One unit':26}{'ms':>7}{'x import typer':>16}")
    for name, each in times.items():
        median = statistics.median(each)
        print(f"{name:26}{1000 * median:7.0f}{median / statistics.median(times['import typer']):16.2f}")


def with_batches(folder, batches, size=50):
    neyman_cli.init(folder, arms=["a", "b", "c"], batches=batches, batch_size=size)
    for batch in range(batches):
        rows = neyman_cli.assign(folder, *range(batch * size, (batch + 1) * size)).to_frame()
        neyman_cli.record(folder, from_=rows.assign(outcome=rows.index * 37 % 101))


def with_corrections(folder, corrections, size=50):
    neyman_cli.init(folder, arms=["a", "b"], units=corrections * size)
    for turn in range(corrections):
        rows = neyman_cli.assign(folder, *range(turn * size, (turn + 1) * size)).to_frame()
        neyman_cli.record(folder, from_=rows.assign(outcome=rows.index * 37 % 101))
        neyman_cli.record(folder, 0, 200 + turn, correct=True)


def growth(home):
    for make, small in (with_batches, 30), (with_corrections, 40):
        seconds = []
        for size in (small, 10 * small):
            make(folder := home / f"{make.__name__}{size}", size)
            start = time.process_time()
            assert not neyman_cli.audit(folder).failures
            seconds.append(time.process_time() - start)
        print(f"audit {make.__name__}, {small} and {size}: {seconds[0]:.2f} s and {seconds[1]:.2f} s")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--home", type=Path, help="keep the files in this new folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        (home := options.home or Path(name)).mkdir(exist_ok=True)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        os.environ["PYTHONPYCACHEPREFIX"] = str(home / "bytecode")
        growth(home) if options.growth else bulk_and_single(home, options)


if __name__ == "__main__":
    main()
