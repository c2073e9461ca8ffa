"""What learning the prior and the noise costs: `python learned_beliefs.py [SEED]`.

Each figure is simple regret as a percentage of uniform's under the true prior, over five batches. Every run draws new
true means.
"""

import sys
from dataclasses import dataclass

import numpy as np

from neyman_cli.policies.beliefs import Beliefs
from neyman_cli.policies.problem import Problem
from neyman_cli.policies.registry import configure_policy
from neyman_cli.simulation.best_arm.comparison import run_policies
from neyman_cli.simulation.best_arm.experiments import Experiments
from neyman_cli.simulation.best_arm.worlds import BatchSums, Binary, Means, Resampled, World, standard_pool
from neyman_cli.simulation.chunks import Runs

BATCHES = 5


@dataclass(frozen=True)
class Revenue:
    """A unit buys with the arm's mean as its chance, and then spends a lognormal amount of mean 1."""

    def draw(self, batch):
        rng, n = np.random.default_rng([int(batch.keys[0]), batch.number]), batch.counts()
        cell = np.repeat(np.arange(n.size), rng.binomial(n.astype(int), batch.truth).ravel())
        spent = rng.lognormal(-0.5, 1, len(cell))
        first, second, third, fourth = (
            np.bincount(cell, spent**power, n.size).reshape(n.shape) for power in (1, 2, 3, 4)
        )
        mean = first / np.maximum(n, 1)
        cubes = third - mean * (3 * second - 2 * mean * first)
        fourths = fourth - mean * (4 * third - mean * (6 * second - 3 * mean * first))
        return BatchSums(n, mean, second - mean * first, cubes, fourths)


def world(kind, arms, rate, spread):
    """The true means, the outcomes and the true prior. `spread` is the sd of the means over `rate`."""
    ones = np.ones(arms)
    variance = ones * {"revenue": np.e * rate - rate**2}.get(kind, rate * (1 - rate))
    if kind == "unequal normal":
        variance *= np.geomspace(0.25, 4, arms)
    noise = {"rates": Binary(), "revenue": Revenue()}.get(kind) or Resampled(standard_pool("normal"), np.sqrt(variance))
    prior = Beliefs(*np.array([rate * ones, (rate * spread) ** 2 * ones, variance])[:, None])
    return Means(0 * ones, 1.0, "gamma", (spread**-2, rate * spread**2)), noise, prior


def regrets(kind, arms, rate, spread, size, names, reps, seed=0):
    """Of the first policy under the true prior, then of each under learned beliefs."""
    means, noise, prior = world(kind, arms, rate, spread)
    told, untold = (Problem(arms, (size,) * BATCHES, prior=each, binary=kind == "rates") for each in (prior, None))
    policies = [configure_policy(name, told) for name in ("uniform", names[0])]
    policies += [configure_policy(name, untold) for name in names]
    uniform, *others = run_policies(Experiments(policies, World(means, noise), seed), Runs(), reps).regret.mean[:, -1]
    return 100 * np.array(others) / uniform


WORLDS = [
    ("rates", 4, 0.1, 0.1, 1000),
    ("rates", 10, 0.005, 0.5, 2000),
    ("rates", 30, 0.005, 1.0, 2000),
    ("rates", 30, 0.1, 0.2, 1000),
    ("rates", 100, 0.01, 1.0, 2000),
    ("revenue", 10, 0.05, 0.25, 2000),
    ("revenue", 30, 0.05, 0.4, 2000),
    ("normal", 10, 0.1, 0.05, 1000),
    ("normal", 10, 0.1, 0.5, 1000),
    ("normal", 100, 0.1, 0.3, 1000),
    ("unequal normal", 4, 0.1, 0.15, 1000),
    ("unequal normal", 30, 0.1, 0.2, 1000),
]

if __name__ == "__main__":
    print("| Outcomes | Arms | Mean | Spread | Batch | rho-plus, told | rho-plus | thompson | halving |")
    for setting in WORLDS:
        found = regrets(*setting, ["rho-plus", "thompson", "halving"], 3000, int(sys.argv[1]) if sys.argv[1:] else 0)
        print("|", " | ".join([*map(str, setting), *(f"{each:.0f}" for each in found)]), "|", flush=True)
