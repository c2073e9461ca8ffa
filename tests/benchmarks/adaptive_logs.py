"""Logs from the product's own adaptive designs and policies, with a known truth, for the coverage study."""

from functools import cache
from typing import NamedTuple

import numpy as np

from neyman_cli.core.compiling import compile_kernel
from neyman_cli.designs import arithmetic
from neyman_cli.designs.problem import TwoArmProblem
from neyman_cli.designs.registry import configure_design, parse_design
from neyman_cli.model.data import Labels, Log
from neyman_cli.policies import beliefs
from neyman_cli.policies.beliefs import Cells, History
from neyman_cli.policies.problem import Problem
from neyman_cli.policies.registry import configure_policy

DESIGNS = ("guarded", "clip-ogd")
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
    return 1.0 * (rng.random(step.shape) < 0.05 + 0.03 * step)


def revenue(rng, step, time):
    return (rng.random(step.shape) < 0.1 + 0.02 * step) * rng.lognormal(3, 1, step.shape)


OUTCOMES = {
    "no effect": normal(0.0),
    "an effect": normal(0.3, spread=1.0),
    "drift": normal(0.2, base=100.0, drift=3.0),
    "rates": Outcome(rates, 0.03),
    "revenue": Outcome(revenue, 0.02 * np.exp(3.5)),
    "200 units": normal(0.5, units=200),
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
    design = configure_design(parse_design(text), TwoArmProblem(outcome.units))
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


def logs(design, outcome, runs, rng):
    make = two_arm_logs if design in DESIGNS else batch_logs
    for size in np.diff([*range(0, runs, CHUNK), runs]):
        yield from make(design, OUTCOMES[outcome], size, rng)
