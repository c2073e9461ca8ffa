"""From evidence to the next batch's shares and units, by the same steps that the simulator takes."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.seeds import check_seed
from neyman_cli.model.data import BeliefTable
from neyman_cli.policies.beliefs import Posterior, update
from neyman_cli.policies.evidence import Evidence, Frame, from_units
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.policy_file import Trained
from neyman_cli.policies.problem import Problem, parse_objective
from neyman_cli.policies.registry import DEFAULT_POLICY, configure_policy


@dataclass(frozen=True)
class Request:
    arms: tuple[str, ...]
    batch_sizes: tuple[int, ...]  # of the batches still to run, the next one first
    policy: str = DEFAULT_POLICY
    floor: float = 0.0
    objective: str = "simple"
    minimize: bool = False
    seed: int = 0  # only breaks ties
    prior: BeliefTable | None = None  # in the order of `arms`
    trained: Trained | None = None  # for pg, in place of its file

    @property
    def frame(self) -> Frame:
        return Frame(len(self.arms), self.minimize, self.prior)

    @property
    def ties(self) -> Floats:
        """A draw for each arm that depends on its name, so that the arms' order changes nothing."""
        digests = (hashlib.sha256(f"{self.seed}:{arm}".encode(errors="replace")).digest() for arm in self.arms)
        return np.array([int.from_bytes(digest[:6]) / 2**48 for digest in digests])

    def configure(self, evidence: Evidence) -> Policy:
        check_seed(self.seed)
        arms, sizes = len(self.arms), tuple(self.batch_sizes)
        objective = parse_objective(self.objective, arms)
        problem = Problem(arms, sizes, self.floor, objective, evidence.prior, evidence.binary)
        return configure_policy(self.policy, problem, trained=self.trained)


def check_request(request: Request) -> None:
    """Refuse a request that could not be met even before there are outcomes."""
    request.configure(no_evidence(request))


def no_evidence(request: Request) -> Evidence:
    return from_units(np.zeros(0, dtype=int), np.zeros(0, dtype=int), np.zeros(0), 0, request.frame)


def next_shares(request: Request, arm: Ints, batch: Ints, outcome: Floats, batches_done: int) -> Floats:
    """The next batch's shares, from each unit's arm, batch (from 0) and outcome (NaN where there is none)."""
    return decide(request, from_units(arm, batch, np.asarray(outcome, dtype=float), batches_done, request.frame))[0]


def decide(request: Request, evidence: Evidence) -> tuple[Floats, Posterior]:
    policy = request.configure(evidence)
    posterior = update(evidence.prior, evidence.history)
    return policy.split(evidence.history, posterior, policy.problem.batch_sizes, request.ties[None])[0], posterior


def whole_units(shares: Floats, size: int, floor: float, ties: Floats) -> Ints:
    """The largest remainders round up. The floor holds for the units too, if the batch is large enough for that."""
    exact = shares * size
    least = math.ceil(floor * size * (1 - 1e-12))
    if least * len(shares) > size:
        least -= 1
    units = np.maximum(np.floor(exact), least).astype(np.int64)
    wanted = exact + 1e-9 * ties
    missing = size - int(units.sum())
    units[np.argsort(units - wanted)[: max(missing, 0)]] += 1
    for _ in range(-missing):
        units[np.where(units > least, units - wanted, -np.inf).argmax()] -= 1
    return units
