"""Measure what the default floor of a live batch experiment costs and buys, under rho-plus.

    python tests/benchmarks/live_floor.py [--reps 400]

The cost is simple regret in the published scenarios. The gains come from whole experiments with no prior, split and
analysed as a folder is: five batches of 500 units, noise of sd 1, and a baseline that drifts by 0.3 a batch.
"""

import argparse

import numpy as np

import neyman_cli
from neyman_cli.analysis.experiment import primary_estimates
from neyman_cli.model.data import Labels, Log
from neyman_cli.options.analyze import AnalysisOptions
from neyman_cli.policies.split import Request, default_floor, next_shares

SIZES = (500,) * 5
DRIFT = 0.3
SLOW_START = 1.0  # how much worse the best arm does in the first batch


def regret(arms, batch_size, floor, reps):
    result = neyman_cli.simulate(
        scenario="gumbel",
        arms=arms,
        batches=10,
        batch_size=batch_size,
        policy="rho-plus",
        floor=floor,
        reps=reps,
    )
    row = result["results"][-1]
    return f"{100 * row['vs_uniform']:5.1f} ± {100 * row['vs_uniform_se']:.1f}"


def run(rng, means, floor, handicap=0.0):
    arms = tuple(f"arm {index}" for index in range(len(means)))
    arm, batch, outcome, splits = np.zeros(0, int), np.zeros(0, int), np.zeros(0), []
    for done, size in enumerate(SIZES):
        request = Request(arms, SIZES[done:], floor=floor, seed=int(rng.integers(2**62)))
        splits.append(next_shares(request, arm, batch, outcome, done))
        drawn = rng.choice(len(arms), size, p=splits[-1])
        seen = rng.normal(means[drawn] + DRIFT * done - handicap * (done == 0) * (drawn == means.argmax()))
        arm, batch, outcome = np.append(arm, drawn), np.append(batch, [done] * size), np.append(outcome, seen)
    every = np.array(splits)[batch]
    return Log(
        arms=arms,
        arm=arm,
        outcomes={"outcome": outcome},
        probabilities=every,
        p_drawn=every[np.arange(len(arm)), arm],
        batch=Labels(batch, tuple(map(str, range(len(SIZES))))),
    )


def gains(arms, floor, reps):
    rng, covered, widths, returned = np.random.default_rng(arms), [], [], []
    for _ in range(reps):
        means = rng.normal(0, 0.1, arms)
        rows = primary_estimates(run(rng, means, floor), AnalysisOptions(planned_batches=len(SIZES)))
        low, high = np.array([[row.ci_low, row.ci_high] for row in rows], dtype=float).T
        covered.append((low <= means[1:] - means[0]) & (means[1:] - means[0] <= high))
        widths.append(np.median(high - low))
        means[rng.integers(arms)] = means.max() + 0.5
        last_split = run(rng, means, floor, SLOW_START).probabilities[-1]
        returned.append(last_split[means.argmax()] > 1 / arms)
    return f"{np.mean(covered):10.1%}{np.median(widths):8.2f}{np.mean(returned):12.1%}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--reps", type=int, default=400)
    reps = parser.parse_args().reps
    print("Simple regret as % of uniform: gumbel scenario, 10 batches")
    print(f"{'arms':>5}{'batch':>7}{'floor':>8}{'no floor':>14}{'default':>14}")
    for arms, size in [(4, 500), (10, 500), (10, 100), (30, 1000)]:
        floor = default_floor(arms, [size] * 10)
        costs = "".join(f"{regret(arms, size, each, 10 * reps):>14}" for each in (0, floor))
        print(f"{arms:5}{size:7}{floor:8.4f}{costs}", flush=True)
    print("\nCoverage and median width of 95% intervals; how often the last batch favours a best arm that began badly")
    print(f"{'arms':>5}{'floor':>8}{'cover':>10}{'width':>8}{'comes back':>12}")
    for arms in (4, 10):
        for floor in (0, default_floor(arms, SIZES)):
            print(f"{arms:5}{floor:8.4f}{gains(arms, floor, reps)}", flush=True)


if __name__ == "__main__":
    main()
