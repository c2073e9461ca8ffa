"""Whether `plan` keeps its word: planned against simulated power, and how often a pilot's range holds the truth.

    python tests/benchmarks/planned_power.py [power|ranges] [RUNS]

Each trial draws new units from its population, and is analysed by the code of `analyze`.
"""

import sys

import numpy as np
import pandas as pd

import neyman_cli as neyman
from neyman_cli.estimators.runs import over_runs
from neyman_cli.model.data import Labels
from neyman_cli.model.randomization import Randomization

LARGE = 200_000


def normal(rng, size):
    return rng.normal(size=size)


def lognormal(rng, size):
    return (rng.lognormal(0, 1, size) - np.exp(0.5)) / np.sqrt(np.e**2 - np.e)


def spending(rng, size):
    """A tenth buy, for a lognormal amount."""
    return ((rng.random(size) < 0.1) * rng.lognormal(0, 1, size) - 0.1649) / 0.8437


def units_of(rng, row, icc=0.0, size=1, cv=0.0):
    """Each unit's arm and cluster, and its cluster's part of a noise of variance 1."""
    draws = row["arm_clusters"] or row["arm_units"]
    arm = np.repeat(np.arange(len(draws)), draws)
    sizes = np.maximum(np.round(rng.gamma(cv**-2, size * cv**2, len(arm))), 1) if cv else np.full(len(arm), size)
    cluster = np.repeat(np.arange(len(arm)), sizes.astype(int))
    return arm[cluster], cluster, np.sqrt(icc) * rng.normal(size=len(arm))[cluster]


def simulated_power(result, row, runs, rng, *, noise=normal, sd=(1,), rate=None, r2=0.0, **field):
    """Of the last arm's comparison. Without clusters or blanks, many runs share one layout."""
    conditions, hits = result["conditions"], []
    together = 1 if row["clusters"] or conditions["attrition"] or r2 else max(min(runs, LARGE // row["units"]), 1)
    while len(hits) < runs:
        arm, cluster, shared = units_of(rng, row, **field)
        stays = rng.random(len(arm)) >= conditions["attrition"]
        arm, cluster, shared = arm[stays], np.unique(cluster[stays], return_inverse=True)[1], shared[stays]
        shape = together, len(arm)
        x, takes = rng.normal(size=(len(arm), 3)), (arm > 0) & (rng.random(shape) < conditions["take_up"])
        left = shared + np.sqrt(1 - field.get("icc", 0.0)) * noise(rng, shape)
        outcome = (
            np.where(arm, sd[-1], sd[0]) * (np.sqrt(r2) * x[:, 0] + np.sqrt(1 - r2) * left) + row["effect"] * takes
        )
        if rate:
            outcome = 1.0 * (rng.random(shape) < rate + row["effect"] * takes)
        labels = Labels(cluster, tuple(map(str, range(cluster.max() + 1)))) if row["clusters"] else None
        design = Randomization(arms=tuple(arm["arm"] for arm in result["arms"]), rows=len(arm), cluster=labels)
        covariates = dict(zip("abc", x.T, strict=True)) if r2 else None
        found = over_runs(design, np.broadcast_to(arm, shape), outcome, covariates, alpha=conditions["alpha_each"])
        hits.extend(found[1][:, -1] > 0 if row["effect"] > 0 else found[2][:, -1] < 0)
    return np.mean(hits)


def pilot_of(noise, ratio=1):
    """With exactly the population's spreads, since `ranges` studies what a pilot's noise does."""
    rng, arm = np.random.default_rng(1), np.arange(LARGE) % 2
    values = noise(rng, (LARGE // 2, 2))
    return pd.DataFrame({"arm": arm, "outcome": (values / values.std(axis=0) * [1, ratio]).ravel()})


def survey_of(icc, size, cv, r2=0.0):
    rng = np.random.default_rng(2)
    _, cluster, shared = units_of(rng, {"arm_clusters": [LARGE // size]}, icc, size, cv)
    x, left = rng.normal(size=(len(cluster), 3)), shared + np.sqrt(1 - icc) * rng.normal(size=len(cluster))
    outcome = np.sqrt(r2) * x[:, 0] + np.sqrt(1 - r2) * left
    return pd.DataFrame(x, columns=list("abc")).assign(village=cluster, outcome=outcome)


def cases():
    """A name, the split, the plan's options, and the population."""
    yield "Normal, spreads 1 to 3", "neyman", {"sd": [1, 3], "effect": 0.5}, {"sd": (1, 3)}
    yield "Normal, a small trial", "equal", {"sd": 1, "effect": 1.2}, {}
    yield "Rate of 10%, up a fifth", "equal", {"rate": 0.1, "effect": "20%"}, {"rate": 0.1}
    yield "Rate of 1%, tripled", "neyman", {"rate": [0.01, 0.03]}, {"rate": 0.01}
    yield "Rate of 97%, 200 units", "equal", {"rate": 0.97, "units": 200}, {"rate": 0.97}
    for name, noise in ("Lognormal", lognormal), ("Spending", spending):
        for words, split, ratio, effect in [
            ("equal spreads", "equal", 1, 0.15),
            ("equal spreads, a small trial", "equal", 1, 0.4),
            ("1 to 3, a rise", "neyman", 3, 0.5),
            ("1 to 3, a fall", "neyman", 3, -0.5),
            ("1 to 3, equal split", "equal", 3, 0.3),
        ]:
            options = {"data": pilot_of(noise, ratio), "effect": effect}
            yield f"{name} pilot, {words}", split, options, {"noise": noise, "sd": (1, ratio)}
    yield "Lognormal, from --sd 1,3 alone", "neyman", {"sd": [1, 3], "effect": 0.5}, {"noise": lognormal, "sd": (1, 3)}
    yield "Five arms", "neyman", {"sd": 1, "effect": 0.3, "arms": 5}, {}
    yield "Take-up 50%, attrition 20%", "equal", {"sd": 1, "effect": 0.6, "take_up": 0.5, "attrition": 0.2}, {}
    yield "Covariates explain 60%", "equal", {"sd": 1, "effect": 0.3, "r2": 0.6}, {"r2": 0.6}
    for effect, icc, cv in (0.3, 0.1, 0.0), (0.3, 0.1, 0.5), (0.3, 0.1, 1.0), (0.5, 0.05, 0.7), (0.3, 0.02, 1.0):
        options = {"sd": 1, "effect": effect, "icc": icc, "cluster_size": 20, "cluster_cv": cv}
        yield f"Clusters of 20, ICC {icc}, cv {cv}", "equal", options, {"icc": icc, "size": 20, "cv": cv}
    field = {"icc": 0.15, "size": 15, "cv": 0.6}
    options = {"cluster": "village", "covariates": list("abc"), "arms": 3, "take_up": 0.8, "attrition": 0.1}
    options |= {"data": survey_of(**field, r2=0.5), "effect": 0.35}
    yield "A survey, with all of these", "neyman", options, field | {"r2": 0.5}


def power(runs=1500):
    print("| Case | Split | Units | Planned | Simulated |\n|---|---|---|---|---|")
    for name, split, options, population in cases():
        result = neyman.plan(**options)
        (row,) = (row for row in result.rows if row["split"] == split)
        found = simulated_power(result, row, runs, np.random.default_rng(0), **population)
        print(f"| {name} | {split} | {row['units']:,} | {row['power']:.1%} | {found:.1%} |", flush=True)


def ranges(runs=200):
    print("| Pilot | Units | Range holds | Median top over truth | Unequal split advised |\n|---|---|---|---|---|")
    for noise in normal, lognormal, spending:
        needed, rng = neyman.plan(sd=1, effect=0.05).rows[0]["units"], np.random.default_rng(0)
        for units in 100, 400, 2000:
            pilots = (pd.DataFrame({"arm": np.arange(units) % 2, "y": noise(rng, units)}) for _ in range(runs))
            plans = [neyman.plan(pilot, effect=0.05) for pilot in pilots]
            low, high = np.array([plan.plans[0].range_of("units") for plan in plans], float).T
            holds, top = np.mean((low <= needed) & ~(high < needed)), np.nanmedian(high) / needed
            unequal = np.mean([plan.recommendation.split == "neyman" for plan in plans])
            print(f"| {noise.__name__} | {units:,} | {holds:.0%} | {top:.1f} | {unequal:.1%} |", flush=True)


if __name__ == "__main__":
    for study in [globals()[sys.argv[1]]] if sys.argv[1:] else [power, ranges]:
        study(*map(int, sys.argv[2:]))
