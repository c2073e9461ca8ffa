"""Whether what is reported holds up: `python calibration.py [HEADLINES.csv]`.

The file has a row for each arm of many real tests, with the columns test_id, impressions and clicks. Half of each arm's
impressions are given to `allocate`'s ranking, and the other half judge it.
"""

import sys

import numpy as np
import pandas as pd

from neyman_cli import simulate
from neyman_cli.policies.beliefs import Cells, History, update
from neyman_cli.policies.ranking import expected_means


def advised_to_adapt(rng, files=100):
    """The share of files with six equal arms."""
    tables = (
        pd.DataFrame({"arm": range(6), "n": 4000, "successes": rng.binomial(4000, 0.03, 6)}) for _ in range(files)
    )
    return np.mean([simulate(table, reps=500)["recommendation"]["adapt"] for table in tables])


def leads(rng, shown, clicked):
    """The leader's lead over the average arm, believed and found again: by the reported and the planning beliefs."""
    first = shown // 2
    hits = rng.hypergeometric(clicked, shown - clicked, first)
    posterior = update(None, History.of(Cells.of_rates(1.0 * first[None], (hits / first)[None]), binary=True))
    later = (clicked - hits) / (shown - first)
    both = expected_means(posterior)[0], posterior.beliefs.mean[0]
    return [(np.max(mean - mean.mean()), (later - later.mean())[mean.argmax()]) for mean in both]


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    print(f"Equal arms, advised to adapt: {advised_to_adapt(generator):.0%}")
    for file in sys.argv[1:]:
        tests = [rows[["impressions", "clicks"]].to_numpy().T for _, rows in pd.read_csv(file).groupby("test_id")]
        totals = np.sum([leads(generator, *test) for test in tests * 10 if test.shape[1] > 2], axis=0)
        print("Believed lead over real lead, as reported and as planned:", (totals[:, 0] / totals[:, 1]).round(2))
