"""`simulate` for the best-arm goal."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from msgspec.structs import replace

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.files import Destination
from neyman_cli.core.seeds import generator
from neyman_cli.options.simulate import SimulateOptions
from neyman_cli.policies.beliefs import Cells, History, update
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.problem import Problem, batch_plan, describe_plan, plan_options
from neyman_cli.policies.registry import DEFAULT_POLICY, configure_policy
from neyman_cli.policies.split import Request
from neyman_cli.results.best_arm import BestArmResult
from neyman_cli.simulation.best_arm import settings
from neyman_cli.simulation.best_arm.experiments import Experiments, Tally
from neyman_cli.simulation.best_arm.settings import Setting, Table
from neyman_cli.simulation.best_arm.summary import summarise
from neyman_cli.simulation.chunks import Runs
from neyman_cli.tables.experiments import read_beliefs
from neyman_cli.tables.writing import log_columns, write_table

USUAL_POLICIES = ("uniform", "elimination", "thompson", "top-two", "rho", DEFAULT_POLICY)
MAX_POLICIES = 30
MAX_PLAN_CELLS = 200_000  # batches x arms
CELLS_PER_CHUNK = 100_000
USUAL_CELLS = 4_000_000  # runs x policies x batches x (arms + 10): a few seconds' work


def simulate_best_arm(table: Table | None, runs: Runs, **named: Any) -> BestArmResult:
    return compare_policies(table, runs, SimulateOptions(**named, seed=runs.seed))


def compare_policies(table: Table | None, runs: Runs, options: SimulateOptions) -> BestArmResult:
    """Compare batch policies with uniform shares, on common random numbers."""
    settings.check_sources(options, table is not None)
    sizes = batch_plan(options.batches, options.batch_size, options.batch_sizes, settings.usual_plan(table))
    prior = None if options.beliefs is None else read_beliefs(options.beliefs)
    setting = settings.choose(options, table, prior, sizes, options.minimize)
    problem = setting.problem(sizes, options)
    policies = _configure(options.policy or USUAL_POLICIES, problem)
    if options.log_out is not None:
        check_log_size(problem)

    reps = runs.reps or usual_reps(len(policies), problem)
    tally = run_policies(Experiments(policies, setting.means, setting.noise, runs.seed), runs, reps)
    notes = [*(prior.notes if prior else []), *setting.notes]
    if options.scenario is None and not options.batch_sizes and None in (options.batches, options.batch_size):
        notes.append(f"Assumed {describe_plan(sizes)}. Set them with --batches and --batch-size.")
    if options.log_out is not None:
        logged = configure_policy(options.policy[0] if options.policy else DEFAULT_POLICY, problem)
        write_log(options.log_out, logged, setting, runs.seed)
        notes.append(f"{options.log_out} holds one run of {logged.text}.")
    recorded = {"goal": "best-arm", "policy": [each.text for each in policies], **setting.options}
    recorded |= {**plan_options(sizes), "floor": problem.floor, "reps": reps}
    recorded |= options.recorded("objective", "beliefs", "minimize", "seed")
    return replace(summarise(tally, policies, setting), options=recorded, notes=notes)


def run_policies(experiments: Experiments, runs: Runs, reps: int) -> Tally:
    problem = experiments.policies[0].problem
    chunk_size = min(max(CELLS_PER_CHUNK // (problem.arms * len(problem.batch_sizes)), 1), 500)
    return reduce(Tally.merge, runs.map(experiments, reps, chunk_size))


def _configure(texts: Sequence[str], problem: Problem) -> list[Policy]:
    """Uniform comes first, asked for or not, since the others are measured against it."""
    if len(texts) > MAX_POLICIES:
        raise NeymanError(f"{len(texts):,} policies are more than {MAX_POLICIES}. Compare them in several runs.")
    if problem.arms * len(problem.batch_sizes) > MAX_PLAN_CELLS:
        raise NeymanError(f"Batches times arms can be at most {MAX_PLAN_CELLS:,}. Use fewer, larger batches.")
    if problem.prior is None and max(problem.batch_sizes) < 2:
        raise NeymanError("Arms are compared within a batch, which takes two units. Use larger batches, or --beliefs.")
    policies = [configure_policy(text, problem) for text in dict.fromkeys(texts)]
    uniform = next((each for each in policies if each.name == "uniform"), configure_policy("uniform", problem))
    return [uniform, *(each for each in policies if each is not uniform)]


def usual_reps(policies: int, problem: Problem) -> int:
    affordable = USUAL_CELLS / (policies * len(problem.batch_sizes) * (problem.arms + 10))
    return next((reps for reps in (10_000, 5000, 2000, 1000, 500, 200) if reps <= affordable), 100)


MAX_LOG_CELLS = 100_000_000  # units x columns


def check_log_size(problem: Problem) -> None:
    units = sum(problem.batch_sizes)
    if units * (problem.arms + 4) > MAX_LOG_CELLS:
        raise NeymanError(
            f"A log of {units:,} units and {problem.arms:,} arms has more than {MAX_LOG_CELLS:,} cells. "
            "Use smaller batches, or leave out --log-out."
        )


def write_log(destination: Destination, policy: Policy, setting: Setting, seed: int) -> None:
    """One more run, unit by unit. Ties are broken as in `allocate`, which so gives the same shares from this log."""
    rng, problem = generator(seed, "logged run"), policy.problem
    sizes, ties = problem.batch_sizes, Request(setting.arms, problem.batch_sizes, seed=seed).ties[None]
    truth, history = setting.means.draw(rng, 1)[0], History(1, problem.arms, len(sizes))
    arms, outcomes, splits = [], [], []
    for index, size in enumerate(sizes):
        splits.append(policy.split(history, update(problem.prior, history), sizes[index:], ties)[0])
        arms.append(rng.choice(problem.arms, size, p=splits[-1]))
        outcomes.append(setting.noise.outcomes(rng, arms[-1], truth))
        history.add(Cells.of_units(arms[-1], outcomes[-1], (1, problem.arms)))
    batch = np.repeat(np.arange(len(sizes)), sizes)
    outcome = setting.scale.from_work(np.concatenate(outcomes)) + 0.0  # which turns -0.0 into 0.0
    write_table(
        destination, log_columns(setting.arms, np.concatenate(arms), outcome, np.array(splits)[batch], batch + 1)
    )
