"""Reading and writing beside peers: `python file_speed.py`. `--large` adds 50 million rows (1.3 GB)."""

import sys
import tempfile
from pathlib import Path

from processes import HERE, NEYMAN, best_of, run_once

ROSTER_ROWS = 1_000_000


def make_roster(file):
    import numpy as np

    from neyman_cli.tables.writing import write_table

    rng, rows = np.random.default_rng(), range(ROSTER_ROWS)
    columns = {"unit": [f"{row:07}" for row in rows], "name": [f"Name{',' * (row % 50 == 0)} {row}" for row in rows]}
    columns |= {f"amount_{index}": rng.normal(size=ROSTER_ROWS).round(3) for index in range(5)}
    write_table(file, columns | {f"count_{index}": rng.integers(0, 5000, ROSTER_ROWS) for index in range(5)})


def copy_roster(file, output):
    from neyman_cli.tables.rosters import read_roster
    from neyman_cli.tables.writing import write_table

    write_table(output, read_roster(file).table)


def copy_with_pandas(file, output):
    import pandas as pd

    table = pd.read_csv(file, dtype={"unit": str})
    if output.endswith(".dta"):
        table.to_stata(output, version=118, write_index=False)
    else:
        (table.to_csv if output.endswith(".csv") else table.to_parquet)(output, index=False)


def compare(job, ours, peer, theirs, rounds):
    our_cost, their_cost = best_of(ours, theirs, rounds=rounds, patience=8)
    print(f"{job}: {our_cost}; {peer}: {their_cost}; ratio {their_cost.seconds / our_cost.seconds:.1f}", flush=True)


def main(folder):
    python, log, roster = sys.executable, folder / "log.csv", folder / "roster.csv"
    run_once([python, HERE / "inputs.py", "log", 5_000_000, 1, log])
    peer = [python, HERE / "peers.py", "tea_tasting", log]
    compare("analyze, 5 million rows", [NEYMAN, "analyze", log], "tea-tasting", peer, 5)
    run_once([python, __file__, "make_roster", roster])
    for suffix in "csv", "parquet", "dta":
        ours, theirs = ([python, __file__, job, roster, folder / f"out.{suffix}"] for job in JOBS[1:])
        compare(f"A roster of a million rows and 12 columns, CSV to .{suffix}", ours, "pandas", theirs, 2)
    if "--large" in sys.argv:
        run_once([python, HERE / "inputs.py", "log", 50_000_000, 1, log])
        print(f"analyze, 50 million rows: {run_once([NEYMAN, 'analyze', log])}")


JOBS = ["make_roster", "copy_roster", "copy_with_pandas"]

if __name__ == "__main__":
    if set(sys.argv[1:2]) & set(JOBS):
        globals()[sys.argv[1]](*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
