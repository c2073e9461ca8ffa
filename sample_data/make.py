"""Write the sample files. All of them are synthetic: no row describes a real person or place."""

import csv
import sys
from pathlib import Path

import numpy as np

from neyman_cli.designs.problem import Problem
from neyman_cli.designs.registry import configure_design, parse_design

ARMS = np.array(["control", "treatment"])
REMINDERS = {"control": 0.10, "email": 0.11, "sms": 0.15, "call": 0.19, "voucher": 0.13}


def grant_outcomes(rng, baseline):
    """Monthly profit without and with a grant, which helps on average and spreads the results."""
    without = 40 + 0.6 * baseline + rng.normal(0, 12, len(baseline))
    return without.round(2), (without + rng.gamma(1.0, 60, len(baseline)) - 48).round(2)


def trial(rng, units=1000):
    baseline = rng.normal(100, 20, units).round(1)
    treated = rng.integers(0, 2, units)
    return {
        "unit": range(1, units + 1),
        "arm": ARMS[treated],
        "outcome": np.choose(treated, grant_outcomes(rng, baseline)),
        "age": rng.integers(20, 65, units),
        "baseline": baseline,
        "region": rng.choice(["north", "south", "east", "west"], units),
    }


def outcomes(rng, units=2000):
    without, with_grant = grant_outcomes(rng, rng.normal(100, 20, units))
    return {"unit": range(1, units + 1), "y0": without, "y1": with_grant}


def adaptive_log(rng, units=600):
    design = configure_design(parse_design("guarded"), Problem(units))
    state, rows = design.rule.init(), []
    for t, both in enumerate(zip(*grant_outcomes(rng, rng.normal(100, 20, units)), strict=True), 1):
        p = design.rule.probability(state, design.settings, t)
        treated = bool(rng.random() < p)
        state = design.rule.update(state, design.settings, t, treated, both[treated], p)
        rows.append((t, ARMS[int(treated)], both[treated], round(1 - p, 6), round(p, 6)))
    return dict(zip(("unit", "arm", "outcome", "p_control", "p_treatment"), zip(*rows, strict=True), strict=True))


def villages(rng, districts=5, per_district=8, households=12):
    count = districts * per_district
    village = np.repeat(np.arange(count), households)
    treated = np.concatenate([rng.permutation(per_district) % 2 for _ in range(districts)])[village]
    district, baseline = village // per_district, rng.normal(50, 10, len(village)).round(1)
    noise = rng.normal(0, 3, count)[village] + rng.normal(0, 8, len(village))
    return {
        "unit": range(1, len(village) + 1),
        "district": district + 1,
        "village": village + 1,
        "arm": ARMS[treated],
        "outcome": (0.7 * baseline + 3 * district + 4 * treated + noise).round(1),
        "baseline": baseline,
    }


def batches(rng, size=400):
    shares = [[0.2] * 5, [0.15, 0.15, 0.25, 0.25, 0.2], [0.15, 0.05, 0.3, 0.4, 0.1]]
    arm = np.concatenate([rng.choice(list(REMINDERS), size, p=split) for split in shares])
    return {
        "unit": range(1, len(arm) + 1),
        "batch": np.repeat([1, 2, 3], size),
        "arm": arm,
        "outcome": rng.binomial(1, [REMINDERS[name] for name in arm]),
    }


def arms(rng, units=2000):
    successes = rng.binomial(units, list(REMINDERS.values()))
    return {"arm": REMINDERS, "n": [units] * len(REMINDERS), "successes": successes}


def beliefs(rng):
    count = len(REMINDERS)
    return {
        "arm": REMINDERS,
        "mean": rng.normal(0.13, 0.015, count).round(3),
        "sd": [0.03] * count,
        "noise_sd": [0.34] * count,
    }


def write_all(folder):
    for seed, make in enumerate([trial, outcomes, adaptive_log, villages, batches, arms, beliefs]):
        columns = make(np.random.default_rng(seed))
        with open(folder / f"{make.__name__}.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])


if __name__ == "__main__":
    write_all(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
