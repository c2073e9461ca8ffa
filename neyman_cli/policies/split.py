"""From evidence to the next batch's shares and units, by the same steps that the simulator takes."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.seeds import check_seed
from neyman_cli.model.data import BeliefTable
from neyman_cli.policies.advice import outlook
from neyman_cli.policies.beliefs import Posterior, update
from neyman_cli.policies.evidence import Evidence, Frame, from_units
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.policy_file import Trained
from neyman_cli.policies.problem import Problem, parse_objective
from neyman_cli.policies.ranking import calibrated
from neyman_cli.policies.registry import DEFAULT_POLICY, POLICIES, configure_policy, parse_policy
from neyman_cli.results.allocate import Advice

# The default floor reserves this part of each batch for equal shares, and more if an arm would get too few units.
RESERVED_SHARE, MOST_RESERVED_SHARE = 0.1, 0.5
LEAST_EXPECTED_UNITS = 2


def default_floor(arms: int, batch_sizes: Sequence[int]) -> float:
    """The least share of any arm. The first batch has nothing to go by, so its size does not matter."""
    needed = LEAST_EXPECTED_UNITS / min(batch_sizes[1:] or batch_sizes)
    return min(max(RESERVED_SHARE / arms, needed), MOST_RESERVED_SHARE / arms)


def least_shares(
    policy: str, arms: int, batch_sizes: Sequence[int], floor: float | None = None, control_share: float | None = None
) -> tuple[float, float | None]:
    """The floor and the control's share for `Request` and `Problem`, with the policy's defaults for those not given."""
    if not POLICIES[parse_policy(policy).name].confirms:
        return floor or 0.0, control_share or 0.0
    if floor is None:
        floor = min(default_floor(arms, batch_sizes), (1 - (control_share or 0)) / (arms - 1))
    return floor, control_share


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
    control: int | None = None
    control_share: float | None = 0.0  # see `Problem`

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
        problem = Problem(
            arms, sizes, self.floor, objective, evidence.prior, evidence.binary, None, self.control, self.control_share
        )
        return configure_policy(self.policy, problem, trained=self.trained)


def check_request(request: Request) -> None:
    """Refuse a request that could not be met even before there are outcomes."""
    request.configure(no_evidence(request.frame))


def no_evidence(frame: Frame) -> Evidence:
    return from_units(np.zeros(0, dtype=int), np.zeros(0, dtype=int), np.zeros(0), 0, frame)


def next_shares(request: Request, arm: Ints, batch: Ints, outcome: Floats, batches_done: int) -> Floats:
    """The next batch's shares, from each unit's arm, batch (from 0) and outcome (NaN where there is none)."""
    return decide(request, from_units(arm, batch, np.asarray(outcome, dtype=float), batches_done, request.frame))[0]


def decide(request: Request, evidence: Evidence) -> tuple[Floats, Posterior]:
    policy = request.configure(evidence)
    posterior = update(evidence.prior, evidence.history)
    return policy.split(evidence.history, posterior, policy.problem.batch_sizes, request.ties[None])[0], posterior


def advise(request: Request, evidence: Evidence, posterior: Posterior | None = None) -> Advice:
    """Whether the batches of the request are worth running."""
    posterior = posterior or update(evidence.prior, evidence.history)
    if not posterior.informed[0]:
        return Advice()
    problem, unit = request.configure(evidence).problem, abs(evidence.scale.unit)
    mixture, noise = calibrated(posterior).likely(), posterior.beliefs.noise
    seen = outlook(problem, evidence.history, mixture, noise, sum(request.batch_sizes))
    reason: Any = "settled" if seen.stop[0] else "unconfirmed" if seen.settled[0] else "open"
    if evidence.unlinked().any():
        reason = "unlinked"
    return Advice(
        stop=reason == "settled",
        expected_loss=unit * float(seen.loss[0]),
        value_of_rest=unit * float(seen.value_of_rest[0]),
        leader=request.arms[mixture.expected[0].argmax()],
        reason=reason,
    )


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
