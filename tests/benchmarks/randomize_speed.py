"""`randomize` beside stochatreat and `--permutations` beside pyfixest, as whole processes.

`python randomize_speed.py [ROWS]` needs `pip install stochatreat pyfixest`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from processes import NEYMAN, best_of, run_once

MAKE = """
import sys, numpy as np, pyarrow as pa, pyarrow.csv
rng, rows = np.random.default_rng(0), int(sys.argv[2])
x = {f"x{j}": rng.normal(size=rows).round(3) for j in range(10)}
columns = {"unit": rng.permutation(rows), "site": rng.integers(0, 1000, rows), **x}
if sys.argv[3:]:
    columns = {"arm": rng.permutation(rows) % 2, "outcome": x["x0"] + x["x1"], "x0": x["x0"]}
pa.csv.write_csv(pa.table(columns), sys.argv[1])
"""
STOCHATREAT = """
import sys, pandas as pd
from stochatreat import stochatreat
roster = pd.read_csv(sys.argv[1])
drawn = stochatreat(roster, stratum_cols="site", treats=2, idx_col="unit", random_state=1)
roster.merge(drawn[["unit", "treat"]], on="unit").to_csv(sys.argv[2], index=False)
"""
RITEST = """
import sys, pandas as pd, pyfixest
fit = pyfixest.feols("outcome ~ arm + x0", pd.read_csv(sys.argv[1]), vcov="hetero")
print(fit.ritest("arm", reps=10_000, type="randomization-c", choose_algorithm="fast"))
"""


def make(path, rows, *trial):
    subprocess.run([sys.executable, "-c", MAKE, path, str(rows), *trial], check=True)
    return path


def main(folder, rows):
    roster, small = make(folder / "roster.csv", rows), make(folder / "small.csv", rows // 10)
    plain = ["--arms", "a,b", "--block", "site", "--seed", 1, "-o", folder / "out.csv"]
    balanced = [*plain, "--balance", ",".join(f"x{j}" for j in range(10))]
    run_once([NEYMAN, "randomize", small, *balanced])  # compiles
    ours, peer, large, tenth = best_of(
        [NEYMAN, "randomize", roster, *plain],
        [sys.executable, "-c", STOCHATREAT, roster, folder / "peer.csv"],
        [NEYMAN, "randomize", roster, *balanced],
        [NEYMAN, "randomize", small, *balanced],
        rounds=3,
        patience=6,
    )
    print(f"randomize, {rows:,} rows: {ours}; stochatreat: {peer}; {peer.seconds / ours.seconds:.1f} times as fast")
    print(f"with ten columns balanced: {large}, {large.seconds / ours.seconds:.1f} times that; a tenth of it: {tenth}")
    trial = make(folder / "trial.csv", 10_000, "trial")
    ours, peer = best_of(
        [NEYMAN, "analyze", trial, "--covariates", "x0", "--permutations", 10_000],
        [sys.executable, "-c", RITEST, trial],
        rounds=3,
        patience=10,
    )
    print(f"10,000 permutations: {ours}; ritest: {peer}; {peer.seconds / ours.seconds:.1f} times as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
