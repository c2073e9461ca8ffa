"""A batch policy's split, from the same code that `allocate` and `simulate` run."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neyman_cli.allocation import Request, check_request, next_shares
from neyman_cli.live.plan import Plan
from neyman_cli.live.rows import Shares
from neyman_cli.live.secret import Secret
from neyman_cli.policies import parse_policy
from neyman_cli.specs import Spec

if TYPE_CHECKING:
    from neyman_cli.live.ledger import Unit


def check_policy(plan: Plan) -> Spec:
    assert plan.policy
    check_request(_request(plan, plan.policy, batch=1, seed=0))
    return parse_policy(plan.policy)


def solve_split(plan: Plan, units: Collection["Unit"], batch: int, secret: Secret) -> Shares:
    """The split of `batch`, counted from 1."""
    arm = np.array([unit.arm for unit in units], dtype=np.int64)
    earlier_batch = np.array([unit.batch - 1 for unit in units], dtype=np.int64)
    outcome = np.array([unit.outcome for unit in units], dtype=float)
    with _policy_text(plan) as policy:
        request = _request(plan, policy, batch, secret.tie_seed(batch))
        return tuple(next_shares(request, arm, earlier_batch, outcome, batch - 1).tolist())


def _request(plan: Plan, policy: str, batch: int, seed: int) -> Request:
    return Request(
        arms=plan.arms,
        batch_sizes=plan.batch_sizes[batch - 1 :] or plan.batch_sizes[-1:],  # past the plan, each batch is the last
        policy=policy,
        floor=plan.floor or 0.0,
        objective=plan.objective or "simple",
        minimize=plan.minimize,
        seed=seed,
    )


@contextmanager
def _policy_text(plan: Plan) -> Iterator[str]:
    """A trained policy is stored inside the plan, and the policy code reads it from a file."""
    assert plan.policy
    if plan.trained_policy is None:
        yield plan.policy
        return
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "policy.json")
        file.write_text(plan.trained_policy, encoding="utf-8")
        yield f"{plan.policy}:file={file}"
