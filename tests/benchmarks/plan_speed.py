"""Whole-process times of ratios, CUPED, quantiles and subgroups: `python tests/benchmarks/plan_speed.py [ROWS]`."""

import sys
import tempfile
from pathlib import Path

from processes import NEYMAN, best_of, run_once

THIS = [sys.executable, __file__]
OUTCOMES, LEVELS = 50, 10


def write_shop(file, rows):
    import numpy as np
    import polars as pl

    rng, rows = np.random.default_rng(), int(rows)
    keen = rng.gamma(1, 3, rows)
    sessions, spend = 1 + rng.poisson(keen), keen * rng.lognormal(1, 0.5, (2, rows))
    columns = {
        "variant": rng.choice(["control", "new"], rows),
        "sessions": sessions,
        "orders": rng.binomial(sessions, 0.25),
        "revenue": spend[0].round(2),
        "revenue_before": spend[1].round(2),
        "latency": rng.lognormal(5, 0.5, rows).round(1),
    }
    pl.DataFrame(columns).write_csv(file)


def write_survey(file, rows):
    import numpy as np
    import polars as pl

    rng, rows = np.random.default_rng(), int(rows)
    outcomes = (rng.normal(size=rows) + rng.normal(size=(OUTCOMES, rows))).round(3)
    columns = {"arm": rng.integers(0, 2, rows), "segment": rng.integers(0, LEVELS, rows)}
    pl.DataFrame(columns | {f"y{index}": values for index, values in enumerate(outcomes)}).write_csv(file)


def tea_tasting(file, job):
    import polars
    import tea_tasting as tt

    metric = tt.RatioOfMeans("orders", "sessions") if job == "ratio" else tt.Mean("revenue", "revenue_before")
    print(tt.Experiment(metric=metric, variant="variant").analyze(polars.scan_csv(file), control="control"))


def analyze(file, *outcomes, by=()):
    return [NEYMAN, "analyze", file, "--outcome", ",".join(outcomes), *by]


def main(rows=1_000_000):
    rows = int(rows)
    with tempfile.TemporaryDirectory() as folder:
        shop, small, large = (Path(folder, name) for name in ("shop.csv", "small.csv", "large.csv"))
        run_once([*THIS, "write_shop", shop, rows])
        for job, outcome in ("ratio", "orders:per=sessions"), ("CUPED", "revenue:baseline=revenue_before"):
            ours, peer = best_of(analyze(shop, outcome), [*THIS, "tea_tasting", shop, job], rounds=3)
            print(f"{job}, {rows:,} rows: {ours}; tea-tasting {peer}; {peer.seconds / ours.seconds:.1f} times as fast")
        quantile, mean = best_of(analyze(shop, "latency:quantile=0.95"), analyze(shop, "latency"), rounds=3)
        print(f"Quantile, {rows:,} rows: {quantile}; {quantile.seconds / mean.seconds:.2f} times our mean's time")

        names, by = [f"y{index}" for index in range(OUTCOMES)], ("--by", "segment")
        sizes = {small: rows // 20, large: rows // 2}
        for file, size in sizes.items():
            run_once([*THIS, "write_survey", file, size])
        costs = best_of(*(analyze(file, *names, by=by) for file in sizes), analyze(large, *names[:5], by=by), rounds=2)
        for cost, outcomes, size in zip(costs, (OUTCOMES, OUTCOMES, 5), (*sizes.values(), sizes[large]), strict=True):
            print(f"{outcomes} outcomes by {LEVELS} subgroups, {size:,} rows: {cost}")


if __name__ == "__main__":
    if sys.argv[1:] and not sys.argv[1].isdigit():
        globals()[sys.argv[1]](*sys.argv[2:])
    else:
        main(*sys.argv[1:])
