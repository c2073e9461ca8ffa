"""Each adaptive design's variance over a fair coin's, on synthetic populations: `python design_safety.py [SEED]`."""

import sys

import numpy as np
import pandas as pd

from neyman_cli import simulate

DESIGNS = ["clip-ogd", "clip-ogd-auto", "clip-smt", "guarded", "oracle"]
UNITS = 1000


def populations(rng):
    first, second = rng.normal(size=(2, UNITS))
    spend = rng.lognormal(7, 1.5, UNITS) * (rng.random(UNITS) < 0.08)
    rank = rng.permutation(UNITS)
    return {
        "Equal spreads": (first, second),
        "Mostly zero spending, no effect": (spend, spend),
        "1% rate in both arms": (rank < 10, rank < 10),
        "1% against 10%": (rank < 10, rank < 100),
        "Spreads 1 to 5": (first, 5 * second),
        "Spreads 1 to 20": (first, 20 * second),
    }


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    for name, (y0, y1) in populations(np.random.default_rng(seed)).items():
        result = simulate(pd.DataFrame({"y0": y0, "y1": y1}), design=DESIGNS, estimator="ht", reps=20_000, seed=seed)
        print("|", " | ".join([name, *(f"{row['vs_coin']:.2f}" for row in result.rows)]), "|")
