"""`balanced` beside its peers on real outcomes: `python balance_study.py DATA_FOLDER [ROSTERS]`.

Each roster is a sample of a published trial's units, with the trial's mean effect taken out. A figure is the variance
of the regression-adjusted estimate over that of a difference in means under complete randomization. The second
table has the intervals of `analyze`: their coverage, and their mean width over that of a plain trial.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import coo_array
from scipy.spatial.distance import pdist

from neyman_cli.core.streams import run_keys
from neyman_cli.designs.lottery import Lottery
from neyman_cli.estimators.runs import over_runs
from neyman_cli.model.data import Labels
from neyman_cli.model.randomization import Randomization

DRAWS = 100
MICRO = ["female", "x1", "x2", "x3", "x4", "x9", "x10"]
TRIALS = {
    "Electric Company": ("electric.csv", "treatment", "post_test", ["pre_test", "grade"]),
    "Baroda, classes": ("baroda.csv", "bal", "post_totnorm", ["pre_mathnorm", "pre_verbnorm", "std", "numstud"]),
    "Microinsurance, revenue": ("microinsurance_trial.csv", "treat", "o8", MICRO),
    "NSW, earnings": ("nsw.csv", "treat", "re78", ["age", "educ", "black", "marr", "nodegree", "re74", "re75"]),
    "Sesame Street": ("sesame.csv", "encour", "postlet", ["prelet", "site"]),
    "Rice insurance": ("rice_insurance.csv", "default", "takeup_survey", ["age", "ricearea_2010", "pre_takeup_rate"]),
    "NSW, 8 columns of noise": ("nsw.csv", "treat", "re78", []),
}


def population(folder, file, arm, outcome, columns):
    trial = pd.read_csv(folder / file).dropna(subset=[arm, outcome, *columns])
    if "divid" in trial:
        trial = trial.groupby("divid").mean()
    return trial[columns].to_numpy(float), (trial[outcome] - trial.groupby(arm)[outcome].transform("mean")).to_numpy()


def whitened(x):
    left, sizes, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return left[:, sizes > 1e-9 * sizes[0]]


def complete(x, rng, draws=DRAWS):
    return rng.permuted(np.tile(np.arange(len(x)) % 2, (draws, 1)), axis=1)


def pairs(x, rng):
    """The pairs with the least total Mahalanobis distance."""
    ends = np.array(np.triu_indices(len(x), 1))
    touches = coo_array((np.ones(ends.size), (ends.ravel(), np.tile(np.arange(ends.shape[1]), 2))))
    best = milp(pdist(whitened(x)), constraints=LinearConstraint(touches, 1, 1), integrality=1, bounds=(0, 1))
    first, second = ends[:, best.x > 0.5]
    arms = np.zeros((DRAWS, len(x)), int)
    arms[:, first] = rng.integers(0, 2, (DRAWS, len(first)))
    arms[:, second] = 1 - arms[:, first]
    return arms


def best_of_100(x, rng):
    tries = complete(x, rng, 100 * DRAWS).reshape(DRAWS, 100, -1)
    return tries[np.arange(DRAWS), np.square(tries @ whitened(x)).sum(axis=2).argmin(axis=1)]


@numba.njit
def _walk(x, rng):
    z, pivot = np.zeros(len(x)), -1
    for _ in range(len(x)):
        alive = np.flatnonzero(np.abs(z) < 1 - 1e-9)
        if not len(alive):
            break
        if pivot < 0 or abs(z[pivot]) >= 1 - 1e-9:
            pivot = alive[rng.integers(0, len(alive))]
        rest, step = alive[alive != pivot], np.zeros(len(x))
        others, step[pivot] = x[rest], 1.0
        if len(rest):  # the least-squares step among those that keep the arms' sizes
            solved = np.linalg.inv(others.T @ others + np.eye(x.shape[1]))
            free, level = -others @ (solved @ x[pivot]), 1 - others @ (solved @ others.sum(axis=0))
            step[rest] = free - level * (1 + free.sum()) / level.sum()
        side, speed = np.sign(step[alive]) * z[alive], np.abs(step[alive]) + 1e-300
        up, down = ((1 - side) / speed).min(), ((1 + side) / speed).min()
        z += step * (up if rng.random() < down / (up + down) else -down)
    return z > 0


def gram_schmidt_walk(x, rng):
    """Harshaw et al. 2024, with equal arms and their default trade-off of one half."""
    white = whitened(x)
    white = np.ascontiguousarray(white / np.linalg.norm(white, axis=1).max())
    return np.array([_walk(white, rng) for _ in range(DRAWS)], int)


def declared(x):
    return Randomization(arms=("0", "1"), rows=len(x), balance={f"x{j}": column for j, column in enumerate(x.T)})


def balanced(x, rng):
    return Lottery.of(declared(x)).draws(run_keys(rng.integers(2**60), range(DRAWS)))


def adjusted_variance(arms, x, y):
    basis = np.column_stack([np.full(len(y), len(y) ** -0.5), whitened(x)])
    free = arms - arms @ basis @ basis.T
    return np.mean((free @ y / np.square(free).sum(axis=1)) ** 2)


def rosters(x, y, units, count, rng):
    for _ in range(count):
        rows = rng.choice(len(y), units, replace=False)
        yield x[rows] if x.shape[1] else rng.normal(size=(units, 8)), y[rows]


def intervals(design, y, rng, draws=40):
    """Coverage and width: plain, with the columns as covariates, and balanced on them. No interval is a miss."""
    plain, found = replace(design, balance={}), []
    for each, covariates in (plain, {}), (plain, design.balance), (design, design.balance):
        arms = Lottery.of(each).draws(run_keys(rng.integers(2**60), range(draws)))
        _, low, high = over_runs(each, arms, np.tile(y, (draws, 1)), covariates)
        found.append([np.mean((low <= 0) & (high >= 0)), np.nanmean(high - low)])
    return found


def pupils(folder, classes, count, rng):
    """Whole classes of unequal sizes, with the blanks that the trial had."""
    trial = pd.read_csv(folder / "baroda.csv")
    trial["post_totnorm"] -= trial.groupby("bal")["post_totnorm"].transform("mean")
    for _ in range(count):
        part = trial[trial["divid"].isin(rng.choice(trial["divid"].unique(), classes, replace=False))]
        part = part.dropna(subset="post_totnorm")
        codes, names = pd.factorize(part["divid"])
        design = declared(part[["pre_mathnorm", "pre_verbnorm", "std"]].to_numpy(float))
        yield replace(design, cluster=Labels(codes, tuple(map(str, names)))), part["post_totnorm"].to_numpy()


def interval_row(name, units, trials, rng):
    (_, plain), adjusted, ours = np.mean([intervals(design, y, rng) for design, y in trials], axis=0)
    cells = [f"{coverage:.1%} | {width / plain:.2f}" for coverage, width in (adjusted, ours)]
    print(f"| {name} | {units} |", " | ".join(cells), "|", flush=True)


def variance_row(name, units, samples, rng):
    designs = [complete, pairs, best_of_100, gram_schmidt_walk, balanced]
    table = np.array(
        [[adjusted_variance(each(x, rng), x, y) * units / (4 * y.var(ddof=1)) for each in designs] for x, y in samples]
    )
    means = table.mean(axis=0)
    error = np.std(table[:, -1] - table[:, 1 + means[1:-1].argmin()]) / np.sqrt(len(table))
    print(f"| {name} | {units} |", " | ".join(f"{each:.2f}" for each in [*means, error]), "|", flush=True)


def main(folder, count):
    rng = np.random.default_rng(0)
    cases = [(name, units, population(folder, *trial)) for name, trial in TRIALS.items() for units in (40, 160)]
    print("| Outcome | Units | Complete: covers | Width | Balanced: covers | Width |")
    for name, units, whole in cases:
        interval_row(name, units, ((declared(x), y) for x, y in rosters(*whole, units, 5 * count, rng)), rng)
    interval_row("Baroda, pupils by class", 40, pupils(folder, 40, 3 * count, rng), rng)
    print("| Outcome | Units | Complete | Pairs | Best of 100 | Gram-Schmidt walk | Balanced | Error of the gap |")
    for name, units, whole in cases:
        variance_row(name, units, rosters(*whole, units, count * (160 // units), rng), rng)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 3)
