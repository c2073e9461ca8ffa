"""How well the reader tells what unnamed columns are: `python tests/benchmarks/recognition.py [RUNS]`."""

import sys
from collections import Counter

import numpy as np
import pandas as pd

import neyman_cli as neyman
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_experiment

UNITS, DAYS = 4000, 8
RAMPS = {
    "Steady at 50%": lambda day: 0.5 + 0 * day,
    "47% rising to 53%": lambda day: 0.47 + 0.06 * day / DAYS,
    "44% rising to 56%": lambda day: 0.44 + 0.12 * day / DAYS,
    "5%, 20%, 50% by day": lambda day: np.select([day < 2, day < 4], [0.05, 0.2], 0.5),
    "10% to 50% at noon": lambda day: np.where(day < 3.5, 0.1, 0.5),
}
SIZES = {
    "2 equal days": [2000] * 2,
    "7 equal days": [2000] * 7,
    "14 equal days": [2000] * 14,
    "7 days that double": [100 * 2**day for day in range(7)],
    "14 days that grow by 10%": [int(2000 * 1.1**day) for day in range(14)],
}


def ramp_row(rng, share, runs):
    """No effect, skewed outcomes with a trend and blanks, and rows in random order."""
    found, alarms, widths = 0, np.zeros(2), np.zeros(2)
    for _ in range(runs):
        day = rng.uniform(0, DAYS, UNITS)
        outcome = np.where(rng.random(UNITS) < 0.05, np.nan, 0.15 * day + rng.exponential(size=UNITS))
        when = pd.Timestamp("2026-03-02") + pd.to_timedelta(day, unit="D").round("s")
        log = pd.DataFrame({"timestamp": when, "arm": 1 * (rng.random(UNITS) < share(day)), "outcome": outcome})
        found += bool(read_experiment(log, Columns()).batch)
        for index, batch in enumerate([None, "none"]):
            row = next(row for row in neyman.analyze(log, batch=batch).rows if row["primary"])
            alarms[index] += not row["ci_low"] <= 0 <= row["ci_high"]
            widths[index] += row["ci_high"] - row["ci_low"]
    return [f"{found / runs:.1%}", *(f"{each / runs:.1%}" for each in alarms), f"{widths[0] / widths[1]:.2f}"]


def totals_cell(rng, sizes, totals, runs):
    """Conversions near 10% that drift upwards. The shares that were read right, refused and misread."""
    verdicts, day = Counter(), np.arange(len(sizes))
    for _ in range(runs):
        n = rng.multinomial(sizes, [0.5, 0.5])
        successes = rng.binomial(n, 0.1 + 0.003 * day[:, None])
        n, successes = (each.cumsum(axis=0) if totals else each for each in (n, successes))
        table = pd.DataFrame({"day": day.repeat(2), "arm": [0, 1] * len(day), "n": n.flat, "successes": successes.flat})
        try:
            verdicts["right" if read_experiment(table, Columns()).n.sum() == sum(sizes) else "misread"] += 1
        except neyman.NeymanError:
            verdicts["refused"] += 1
    return " / ".join(f"{verdicts[each] / runs:.0%}" for each in ("right", "refused", "misread"))


def main(runs=100):
    rng = np.random.default_rng(0)
    print("| Treated share | Batches found | False alarms | With `--batch none` | Width over that |")
    print("|---|---|---|---|---|")
    for name, share in RAMPS.items():
        print(f"| {name} | {' | '.join(ramp_row(rng, share, runs))} |", flush=True)
    print("\n| New units | As running totals | As separate days |\n|---|---|---|")
    for name, sizes in SIZES.items():
        print(f"| {name} | {' | '.join(totals_cell(rng, sizes, totals, runs) for totals in (True, False))} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
