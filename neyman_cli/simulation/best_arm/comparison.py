"""`simulate` for the best-arm goal."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from msgspec import structs

from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.core.files import Destination
from neyman_cli.core.seeds import generator
from neyman_cli.options.simulate import SimulateOptions
from neyman_cli.policies.beliefs import Cells, History, update
from neyman_cli.policies.evidence import find_control, independent_rows
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.problem import Problem, batch_plan, describe_plan, plan_options
from neyman_cli.policies.registry import DEFAULT_POLICY, configure_policy, parse_policy
from neyman_cli.policies.split import Request, least_shares
from neyman_cli.results.best_arm import BestArmResult
from neyman_cli.simulation.best_arm import settings
from neyman_cli.simulation.best_arm.experiments import Experiments, Scores
from neyman_cli.simulation.best_arm.settings import Setting, Table
from neyman_cli.simulation.best_arm.summary import summarise
from neyman_cli.simulation.chunks import Runs
from neyman_cli.tables.experiments import read_beliefs
from neyman_cli.tables.writing import log_columns, write_table

USUAL_POLICIES = ("uniform", "elimination", "thompson", "top-two", "rho", DEFAULT_POLICY)
MAX_POLICIES = 30
MAX_PLAN_CELLS = 200_000  # batches x arms
MAX_LOG_CELLS = 100_000_000  # units x columns
CELLS_PER_CHUNK = 100_000
USUAL_CELLS = 4_000_000  # runs x policies x batches x (arms + 10): a few seconds' work
ENOUGH_RUNS, FEWEST_STAGES, MOST_STAGES = 200, 10, 50


def compare_policies(table: Table | None, runs: Runs, options: SimulateOptions) -> BestArmResult:
    """Compare batch policies with uniform shares, on common random numbers."""
    settings.check_sources(options, table is not None)
    read_notes = len(table.notes) if table else 0
    table = table and independent_rows(table)
    sizes = batch_plan(options.batches, options.batch_size, options.batch_sizes, settings.usual_plan(table))
    prior = None if options.beliefs is None else read_beliefs(options.beliefs)
    setting = settings.choose(options, table, prior, sizes, options.minimize)
    control = None if options.scenario else find_control(setting.arms, options.control)
    if control is not None:
        setting = replace(setting, world=setting.world._replace(compared_with=control))
    problem = replace(setting.problem(sizes, options), control=control)
    texts = _policy_texts(options.policy or USUAL_POLICIES, problem)
    if len(texts) == 1:
        options.refuse("control_share", because="the yardstick always has equal shares")
    stages = _stages(problem, texts, options)
    staged = replace(problem, batch_sizes=tuple(int(part.sum()) for part in np.array_split(sizes, stages)))
    policies = [configure_policy(texts[0], staged), *(_configure(text, staged, options) for text in texts[1:])]
    if options.log_out is not None:
        check_log_size(problem)

    reps = runs.reps or usual_reps(len(policies), staged)
    scores = run_policies(Experiments(policies, setting.world, runs.seed), runs, reps)
    notes = [*(table.notes[read_notes:] if table else []), *(prior.notes if prior else []), *setting.notes]
    if options.scenario is None and not options.batch_sizes and None in (options.batches, options.batch_size):
        notes.append(f"Assumed {describe_plan(sizes)}. Set them with --batches and --batch-size.")
    if stages < len(sizes):
        notes.append(f"The {len(sizes):,} batches were joined into {stages:,}. Set that with --stages.")
    if options.log_out is not None:
        logged = _configure(options.policy[0] if options.policy else DEFAULT_POLICY, problem, options)
        write_log(options.log_out, logged, setting, runs.seed)
        notes.append(f"{options.log_out} holds one run of {logged.text}.")
    recorded = {"goal": "best-arm", "policy": texts, **setting.options, **plan_options(sizes), "reps": reps}
    recorded |= options.recorded("floor", "control_share", "objective", "beliefs", "minimize", "seed")
    recorded |= {"control": None if control is None else setting.arms[control]}
    recorded |= {"stages": stages if stages < len(sizes) else None}
    return structs.replace(summarise(scores, policies, setting), options=recorded, notes=notes)


def run_policies(experiments: Experiments, runs: Runs, reps: int) -> Scores:
    problem = experiments.policies[0].problem
    chunk_size = min(max(CELLS_PER_CHUNK // (problem.arms * len(problem.batch_sizes)), 1), 500)
    return reduce(Scores.merge, runs.map(experiments, reps, chunk_size))


def usual_reps(policies: int, problem: Problem) -> int:
    affordable = USUAL_CELLS / (policies * len(problem.batch_sizes) * (problem.arms + 10))
    return next((reps for reps in (10_000, 5000, 2000, 1000, 500, 200, 100, 50, 20) if reps <= affordable), 10)


def _policy_texts(asked: Sequence[str], problem: Problem) -> list[str]:
    """Uniform comes first, asked for or not, since the others are measured against it."""
    if len(asked) > MAX_POLICIES:
        raise NeymanError(f"{len(asked):,} policies are more than {MAX_POLICIES}. Compare them in several runs.")
    if problem.arms * len(problem.batch_sizes) > MAX_PLAN_CELLS:
        raise NeymanError(f"Batches times arms can be at most {MAX_PLAN_CELLS:,}. Use fewer, larger batches.")
    if problem.prior is None and max(problem.batch_sizes) < 2:
        raise NeymanError("Arms are compared within a batch, which takes two units. Use larger batches, or --beliefs.")
    uniform = next((text for text in asked if parse_policy(text).name == "uniform"), "uniform")
    return list(dict.fromkeys([uniform, *asked]))


def _stages(problem: Problem, texts: Sequence[str], options: SimulateOptions) -> int:
    """Deciding more often than this changes little, and a run's cost grows faster than its batches."""
    batches = len(problem.batch_sizes)
    if options.stages:
        check_range("--stages", options.stages, 1, batches)
        return options.stages
    if options.reps or any(parse_policy(text).values.get("file") for text in texts):  # trained for these batches
        return batches
    affordable = USUAL_CELLS // (len(texts) * ENOUGH_RUNS * (problem.arms + 10))
    return min(batches, max(affordable, FEWEST_STAGES), MOST_STAGES)


def _configure(text: str, problem: Problem, options: SimulateOptions) -> Policy:
    """With the defaults that `allocate` gives it. The paper's scenarios have neither a floor nor a control."""
    if options.scenario:
        options.refuse("control", "control_share", because="a --scenario has no control")
        return configure_policy(text, problem)
    floor, share = least_shares(text, problem.arms, problem.batch_sizes, options.floor, options.control_share)
    return configure_policy(text, replace(problem, floor=floor, control_share=share))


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
    truth, history = setting.world.means.draw(rng, 1)[0], History(1, problem.arms, len(sizes))
    arms, outcomes, splits = [], [], []
    for index, (size, shift) in enumerate(zip(sizes, setting.world.drift.over(sizes), strict=True)):
        splits.append(policy.split(history, update(problem.prior, history), sizes[index:], ties)[0])
        arms.append(rng.choice(problem.arms, size, p=splits[-1]))
        outcomes.append(setting.world.noise.outcomes(rng, arms[-1], truth + shift))
        history.add(Cells.of_units(arms[-1], outcomes[-1], (1, problem.arms)))
    batch = np.repeat(np.arange(len(sizes)), sizes)
    outcome = setting.scale.from_work(np.concatenate(outcomes)) + 0.0  # which turns -0.0 into 0.0
    write_table(
        destination, log_columns(setting.arms, np.concatenate(arms), outcome, np.array(splits)[batch], batch + 1)
    )
