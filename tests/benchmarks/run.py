"""Time neyman as whole processes, on inputs from a fresh seed: `python tests/benchmarks/run.py [SECTION...]`."""

import argparse
import functools
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import HERE, NEYMAN, best_of, run_once

from neyman_cli.designs.registry import DESIGNS

SCENARIO = ["--scenario", "gumbel", "--arms", 10, "--batches", 10, "--batch-size", 100]


class Bench:
    def __init__(self, folder, seed, peer_python):
        self.folder, self.seed = folder, seed
        self.peer = [peer_python, HERE / "peers.py"]
        self.file = functools.cache(self._write)

    def _write(self, kind, rows):
        path = self.folder / f"{kind}_{rows}.csv"
        run_once([sys.executable, HERE / "inputs.py", kind, rows, self.seed, path])
        return path


def compare(job, ours, other, beside):
    cost, other_cost = best_of(ours, other)
    print(f"| {job} | {cost} | {beside} | {other_cost} | {other_cost.seconds / cost.seconds:.2f} |", flush=True)


def peers(bench):
    """Beside other tools; the ratio is their time over ours."""
    for rows in 1000, 5_000_000:
        log = bench.file("log", rows)
        compare(f"analyze, {rows:,} rows", [NEYMAN, "analyze", log], [*bench.peer, "tea_tasting", log], "tea-tasting")
    log, written = bench.file("log", 1_000_000), bench.folder / "imputed.csv"
    copy = [sys.executable, HERE / "peers.py", "pandas_copy", log, written, bench.folder / "copy.csv"]
    compare("impute, 1,000,000 rows", [NEYMAN, "impute", log, "-o", written], copy, "pandas")
    plain = [sys.executable, HERE / "peers.py", "numpy_clip_ogd", bench.file("outcomes", 17_334), 50_000]
    compare("simulate, Clip-OGD, 17,334 x 50,000", paper_run(bench), plain, "NumPy")


def paper_run(bench, design="clip-ogd", estimator="ht", reps=50_000):
    options = ["--design", design, "--estimator", estimator, "--reps", reps]
    return [NEYMAN, "simulate", bench.file("outcomes", 17_334), *options]


def policy_run(reps=10_000, size=100):
    return [NEYMAN, "simulate", *SCENARIO[:-1], size, "--policy", "rho-plus", "--reps", reps]


def designs(bench):
    """Each design at 17,334 x 50,000; the ratio is its time over Clip-OGD's with ht."""
    pairs = [("clip-ogd", "ht"), *((name, estimator) for name in DESIGNS for estimator in ("ht", "hajek"))]
    costs = best_of(*(paper_run(bench, *pair) for pair in pairs), rounds=2)
    for (design, estimator), cost in zip(pairs[1:], costs[1:], strict=True):
        print(f"| {design}, {estimator} | {cost} | {cost.seconds / costs[0].seconds:.2f} |")


def threads(bench):
    """Long runs on two threads; the ratio is the time on one over the time on two."""
    for job, command in ("effect", paper_run(bench, reps=700_000)), ("best arm", policy_run(reps=30_000)):
        compare(f"simulate, {job}", [*command, "--threads", 2], [*command, "--threads", 1], "one thread")


def policies(bench):
    """The default policy over ten batches; the ratio is the larger job's time over the smaller's."""
    compare("10,000 runs", policy_run(), policy_run(reps=100_000), "100,000 runs")
    compare("batches of 1,000", policy_run(size=1000), policy_run(size=10**6), "of 1,000,000")


def cold(bench):
    """The README's first command; the ratio is its time with an empty compile cache over that with a warm one."""
    command, cache = [NEYMAN, "simulate", HERE.parents[1] / "sample_data/trial.csv"], str(bench.folder / "cache")
    first, *later = (run_once(command, NUMBA_CACHE_DIR=cache) for _ in range(4))
    print(f"| simulate | {min(later)} | cold | {first} | {first.seconds / min(later).seconds:.2f} |")


def scaling(bench):
    """analyze on ten times the rows; the ratio is the larger time over the smaller."""
    for kind, options in {
        "log": [],
        "covariates": ["--covariates", "before,region"],
        "clusters": ["--cluster", "village"],
        "many_arms": [],
    }.items():
        small, large = (bench.file(kind, rows) for rows in (5_000_000, 50_000_000))
        commands = ([NEYMAN, "analyze", file, *options] for file in (small, large))
        compare(f"{kind}, 5,000,000 rows", *commands, "50,000,000 rows")
        large.unlink()


def commands(bench):
    """Every command, then the same through the Python API, at 1,000, 100,000 and 1,000,000 rows."""
    table = {}
    for rows in 1000, 100_000, 1_000_000:
        for job, cost in [*stateless_costs(bench, rows), *live_costs(bench, rows)]:
            table.setdefault(job, []).append(cost)
    for job, costs in table.items():
        print(f"| {job} | {' | '.join(map(str, costs))} |")


def stateless_costs(bench, rows):
    log, batches, saved = bench.file("log", rows), bench.file("batches", rows), bench.folder / "result.json"
    survey, roster = bench.file("covariates", rows), bench.file("roster", rows)
    run_once([NEYMAN, "analyze", log, "-o", saved])
    jobs = {
        "analyze": ("analyze", log, {}),
        "analyze, covariates": ("analyze", survey, {"covariates": "before,region"}),
        "randomize": ("randomize", roster, {"arms": "a,b", "output": bench.folder / "drawn.csv", "seed": 1}),
        "balance": ("balance", survey, {"covariates": "before,region"}),
        "impute": ("impute", log, {"output": bench.folder / "imputed.csv"}),
        "simulate, effect": ("simulate", log, {}),
        "simulate, best arm": ("simulate", batches, {}),
        "allocate": ("allocate", batches, {"batches_left": 2, "batch_size": 1000}),
        "plan": ("plan", log, {"effect": 0.5, "power": 0.8}),
        "report": ("report", saved, {"output": bench.folder / "report.html"}),
    }
    for job, (name, data, options) in jobs.items():
        words = [word for option, value in options.items() for word in ("--" + option.replace("_", "-"), value)]
        arguments = {option: str(value) if isinstance(value, Path) else value for option, value in options.items()}
        script = f"import neyman_cli; neyman_cli.{name}({str(data)!r}, **{arguments})"
        costs = best_of([NEYMAN, name, data, *words], [sys.executable, "-c", script], rounds=2, patience=100)
        yield from zip((job, f"{job} (API)"), costs, strict=True)
    if rows == 1000:
        yield "methods", *best_of([NEYMAN, "methods"])
        yield "train", run_once([NEYMAN, "train", *SCENARIO, "-o", bench.folder / "policy.json"])


def live_costs(bench, rows):
    folder, roster = bench.folder / f"live_{rows}", bench.file("roster", rows)
    for job, options in {
        "init": ["--arms", "a,b", "--units", 2 * rows],
        "assign, roster": ["--from", roster],
        "record, file": ["--from", roster],
        "assign, one": ["late"],
        "record, one": ["late", 1],
        "status": [],
        "audit": [],
        "export": ["-o", bench.folder / "export.csv"],
    }.items():
        yield job, run_once([NEYMAN, job.partition(",")[0], folder, *options])


def studies(bench):
    """Single live calls beside Python's start-up, then the RHO solver."""
    for script, *options in ["live_speed.py"], ["rho_solver.py", str(bench.seed)]:
        subprocess.run([sys.executable, HERE / script, *options], check=True)


SECTIONS = {
    section.__name__: section for section in (peers, designs, threads, policies, cold, scaling, commands, studies)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; all by default")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has tea-tasting and polars")
    asked = parser.parse_args()
    print(f"Seed {asked.seed}")
    with tempfile.TemporaryDirectory() as scratch:
        shared = Bench(Path(scratch), asked.seed, asked.peer_python)
        for title in asked.sections or SECTIONS:
            print(f"\n{SECTIONS[title].__doc__}\n", flush=True)
            SECTIONS[title](shared)
