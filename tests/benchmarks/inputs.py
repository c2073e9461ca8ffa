"""Write one synthetic input: `python inputs.py KIND ROWS SEED FILE`."""

import sys

import numpy as np

from neyman_cli.model.data import Labels
from neyman_cli.tables.writing import write_table

TWO_ARMS = ("control", "treatment")


def log(rng, rows):
    arm = rng.integers(0, 2, rows)
    outcome = (rng.lognormal(2, 1, rows) + 0.1 * arm).round(4)
    return {"unit": np.arange(rows), "arm": Labels(arm, TWO_ARMS), "outcome": outcome}


def covariates(rng, rows):
    columns, before = log(rng, rows), rng.normal(size=rows).round(3)
    region = Labels(rng.integers(0, 4, rows), ("north", "south", "east", "west"))
    return columns | {"outcome": (columns["outcome"] + before).round(4), "before": before, "region": region}


def clusters(rng, rows):
    village = rng.integers(0, 200, rows)
    return log(rng, rows) | {"arm": Labels(village % 2, TWO_ARMS), "village": village}


def many_arms(rng, rows):
    return log(rng, rows) | {"arm": rng.integers(0, 100, rows)}


def batches(rng, rows):
    arm = rng.integers(0, 10, rows)
    return {"batch": np.arange(rows) * 5 // rows, "arm": arm, "outcome": rng.normal(0.02 * arm).round(4)}


def outcomes(rng, rows):
    """Like the Clip-OGD paper's table: on 0 to 1, with a large effect."""
    y0 = 0.35 + 0.05 * rng.random(rows)
    return {"y0": y0, "y1": y0 + rng.normal(0.3, 0.02, rows)}


def roster(rng, rows):
    return {"unit": np.arange(rows), "outcome": rng.normal(size=rows).round(4)}


if __name__ == "__main__":
    kind, rows, seed, file = sys.argv[1:]
    write_table(file, globals()[kind](np.random.default_rng(int(seed)), int(rows)))
