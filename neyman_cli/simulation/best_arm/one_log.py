"""One more run, drawn unit by unit and written as a log."""

import numpy as np

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.files import Destination
from neyman_cli.core.seeds import generator
from neyman_cli.policies.beliefs import update
from neyman_cli.policies.history import Cells, History
from neyman_cli.policies.problem import Problem
from neyman_cli.policies.registry import Policy
from neyman_cli.policies.split import Request
from neyman_cli.simulation.best_arm.settings import Setting
from neyman_cli.tables.writing import log_columns, write_table

MAX_LOG_CELLS = 100_000_000  # units x columns


def check_log_size(problem: Problem) -> None:
    units = sum(problem.batch_sizes)
    if units * (problem.arms + 4) > MAX_LOG_CELLS:
        raise NeymanError(
            f"A log of {units:,} units and {problem.arms:,} arms has more than {MAX_LOG_CELLS:,} cells. "
            "Use smaller batches, or leave out --log-out."
        )


def write_log(destination: Destination, policy: Policy, setting: Setting, seed: int) -> None:
    """Ties are broken as `allocate` breaks them, so it gives the same shares from the log's earlier batches."""
    rng, problem = generator(seed, "logged run"), policy.problem
    sizes, ties = problem.batch_sizes, Request(setting.arms, problem.batch_sizes, seed=seed).ties[None]
    truth, history = setting.means.draw(rng, 1)[0], History(1, problem.arms, len(sizes))
    arms, outcomes, splits = [], [], []
    for index, size in enumerate(sizes):
        splits.append(policy.shares(history, update(problem.prior, history), sizes[index:], ties)[0])
        arms.append(rng.choice(problem.arms, size, p=splits[-1]))
        outcomes.append(setting.noise.outcomes(rng, arms[-1], truth))
        history.add(Cells.of_units(arms[-1], outcomes[-1], (1, problem.arms)))
    batch = np.repeat(np.arange(len(sizes)), sizes)
    outcome = setting.scale.from_work(np.concatenate(outcomes)) + 0.0  # which turns -0.0 into 0.0
    write_table(
        destination, log_columns(setting.arms, np.concatenate(arms), outcome, np.array(splits)[batch], batch + 1)
    )
