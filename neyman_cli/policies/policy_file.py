"""A trained policy as JSON: the network's weights, and the problem that they were trained for."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError
from neyman_cli.policies.network import SHAPES, Weights
from neyman_cli.policies.problem import Objective, Problem, check_sizes, describe_plan

FORMAT, VERSION = "neyman-policy", 1
MAX_POLICY_BYTES = 2**20
TOLERANCE = 1.25  # the factor by which the prior's strength may differ from the trained one


class Trained(NamedTuple):
    weights: Weights
    batch_sizes: tuple[int, ...]
    floor: float
    objective: Objective
    signal: Floats  # each arm's prior variance over its noise variance, sorted

    @classmethod
    def of(cls, weights: Weights, problem: Problem) -> "Trained":
        return cls(weights, problem.batch_sizes, problem.floor, problem.objective, _signal(problem))

    def to_json(self) -> str:
        problem = {"batch_sizes": self.batch_sizes, "floor": self.floor, **self.objective._asdict()}
        problem["prior_over_noise_variance"] = self.signal.tolist()
        weights = [part.tolist() for part in self.weights]
        return json.dumps({"format": FORMAT, "version": VERSION, "problem": problem, "weights": weights}) + "\n"

    def mismatch(self, problem: Problem) -> str | None:
        """What it was trained for, where that is not this problem. The last batches of its plan are fine."""
        if len(self.signal) != problem.arms:
            return f"{len(self.signal):,} arms, not {problem.arms:,}"
        if self.batch_sizes[-len(problem.batch_sizes) :] != problem.batch_sizes:
            return f"{describe_plan(self.batch_sizes)}, which do not end in these {describe_plan(problem.batch_sizes)}"
        if self.floor != problem.floor:
            return f"a floor of {self.floor:g}, not {problem.floor:g}"
        if self.objective != problem.objective:
            return f"the objective {self.objective}, not {problem.objective}"
        if problem.prior is None:
            return None
        signal = _signal(problem)
        under_way = len(problem.batch_sizes) < len(self.batch_sizes)  # the beliefs may have narrowed since
        if (signal > TOLERANCE * self.signal).any() or (not under_way and (TOLERANCE * signal < self.signal).any()):
            trained, given = (np.sqrt([part[0], part[-1]]) for part in (self.signal, signal))
            return "prior sds of {:.3g} to {:.3g} times the noise sd, not {:.3g} to {:.3g}".format(*trained, *given)
        return None


def load(path: str) -> Trained:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_POLICY_BYTES + 1)
    except (OSError, ValueError) as error:
        raise NeymanError(f"Cannot read the policy {path}: {getattr(error, 'strerror', error)}.") from None
    return parse(content, path)


def parse(content: bytes | str, path: str) -> Trained:
    try:
        stored = json.loads(content if len(content) <= MAX_POLICY_BYTES else b"")
        version = stored["version"] if stored["format"] == FORMAT else None
        if version == VERSION:
            return _trained(stored)
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        version = None
    if isinstance(version, int) and version > VERSION:
        raise NeymanError(f"{path} is a policy of format {version}, and this release reads {VERSION}. Upgrade neyman.")
    raise NeymanError(f"{path} is damaged, or is not a policy. Make one with `neyman train`.")


def _trained(stored: dict[str, Any]) -> Trained:
    problem = stored["problem"]
    weights = [np.array(part, dtype=float) for part in stored["weights"]]
    signal = np.array(problem["prior_over_noise_variance"], dtype=float)
    if [part.shape for part in weights] != SHAPES or not all((np.abs(part) < 1e6).all() for part in weights):
        raise ValueError("weights")
    if signal.ndim != 1 or not ((signal >= 0) & (signal < 1e200)).all():
        raise ValueError("prior")
    check_sizes(problem["batch_sizes"])
    objective = Objective(int(problem["k"]), float(problem["weight"]))
    return Trained(weights, tuple(problem["batch_sizes"]), float(problem["floor"]), objective, signal)


def _signal(problem: Problem) -> Floats:
    assert problem.prior is not None
    return np.sort(problem.prior.variance[0] / problem.prior.noise[0])
