"""How often the intervals of `analyze` hold the truth: `python interval_coverage.py [--runs N] [--seed S]`.

Logs come from the product's own designs and policies, and each one goes through the product's own analysis.
"""

import argparse
from functools import cache
from typing import NamedTuple

import numpy as np

from neyman_cli.analysis.experiment import analyze_table, primary_estimates
from neyman_cli.core.compiling import compile_kernel
from neyman_cli.designs import arithmetic
from neyman_cli.designs.problem import Problem as DesignProblem
from neyman_cli.designs.registry import configure_design, parse_design
from neyman_cli.model.data import Labels, Log
from neyman_cli.options.analyze import AnalysisOptions as Settings
from neyman_cli.policies import beliefs
from neyman_cli.policies.beliefs import Cells, History
from neyman_cli.policies.problem import Problem
from neyman_cli.policies.registry import configure_policy

DESIGNS = {"50/50": "bernoulli", "10/90": "bernoulli:p=0.1", "guarded": "guarded", "clip-ogd": "clip-ogd"}
POLICIES = ("thompson", "rho-plus", "elimination")
ARMS, BATCHES, CHUNK = 4, 5, 500


class Outcome(NamedTuple):
    """`step` runs from 0 for the control to 1 for the last arm, and `time` from 0 to 1."""

    draw: object  # (rng, step, time) -> outcomes
    effect: float  # of the last arm
    units: int = 1000


def normal(effect, spread=0.0, base=0.0, drift=0.0, units=1000):
    def draw(rng, step, time):
        return base + drift * time + effect * step + (1 + spread * step) * rng.normal(size=step.shape)

    return Outcome(draw, effect, units)


def rates(rng, step, time):
    return 1.0 * (rng.random(step.shape) < 0.01 + 0.005 * step)


def revenue(rng, step, time):
    return (rng.random(step.shape) < 0.1 + 0.02 * step) * rng.lognormal(3, 1, step.shape)


OUTCOMES = {
    "no effect": normal(0.0),
    "an effect": normal(0.3, spread=1.0),
    "drift": normal(0.2, drift=3.0),
    "1% rates": Outcome(rates, 0.005),
    "revenue": Outcome(revenue, 0.02 * np.exp(3.5)),
    "50 units": normal(0.5, units=50),
    "mean 100": normal(0.2, base=100.0),
}


@cache
def _runner(rule):
    probability, update = rule.probability, rule.update

    def run_design(first, settings, y0, y1, draws):
        chances = np.empty_like(draws)
        for run in range(len(draws)):
            state = first
            for t in range(draws.shape[1]):
                chances[run, t] = p = probability(state, settings, t + 1)
                treated = draws[run, t] < p
                state = update(state, settings, t + 1, treated, y1[run, t] if treated else y0[run, t], p)
        return chances

    return compile_kernel(run_design, [arithmetic, rule])


def two_arm_logs(text, outcome, runs, rng):
    design = configure_design(parse_design(text), DesignProblem(outcome.units))
    shape, time = (runs, outcome.units), np.linspace(0, 1, outcome.units)
    y0, y1 = (outcome.draw(rng, np.full(shape, step), time) for step in (0.0, 1.0))
    draws = rng.random(shape)
    chances = _runner(design.rule)(design.rule.init(), design.settings, y0, y1, draws)
    for p, treated, seen in zip(chances, draws < chances, np.where(draws < chances, y1, y0), strict=True):
        every = np.array([1 - p, p]).T
        drawn = np.where(treated, p, 1 - p)
        yield Log(arms=("0", "1"), arm=1 * treated, outcomes={"y": seen}, p_drawn=drawn, probabilities=every)


def batch_logs(text, outcome, runs, rng):
    size = outcome.units // BATCHES
    sizes, time = (size,) * BATCHES, np.linspace(0, 1, outcome.units).reshape(BATCHES, size)
    policy, history, ties = (
        configure_policy(text, Problem(ARMS, sizes)),
        History(runs, ARMS, BATCHES),
        rng.random((runs, ARMS)),
    )
    shares, arms, seen = [], [], []
    for batch in range(BATCHES):
        shares.append(policy.split(history, beliefs.update(None, history), sizes[batch:], ties))
        edges = shares[-1].cumsum(axis=1)
        arms.append((rng.random((runs, size, 1)) * edges[:, None, -1:] >= edges[:, None, :]).sum(axis=2))
        seen.append(outcome.draw(rng, arms[-1] / (ARMS - 1), time[batch]))
        history.add(
            Cells.of_units((np.arange(runs)[:, None] * ARMS + arms[-1]).ravel(), seen[-1].ravel(), (runs, ARMS))
        )
    batch = Labels(np.repeat(np.arange(BATCHES), size), tuple(map(str, range(BATCHES))))
    for split, arm, y in zip(np.stack(shares, axis=1), np.hstack(arms), np.hstack(seen), strict=True):
        every = np.asfortranarray(split[batch.codes])
        names, drawn = tuple(map(str, range(ARMS))), split[batch.codes, arm]
        yield Log(arms=names, arm=arm, outcomes={"y": y}, p_drawn=drawn, probabilities=every, batch=batch)


def first_rows(log, rows):
    batch = log.batch and Labels(log.batch.codes[:rows], log.batch.names[: log.batch.codes[rows - 1] + 1])
    columns = {name: getattr(log, name)[:rows] for name in ("arm", "p_drawn", "probabilities")}
    return Log(arms=log.arms, outcomes={"y": log.outcomes["y"][:rows]}, batch=batch, **columns)


def ends(rows, low="ci_low", high="ci_high"):
    return np.array([[row[low] for row in rows], [row[high] for row in rows]], float)


def intervals(log, looks):
    """The default intervals, the adjusted ones, and the sequential ones, shaped (2, looks, contrasts)."""
    units = len(log.arm)
    if log.batch is None:  # the running band is the sequential interval after every 1% of the units
        result = analyze_table(log, Settings())
        rows = [row for row in result["estimates"] if row["primary"]]
        watched = ends(result["running"]).transpose(0, 2, 1) if result["running"] else np.full((2, 1, 1), np.nan)
    else:
        rows = primary_estimates(log, Settings())
        plan = Settings(sequential=True, planned_batches=BATCHES, planned_units=units if looks else None)
        stops = np.arange(1, (looks or BATCHES) + 1) * units // (looks or BATCHES)
        watched = np.stack([ends(primary_estimates(first_rows(log, stop), plan)) for stop in stops[stops > 0]], axis=1)
    return ends(rows), ends(rows, "adjusted_low", "adjusted_high"), watched


class Cell(NamedTuple):
    coverage: float  # of the contrast that fares worst, among the runs that give it an interval
    width: float  # the median
    withheld: float  # the share of contrasts without an interval
    winner: float  # the coverage of the leading arm's adjusted interval
    ever_missed: float  # by the sequential interval of the contrast that fares worst


def study(design, outcome, runs, seed=0, looks=0):
    rng = np.random.default_rng([seed, *f"{design} {outcome}".encode()])
    make, outcome = two_arm_logs if design in DESIGNS else batch_logs, OUTCOMES[outcome]
    sizes = np.diff([*range(0, runs, CHUNK), runs])
    found = [intervals(log, looks) for size in sizes for log in make(DESIGNS.get(design, design), outcome, size, rng)]
    (low, high), (wide_low, wide_high) = (np.stack([each[part] for each in found], axis=1) for part in (0, 1))
    truth = outcome.effect * np.arange(1, low.shape[1] + 1) / low.shape[1]
    given = ~np.isnan(low)
    leader = np.arange(runs), np.where(given, low + high, -np.inf).argmax(axis=1)
    return Cell(
        (((low <= truth) & (truth <= high)).sum(axis=0) / given.sum(axis=0)).min(),
        np.median((high - low)[given]),
        1 - given.mean(),
        ((wide_low <= truth) & (truth <= wide_high))[leader].sum() / given[leader].sum(),
        np.mean([((each[2][0] > truth) | (each[2][1] < truth)).any(axis=0) for each in found], axis=0).max(),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--design", action="append", choices=[*DESIGNS, *POLICIES])
    parser.add_argument("--outcome", action="append", choices=list(OUTCOMES))
    parser.add_argument("--looks", type=int, default=0, help="for policies: so many looks, also inside batches")
    options = parser.parse_args()
    print("| Design | Outcome | Covers | Width | No interval | Leader covers | Sequential ever misses |")
    print("|---|---|---:|---:|---:|---:|---:|")
    for design in options.design or [*DESIGNS, *POLICIES]:
        for outcome in options.outcome or OUTCOMES:
            cell = study(design, outcome, options.runs, options.seed, options.looks)
            leader = f"{cell.winner:.1%}" if design in POLICIES else "-"
            figures = (
                f"{cell.coverage:.1%} | {cell.width:.3g} | {cell.withheld:.1%} | {leader} | {cell.ever_missed:.1%}"
            )
            print(f"| {design} | {outcome} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
