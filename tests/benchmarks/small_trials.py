"""`guarded` and `cautious` beside a fair coin in small trials, under `hajek`: `python small_trials.py [SEED]`."""

import sys

import numpy as np
import pandas as pd

from neyman_cli import simulate

DESIGNS = ["bernoulli", "guarded", "cautious"]


def populations(rng, units):
    first, second = rng.normal(size=(2, units))
    rank = rng.permutation(units) / units
    ratings = 5 - np.digitize(rank, [0.85, 0.95, 0.98, 0.99])
    return {
        "Equal spreads": (first, second),
        "Ratings, 85% at the top": (ratings, ratings),
        "20% rate in both arms": (rank < 0.2, rank < 0.2),
        "Skewed, no effect": (np.exp(first), np.exp(first)),
        "Drift, no effect": (first + np.linspace(0, 3, units),) * 2,
        "Spreads 1 to 5": (first, 5 * second),
    }


def ratios(name, units, rng, tables=5):
    """Mean squared errors over the coin's, on the same draws."""
    total = np.zeros(len(DESIGNS))
    for _ in range(tables):
        table = pd.DataFrame(np.transpose(populations(rng, units)[name]).astype(float), columns=["y0", "y1"])
        rows = simulate(table, design=DESIGNS, estimator="hajek", reps=20_000, seed=rng.integers(2**32)).rows
        errors = {row["design"]: row["t_var"] for row in rows}
        total += [errors[design] / errors["bernoulli"] for design in DESIGNS]
    return total[1:] / tables


if __name__ == "__main__":
    rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    print("| Synthetic population | 40 units: guarded, cautious | 100 units | 1,000 units |")
    for name in populations(rng, 2):
        cells = [", ".join(f"{each:.2f}" for each in ratios(name, units, rng)) for units in (40, 100, 1000)]
        print("|", " | ".join([name, *cells]), "|", flush=True)
