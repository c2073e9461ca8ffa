"""Whether `simulate` advises what is real, and how long it takes.

    python tests/benchmarks/design_advice.py [advice|speed] [PILOTS]

`advice` draws pilots of 200 units. The true saving is that of the same advice on 4,000 new units.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import neyman_cli as neyman

COVARIATES = [f"x{index}" for index in range(6)]


def pilot(rng, units, slope=0.0, spread=1.0, skewed=False, treated=0.5, drift=0.0, blanks=0.0, villages=False):
    """No population has an effect."""
    frame = pd.DataFrame(rng.normal(size=(units, len(COVARIATES))), columns=COVARIATES)
    noise = (rng.lognormal(0, 1, units) - 1.649) / 2.161 if skewed else rng.normal(size=units)
    frame["arm"] = rng.permutation(units) < treated * units
    if villages:
        frame["village"] = rng.choice(units // 5, units, p=rng.dirichlet(np.full(units // 5, 3.0)))
        frame["arm"], noise = frame["village"] % 2, noise + 0.5 * rng.normal(size=units)[frame["village"]]
    frame["y"] = slope * frame["x0"] + np.where(frame["arm"], spread, 1) * noise + drift * np.arange(units) / units
    frame[[*COVARIATES, "y"]] = frame[[*COVARIATES, "y"]].mask(rng.random((units, len(COVARIATES) + 1)) < blanks)
    return frame.astype({"arm": int})


POPULATIONS = {
    "Noise": {},
    "Skewed noise": {"skewed": True},
    "Skewed noise, a fifth treated": {"skewed": True, "treated": 0.2},
    "Noise with drift and 5% blanks": {"drift": 2.0, "blanks": 0.05},
    "Noise in unequal villages": {"villages": True},
    "A covariate explains half": {"slope": 1.0},
    "The same, skewed, with 5% blanks": {"slope": 1.0, "skewed": True, "blanks": 0.05},
    "The same, in unequal villages": {"slope": 1.0, "villages": True},
    "A covariate, and spreads 1 to 3": {"slope": 1.0, "spread": 3.0},
}


def advice(pilots=30):
    print("| Population | Advised to adjust | To split unequally | Promised saving | True saving | Covers |")
    print("|---|---|---|---|---|---|")
    for name, population in POPULATIONS.items():
        rng, figures = np.random.default_rng(0), []
        options = {"covariates": COVARIATES, "cluster": "village" if population.get("villages") else None}
        large = neyman.simulate(pilot(rng, 4000, **population), reps=20, **options).rows
        true = {(row["design"], row["estimator"]): 1 - (row["ci_width"] / large[0]["ci_width"]) ** 2 for row in large}
        for _ in range(pilots):
            result = neyman.simulate(pilot(rng, 200, **population), reps=100, **options)
            told = result.recommendation
            (row,) = (row for row in result.results if (row.design, row.estimator) == (told.design, told.estimator))
            real = true.get((told.design, told.estimator), np.nan)
            figures.append([told.estimator == "lin", told.fixed_split_pays, told.interval_saving, real, row.coverage])
        print(f"| {name} | " + " | ".join(f"{each:z.0%}" for each in np.nanmean(figures, axis=0)) + " |", flush=True)


def speed():
    """The whole process, with a warm cache."""
    samples = Path(__file__).parents[2] / "sample_data"
    for words in [
        "simulate trial.csv --covariates baseline,age,region",
        "simulate baseline.csv --outcome profit_before --covariates age,sector --block district --cluster village",
        "plan trial.csv --effect 5",
    ]:
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            subprocess.run(["neyman", *words.split()], cwd=samples, check=True, capture_output=True)
            seconds.append(time.perf_counter() - start)
        print(f"| `{words}` | {min(seconds):.2f} s |")


if __name__ == "__main__":
    for study in [globals()[sys.argv[1]]] if sys.argv[1:] else [advice, speed]:
        study(*map(int, sys.argv[2:]))
