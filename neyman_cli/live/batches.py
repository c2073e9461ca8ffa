"""A batch policy: its part of the plan, and its splits from the same code that `allocate` and `simulate` run."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from neyman_cli.core.sources import Data
from neyman_cli.live.plan import Plan, Secret, spelled_out
from neyman_cli.live.rows import Shares
from neyman_cli.model.data import BeliefTable
from neyman_cli.policies import policy_file
from neyman_cli.policies.arms import in_order
from neyman_cli.policies.registry import DEFAULT_POLICY, parse_policy
from neyman_cli.policies.split import Request, check_request, next_shares
from neyman_cli.tables.experiments import read_beliefs

# The default floor reserves this part of each batch for equal shares, and more if an arm would get too few units.
RESERVED_SHARE = 0.1
MOST_RESERVED_SHARE = 0.5
LEAST_EXPECTED_UNITS = 2


def default_floor(arms: int, batch_sizes: Sequence[int]) -> float:
    """The least share of any arm. The first batch has nothing to go by, so its size does not matter."""
    needed = LEAST_EXPECTED_UNITS / min(batch_sizes[1:] or batch_sizes)
    return min(max(RESERVED_SHARE / arms, needed), MOST_RESERVED_SHARE / arms)


def settle_policy(plan: Plan, beliefs: Data | None, notes: list[str]) -> Plan:
    """Fill in the policy's defaults, take in the files that it needs, and check that it can run."""
    spec = parse_policy(plan.policy or DEFAULT_POLICY)
    floor, objective = default_floor(len(plan.arms), plan.batch_sizes), "simple"
    if file := spec.values.get("file"):
        trained = policy_file.load(file)
        floor, objective = trained.floor, str(trained.objective)
        plan = plan._replace(trained_policy=trained.to_json())
        if not floor and plan.floor is None:
            notes.append(f"{file} was trained with no floor, so an arm can be dropped for good. Train it with --floor.")
    if beliefs is not None:
        prior = in_order(read_beliefs(beliefs), plan.arms, "--arms")
        notes += prior.notes
        plan = plan._replace(prior=tuple(np.column_stack([prior.mean, prior.sd, prior.noise_sd]).tolist()))
    plan = plan._replace(
        floor=float(floor if plan.floor is None else plan.floor), objective=plan.objective or objective
    )
    check_request(_request(plan, spec.text, batch=1, seed=0))
    spec.values.pop("file", None)
    return plan._replace(policy=spelled_out(spec))


def solve_split(plan: Plan, units: Sequence[tuple[int, int, float | None]], batch: int, secret: Secret) -> Shares:
    """The split of `batch`, counted from 1, from each unit's arm, batch and outcome."""
    arm, earlier_batch, outcome = np.array(units, dtype=float).reshape(-1, 3).T
    with _policy_text(plan) as policy:
        request = _request(plan, policy, batch, secret.tie_seed(batch))
        return tuple(next_shares(request, arm.astype(int), earlier_batch.astype(int) - 1, outcome, batch - 1).tolist())


def _request(plan: Plan, policy: str, batch: int, seed: int) -> Request:
    assert plan.floor is not None
    assert plan.objective
    mean, sd, noise_sd = np.reshape(plan.prior, (-1, 3)).T
    return Request(
        arms=plan.arms,
        batch_sizes=plan.batch_sizes[batch - 1 :] or plan.batch_sizes[-1:],  # past the plan, each batch is the last
        policy=policy,
        floor=plan.floor,
        objective=plan.objective,
        minimize=plan.minimize,
        seed=seed,
        prior=BeliefTable(arms=plan.arms, mean=mean, sd=sd, noise_sd=noise_sd) if plan.prior else None,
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
