"""How often the intervals of `analyze` hold the truth, and how wide they are beside the textbook ones.

    python interval_coverage.py [--part simple|trials|adaptive|sequential] [--only TEXT] [--runs N] [--seed S]

A run without an interval counts as a miss. A peer is valid in a cell where it covers 93.5%.
"""

import argparse
from typing import NamedTuple

import numpy as np
from adaptive_logs import BATCHES, DESIGNS, OUTCOMES, POLICIES, first_rows, logs
from populations import POPULATIONS
from scipy import stats
from untidy_trials import TRIALS, Drawn

from neyman_cli.analysis.experiment import primary_estimates
from neyman_cli.estimators.choice import choose
from neyman_cli.estimators.effects import estimate
from neyman_cli.estimators.registry import ESTIMATORS
from neyman_cli.estimators.running import running
from neyman_cli.estimators.runs import over_runs
from neyman_cli.estimators.sample import FEW_EVENTS, Sample
from neyman_cli.estimators.trial import Looks, Trial
from neyman_cli.inference.estimate import Contrasts
from neyman_cli.model.inferring import infer
from neyman_cli.model.randomization import Randomization
from neyman_cli.options.analyze import AnalysisOptions

VALID = 0.935
SIZES, SPLITS = (60, 300, 1000, 3000), ("10/90", "50/50", "90/10", "Neyman")
WATCHED = ("40 unequal clusters", "a ramp, a covariate", "ratio, simple", "90% quantile, simple", "complier, simple")


class Score(NamedTuple):
    coverage: float
    width: float  # the median

    @classmethod
    def of(cls, low, high, truth=0.0):
        widths = np.subtract(high, low)
        return cls(np.mean((low <= truth) & (truth <= high), axis=0).min(), np.median(widths[~np.isnan(widths)]))


def seeded(seed, *names):
    return np.random.default_rng([seed, *" ".join(map(str, names)).encode()])


def sample_of(drawn, **options):
    trial = Trial(infer(drawn.log), drawn.weights, drawn.target, **options)
    return Sample.of(trial, "y", drawn.log.outcome, drawn.estimand, drawn.log.covariates)


def simple_sizes(population, units, split):
    control, treated = POPULATIONS[population]
    share = treated.sd / (control.sd + treated.sd) if split == "Neyman" else int(split[3:]) / 100
    return units - round(units * share), round(units * share)


def simple_cell(population, units, split, runs, seed=0):
    """Our score and Welch's, on two arms of fixed sizes."""
    rng, sizes = seeded(seed, population, units, split), simple_sizes(population, units, split)
    arms = [each.draw(rng, (runs, size)) - each.mean for each, size in zip(POPULATIONS[population], sizes, strict=True)]
    arm = np.tile(np.repeat(np.int32([0, 1]), sizes), (runs, 1))
    _, low, high = over_runs(Randomization(arms=("0", "1"), rows=units), arm, np.hstack(arms))
    parts = np.array([each.var(axis=1, ddof=1) / each.shape[1] for each in arms]) + 1e-100
    df = parts.sum(axis=0) ** 2 / (parts**2 / (np.array(sizes)[:, None] - 1)).sum(axis=0)
    found, radius = arms[1].mean(axis=1) - arms[0].mean(axis=1), stats.t.ppf(0.975, df) * np.sqrt(parts.sum(axis=0))
    return Score.of(low, high), Score.of(found - radius, found + radius)


def simple(runs, seed, only):
    print("| Outcome | Cells | Covers, worst | Welch, worst | Width over Welch's | Too few events: covers, worst |")
    print("|---|---:|---:|---:|---:|---:|")
    every, at_neyman = [], []
    for name, (control, treated) in POPULATIONS.items():
        if only not in name:
            continue
        enough, few, ratios = [], [], []
        for units in SIZES:
            for split in SPLITS[: 3 + (treated.sd > 1.25 * control.sd)]:
                sizes, (ours, welch) = simple_sizes(name, units, split), simple_cell(name, units, split, runs, seed)
                events = min(sizes[0] * control.events, sizes[1] * treated.events)
                (enough if events >= FEW_EVENTS else few).append((ours.coverage, welch.coverage))
                ratios += [ours.width / welch.width] * int(welch.coverage >= VALID and min(sizes) >= 100)
                at_neyman += [ours.width / welch.width] * (split == "Neyman" and units >= 1000)
        every += ratios
        (ours, welch), rare = np.min(enough, axis=0), f"{min(few)[0]:.1%}" if few else "-"
        print(f"| {name} | {len(enough)} | {ours:.1%} | {welch:.1%} | {np.mean(ratios):.2f} | {rare} |", flush=True)
    print(
        f"\nWidth over Welch's, where that is valid with 100 units an arm: {np.mean(every):.3f} in {len(every)} cells."
    )
    if at_neyman:
        print(f"At the Neyman split, from 1,000 units on: {np.mean(at_neyman):.3f}, at worst {max(at_neyman):.2f}.")


def trial_cell(name, runs, seed=0, peer_runs=0):
    """Our score, and those of the textbook intervals: the primary estimator's own, and that of one regression."""
    rng, ours, peers = seeded(seed, name), [], {}
    for run in range(runs):
        drawn = TRIALS[name](rng)
        sample = sample_of(drawn)
        primary = choose(sample, drawn.estimator).primary
        effects = estimate(sample, primary)
        ours.append(np.array(effects.interval(0.05))[:2, 0] - drawn.truth)
        if run >= peer_runs:
            continue
        sample = sample_of(drawn._replace(target="population")) if drawn.target == "trial" else sample
        others = {"ols"} if drawn.estimand.linear else {primary.name if primary.adjusts else "dim"}
        for other in others | ({primary.name} & {"dim", "lin"}):
            found = effects if other == primary.name else estimate(sample, ESTIMATORS[other])
            peers.setdefault(other, []).append([found.estimate[0] - drawn.truth, found.std_error[0], found.df[0]])
    scores = {}
    for other, rows in peers.items():
        miss, error, df = np.transpose(rows)
        radius = stats.t.ppf(0.975, df) * error
        scores[other] = Score.of(miss - radius, miss + radius)
    return Score.of(*np.transpose(ours)), scores


def trials(runs, seed, only):
    print("| Trial | Covers | Width | Peer | Peer covers | Width over the peer's |\n|---|---:|---:|---|---:|---:|")
    for name in (name for name in TRIALS if only in name):
        ours, peers = trial_cell(name, runs, seed, runs // 2)
        valid = [each for each in peers if peers[each].coverage >= VALID]
        best = min(valid, key=lambda each: peers[each].width) if valid else max(peers, key=peers.get)
        ratio = f"{ours.width / peers[best].width:.2f}" if valid else "not valid"
        figures = f"{ours.coverage:.1%} | {ours.width:.3g} | `{best}` | {peers[best].coverage:.1%} | {ratio}"
        print(f"| {name} | {figures} |", flush=True)


def watched(log):
    """The sequential intervals after every 1% of the units, or after every batch, shaped (2, looks, contrasts)."""
    if log.batch is None:
        band = running(sample_of(Drawn(log, 0.0)), Contrasts.against_control(2))
        return np.array([band.low, band.high])
    stops, looks = np.arange(1, BATCHES + 1) * len(log.arm) // BATCHES, Looks(True, None, BATCHES)
    samples = (sample_of(Drawn(first_rows(log, stop), 0.0), looks=looks) for stop in stops)
    return np.stack([estimate(each, choose(each).primary).interval(0.05)[:2] for each in samples], axis=1)


def adaptive_cell(design, outcome, runs, seed=0, watched_runs=0):
    """The worst contrast's score, the coverage of the leader's adjusted interval, and how often any look misses."""
    ends, missed = [], []
    for run, log in enumerate(logs(design, outcome, runs, seeded(seed, design, outcome))):
        truth = OUTCOMES[outcome].effect * np.arange(1, len(log.arms)) / (len(log.arms) - 1)
        rows = primary_estimates(log, AnalysisOptions())
        ends.append(np.array([[row.ci_low, row.ci_high, row.adjusted_low, row.adjusted_high] for row in rows], float))
        if run < watched_runs:
            low, high = watched(log)
            missed.append(((low > truth) | (high < truth)).any(axis=0))
    low, high, wide_low, wide_high = np.transpose(ends, (2, 0, 1))
    leader = np.arange(runs), np.nan_to_num(low + high, nan=-np.inf).argmax(axis=1)
    confirmed = ((wide_low <= truth) & (truth <= wide_high))[leader].mean()
    return Score.of(low, high, truth), confirmed, np.mean(missed, axis=0).max() if missed else np.nan


def adaptive(runs, seed, only):
    print(
        "| Design | Outcome | Covers | Width | Leader covers | Sequential ever misses |\n|---|---|---:|---:|---:|---:|"
    )
    for design in (*DESIGNS, *POLICIES):
        for outcome in (each for each in OUTCOMES if only in f"{design} {each}"):
            ours, leader, missed = adaptive_cell(design, outcome, runs, seed, runs // 2)
            shown = f"{leader:.1%}" if design in POLICIES else "-"
            print(
                f"| {design} | {outcome} | {ours.coverage:.1%} | {ours.width:.3g} | {shown} | {missed:.1%} |",
                flush=True,
            )


def sequential(runs, seed, only):
    """Ten looks, as the rows come in."""
    print("| Trial | Sequential ever misses |\n|---|---:|")
    for name in (name for name in WATCHED if only in name):
        rng, missed = seeded(seed, name), 0
        for _ in range(runs):
            drawn = TRIALS[name](rng)
            rows, ends = len(drawn.log.arm), []
            for first in (np.arange(rows * look // 10) for look in range(1, 11)):
                so_far = drawn._replace(log=drawn.log.take(first), estimand=drawn.estimand.take(first))
                sample = sample_of(so_far, looks=Looks(True, rows))
                ends.append(estimate(sample, choose(sample).primary).interval(0.05)[:2])
            low, high = np.hstack(ends)
            missed += ((low > drawn.truth) | (high < drawn.truth)).any()
        print(f"| {name} | {missed / runs:.1%} |", flush=True)


def main():
    parts = {"simple": simple, "trials": trials, "adaptive": adaptive, "sequential": sequential}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=list(parts))
    parser.add_argument("--only", default="", help="only the cells whose name holds this text")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for part in options.part or parts:
        parts[part](options.runs, options.seed, options.only)
        print()


if __name__ == "__main__":
    main()
