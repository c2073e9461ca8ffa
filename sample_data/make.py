"""Write the sample files. All of them are synthetic: no row describes a real person or place."""

import csv
import sys
from pathlib import Path

import numpy as np

from neyman_cli.designs.problem import TwoArmProblem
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
    design = configure_design(parse_design("guarded"), TwoArmProblem(units))
    state, rows = design.rule.init(), []
    for t, both in enumerate(zip(*grant_outcomes(rng, rng.normal(100, 20, units)), strict=True), 1):
        p = design.rule.probability(state, design.settings, t)
        treated = bool(rng.random() < p)
        state = design.rule.update(state, design.settings, t, treated, both[treated], p)
        rows.append((t, ARMS[int(treated)], both[treated], round(1 - p, 6), round(p, 6)))
    return dict(zip(("unit", "arm", "outcome", "p_control", "p_treatment"), zip(*rows, strict=True), strict=True))


def village_sizes(rng, count, mean):
    return 3 + rng.negative_binomial(3, 3 / mean, count)


def villages(rng, districts=5, per_district=8):
    count = districts * per_district
    village = np.repeat(np.arange(count), village_sizes(rng, count, 12))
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


def with_blanks(rng, values, share):
    return np.where(rng.random(len(values)) < share, "", values.astype(str))


def households(districts=6, per_district=15):
    """The people of the baseline and the endline survey, with what no survey shows: their `ability`."""
    rng, count = np.random.default_rng(100), districts * per_district
    sizes = village_sizes(rng, count, 17)
    village = np.repeat(np.arange(count), sizes)
    district, units = village // per_district, len(village)
    ability = 0.08 * (district - 2.5) + rng.normal(0, 0.25, count)[village] + rng.normal(0, 0.4, units)
    survey = {
        "hhid": range(1001, 1001 + units),
        "district": np.array(["Hill", "Lake", "Plain", "Port", "River", "Valley"])[district],
        "village": np.array([f"V{number + 1:02}" for number in village]),
        "female_head": rng.binomial(1, 0.35, units),
        "weight": (rng.uniform(40, 120, count) / sizes).round(2)[village],
        "profit_before": (200 * np.exp(ability + rng.normal(0, 0.25, units))).round().astype(int),
    }
    return survey, ability


def baseline(rng):
    survey, ability = households()
    trades = np.digitize(ability + rng.normal(0, 0.6, len(ability)), [-0.1, 0.6])
    age = rng.normal(42, 11, len(ability)).clip(18, 80).astype(int)
    return {**survey, "age": with_blanks(rng, age, 0.03), "sector": np.array(["farming", "trade", "crafts"])[trades]}


def endline(rng):
    survey, ability = households()
    units, village = len(ability), np.unique(survey["village"], return_inverse=True)[1]
    arm = np.concatenate([rng.permutation(15) % 3 for _ in range(6)])[village]
    attended = (arm > 0) * rng.binomial(1, 0.65, units)
    cash, training = attended * (arm == 1), attended * (arm == 2)
    luck = rng.normal(0, 0.08, village.max() + 1)[village] + rng.normal(0, 0.25, units)
    outcomes = {
        "profit": 210 * np.exp(ability + luck) + cash * (50 + 70 * survey["female_head"]) + 20 * training,
        "savings": 80 * np.exp(0.6 * ability + rng.normal(0, 0.5, units)) + 20 * cash,
        "assets": 900 * np.exp(0.5 * ability + rng.normal(0, 0.4, units)) + 120 * cash,
        "debt": rng.binomial(1, 0.6, units) * rng.gamma(2, 70, units),
    }
    lost = rng.random(units) < 0.05
    return {
        **survey,
        "arm": np.array(["control", "cash", "training"])[arm],
        "attended": attended,
        **{name: np.where(lost, "", values.round().astype(int).astype(str)) for name, values in outcomes.items()},
    }


def shop(rng, users=8000):
    new = rng.integers(0, 2, users)
    visits, keenness, basket = rng.gamma(1.5, 3, users), rng.beta(0.8, 3.2, users), rng.lognormal(3.3, 0.7, users)

    def month(lift):
        sessions = 1 + rng.poisson(visits)
        orders = rng.binomial(sessions, np.minimum(0.75 * keenness * lift, 1))
        return sessions, orders, (orders * basket * rng.lognormal(0, 0.4, users)).round(2)

    names = ["sessions", "orders", "revenue"]
    return {
        "user_id": range(1, users + 1),
        "variant": np.array(["control", "new_checkout"])[new],
        "platform": rng.choice(["ios", "android", "web"], users, p=[0.35, 0.4, 0.25]),
        **dict(zip(names, month(1 + 0.1 * new), strict=True)),
        "latency": (rng.lognormal(5.7, 0.45, users) * (1 + 0.06 * new)).round().astype(int),
        **{f"{name}_before": values for name, values in zip(names, month(1), strict=True)},
    }


def write_all(folder):
    for seed, make in enumerate(
        [trial, outcomes, adaptive_log, villages, batches, arms, beliefs, baseline, endline, shop]
    ):
        columns = make(np.random.default_rng(seed))
        with open(folder / f"{make.__name__}.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])


if __name__ == "__main__":
    write_all(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
