"""Simple regret as a percentage of uniform's, in Che and Namkoong's settings: `python policy_regret.py [SEED]`."""

import sys

from neyman_cli import simulate

POLICIES = ["elimination", "halving", "thompson", "top-two", "myopic", "rho", "rho-plus"]
SETTINGS = [
    ("gumbel", 10, 0.2),
    ("gumbel", 10, 1),
    ("gumbel", 10, 5),
    ("bernoulli", 10, 0.25),
    ("gumbel", 100, 0.2),
    ("gumbel", 100, 1),
]

if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    print("| Scenario | Arms | Noise |", " | ".join(POLICIES), "| Largest error |")
    for scenario, arms, noise in SETTINGS:
        reps = 40_000 if arms == 10 else 10_000
        _, *rows = simulate(scenario=scenario, arms=arms, noise_var=noise, policy=POLICIES, reps=reps, seed=seed).rows
        figures = [*(row["vs_uniform"] for row in rows), max(row["vs_uniform_se"] for row in rows)]
        print(
            f"| {scenario} | {arms} | {noise} |", " | ".join(f"{100 * each:.1f}" for each in figures), "|", flush=True
        )
