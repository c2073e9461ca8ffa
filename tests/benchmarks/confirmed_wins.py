"""How often the best arm is picked and beats the control: `python confirmed_wins.py [wins|false|commands] [RUNS]`.

`wins` sets the default beside equal shares and a fixed control share. `false` counts winners among equal arms, for
users who run every batch and for those who stop when advised. `commands` repeats both through `allocate` and `analyze`.
"""

import sys

import numpy as np
import pandas as pd

import neyman_cli as neyman
from neyman_cli.core.streams import run_keys
from neyman_cli.policies.advice import outlook
from neyman_cli.policies.beliefs import History, update
from neyman_cli.policies.problem import Problem
from neyman_cli.policies.ranking import calibrated
from neyman_cli.policies.registry import configure_policy
from neyman_cli.policies.split import least_shares
from neyman_cli.simulation.best_arm.comparison import run_policies
from neyman_cli.simulation.best_arm.experiments import Experiments
from neyman_cli.simulation.best_arm.verdicts import beats_control
from neyman_cli.simulation.best_arm.worlds import Batch, Binary, Drift, Means, World
from neyman_cli.simulation.chunks import Runs

from learned_beliefs import Revenue

RATE = 0.08
EVEN, UNEVEN = (2000,) * 5, (1000, 4000, 500, 3000, 1500)
DRIFT = Drift(np.ones(5), np.array([-0.03, -0.02, 0.03, 0.0, 0.02]))
KINDS = {
    "Rates": (Binary(), Drift(), EVEN),
    "Rates, drift": (Binary(), DRIFT, UNEVEN),
    "Revenue": (Revenue(), Drift(), EVEN),
    "Revenue, drift": (Revenue(), DRIFT, UNEVEN),
}
# The treatments' effects, in standard errors of a contrast under equal shares.
PATTERNS = {
    "One ahead by 2.2": lambda count: np.r_[np.zeros(count - 1), 2.2],
    "Graded up to 2.2": lambda count: np.r_[np.linspace(-0.5, 1.1, count - 1), 2.2],
    "Graded up to 4": lambda count: np.r_[np.linspace(0, 2.5, count - 1), 4],
    "All close, up to 2.8": lambda count: np.r_[np.linspace(2, 2.6, count - 1), 2.8],
    "Two close, at 6": lambda count: np.r_[np.full(count - 2, 2), 5.3, 6],
}


def policy(name, arms, sizes, noise, control=0, control_share=None):
    floor, share = least_shares(name, arms, sizes, None, control_share)
    return configure_policy(
        name, Problem(arms, sizes, floor, binary=isinstance(noise, Binary), control=control, control_share=share)
    )


def confirmed(arms, pattern, kind, runs, seed=0):
    """Under equal shares, a fixed share for the control, and the default."""
    noise, drift, sizes = KINDS[kind]
    variance = RATE * (1 - RATE) if isinstance(noise, Binary) else np.e * RATE - RATE**2
    means = RATE + np.r_[0, PATTERNS[pattern](arms - 1)] * np.sqrt(2 * variance * arms / sum(sizes))
    fixed = policy("rho-plus", arms, sizes, noise, control_share=1 / (1 + np.sqrt(arms - 1)))
    policies = [policy("uniform", arms, sizes, noise), fixed, policy("rho-plus", arms, sizes, noise)]
    experiments = Experiments(policies, World(Means(means), noise, drift, 0), seed)
    return run_policies(experiments, Runs(threads=1), runs).confirmed.mean


def false_winners(arms, kind, runs, control=0, sizes=None, means=RATE):
    """The shares of runs with a winner at the end, with one when stopping as advised, and that are told to stop."""
    noise, drift, usual = KINDS[kind]
    sizes, keys, truth = sizes or usual, run_keys(1, range(runs)), np.zeros((runs, arms)) + means
    rule = policy("rho-plus", arms, sizes, noise, control)
    history, drawn = History(runs, arms, len(sizes), rule.problem.binary), []
    ties, posterior = np.random.default_rng(0).random(truth.shape), update(None, history)
    stopped, won_early = np.zeros((2, runs), dtype=bool)
    for index, (size, shift) in enumerate(zip(sizes, drift.over(sizes), strict=True)):
        shares = rule.split(history, posterior, sizes[index:], ties)
        drawn.append(noise.draw(Batch(keys, index, size, shares, truth + shift, history.units)))
        history.add(drawn[-1].cells)
        posterior = update(None, history)
        mixture, left = calibrated(posterior), sum(sizes[index + 1 :])
        pick = 1 + mixture.expected[:, 1:].argmax(axis=1)
        won = beats_control(np.array(drawn).transpose(1, 2, 0, 3), pick, 0)
        if left:
            stop = outlook(rule.problem, history, mixture, posterior.beliefs.noise, left).stop & posterior.informed
            won_early |= stop & ~stopped & won
            stopped |= stop
    return won.mean(), np.where(stopped, won_early, won).mean(), stopped.mean()


def through_commands(rng, rates, sizes=UNEVEN, blank=0.1):
    """The winner of a drifting log with blanks, for a user who stops when advised, and the units that it took."""
    arms, parts = np.array(["control", *(f"v{number}" for number in range(1, len(rates)))]), []
    shares = np.full(len(arms), 1 / len(arms))
    for index, (size, shift) in enumerate(zip(sizes, DRIFT.over(sizes), strict=True)):
        arm = rng.choice(len(arms), size, p=shares / shares.sum())
        outcome = np.where(rng.random(size) < blank, np.nan, rng.random(size) < rates[arm] + shift)
        parts.append(pd.DataFrame({"batch": index + 1, "arm": arms[arm], "outcome": outcome}))
        log = pd.concat(parts, ignore_index=True)
        if sizes[index + 1 :]:
            result = neyman.allocate(log, batch_sizes=sizes[index + 1 :])
            if result["advice"]["stop"]:
                break
            shares = result.to_frame().set_index("arm").share[arms].to_numpy()
    return neyman.analyze(log)["winners"][0], len(log)


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def wins(runs=1000):
    show("Arms", "Effects", *KINDS)
    for arms in 3, 6, 10, 30:
        for pattern in PATTERNS:
            found = (confirmed(arms, pattern, kind, runs) for kind in KINDS)
            show(arms, pattern, *(" / ".join(f"{100 * each:.0f}" for each in three) for three in found))


def false(runs=2000):
    show("Arms", "Control", "Batches", *KINDS)
    for arms, control, sizes in [*((arms, 0, None) for arms in (3, 10, 30)), (3, None, None), (3, 0, (500,) * 20)]:
        found = (false_winners(arms, kind, runs, control, sizes) for kind in KINDS)
        cells = (" / ".join(f"{100 * each:.1f}" for each in three) for three in found)
        show(arms, "unmarked" if control is None else "known", len(sizes or EVEN), *cells)
    found = (false_winners(30, kind, runs, means=0.01) for kind in ("Rates", "Revenue"))
    print("30 arms and a rate of 1%, rates and revenue:", *(f"{100 * each[1]:.1f}" for each in found))


def commands(runs=150):
    show("Rates", "Any winner", "The best arm, confirmed", "Mean units")
    for rates in [8] * 6, [8, 9, 9.5, 10, 10.5, 12], [8, 8, 9, 13]:
        rng = np.random.default_rng(0)
        winners, units = zip(*(through_commands(rng, np.array(rates) / 100) for _ in range(runs)), strict=True)
        right = [each["beats_control"] and each["arm"] == f"v{len(rates) - 1}" for each in winners]
        shares = np.mean([each["beats_control"] for each in winners]), np.mean(right)
        show(", ".join(map(str, rates)), *(f"{share:.1%}" for share in shares), f"{np.mean(units):,.0f}")


if __name__ == "__main__":
    study, *counts = sys.argv[1:] or ["wins"]
    {"wins": wins, "false": false, "commands": commands}[study](*map(int, counts))
