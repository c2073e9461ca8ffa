"""How often the balance test and the randomization test reject at 5% when nothing is there.

`python design_levels.py [TRIALS]`. Every trial is synthetic, with skewed columns, blanks and a rare text value.
"""

import sys
from dataclasses import replace

import numpy as np

from neyman_cli.analysis.balance import balance_test
from neyman_cli.analysis.permutation import permutation_test
from neyman_cli.designs.lottery import Lottery
from neyman_cli.model.data import Labels
from neyman_cli.model.randomization import Randomization

CASES = {  # units, split, units in a block, mean cluster size, balanced
    "40 units": (40, [1, 1], 40, 1, False),
    "500 units, split 9 to 1": (500, [9, 1], 500, 1, False),
    "30 pairs": (60, [1, 1], 2, 1, False),
    "Three arms in blocks of 7": (210, [1, 1, 1], 7, 1, False),
    "24 unequal clusters in 3 blocks": (24, [1, 1], 8, 15, False),
    "60 units, balanced": (60, [1, 1], 60, 1, True),
    "45 unequal clusters, three arms, balanced": (45, [1, 1, 1], 15, 8, True),
}


def labels(codes):
    return Labels(codes, tuple(map(str, range(codes.max() + 1))))


def trial(rng, units, split, per_block, size, balanced):
    cluster = np.repeat(np.arange(units), rng.geometric(1 / size, units))
    rows, block = len(cluster), cluster // per_block

    def column():
        return rng.normal(size=units)[cluster] + rng.normal(size=rows) + block / (block.max() + 1)

    income = np.exp(column())
    covariates = {
        "income": np.where(rng.random(rows) < 0.1, np.nan, income),
        "score": column(),
        "sector": labels(rng.choice(3, rows, p=[0.6, 0.38, 0.02])),
    }
    design = Randomization(
        arms=tuple("abc"[: len(split)]),
        rows=rows,
        shares=np.array(split) / sum(split),
        block=labels(block) if per_block < units else None,
        cluster=labels(cluster) if size > 1 else None,
        balance=covariates if balanced else {},
    )
    design = replace(design, arm=Lottery.of(design).draw(int(rng.integers(2**60))), shares=None)
    outcome = np.log(income) ** 2 + np.exp(column() / 2) + 5 * (design.arm == 2)
    return design, covariates, np.where(rng.random(rows) < 0.1, np.nan, outcome)


if __name__ == "__main__":
    rng, trials = np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 200
    print("| Design | Joint test | At 0.1% | One column | Randomization test |")
    for name, case in CASES.items():
        found = []
        for seed in range(trials):
            design, covariates, outcome = trial(rng, *case)
            table = balance_test(design, covariates, seed)
            permuted = permutation_test(design, outcome[None], [(1, 0)], 99, seed, covariates)
            assert not table.notes
            joint, single = table.joint.p_value, table.rows[0].p_value
            found.append([joint <= 0.05, joint <= 0.001, single <= 0.05, permuted.p[0, 0] <= 0.05])
        print(f"| {name} |", " | ".join(f"{rate:.1%}" for rate in np.mean(found, axis=0)), "|", flush=True)
