"""Batch policies. Each is a module that `allocate`, the simulator and a live experiment all call.

    SUMMARY, EVIDENCE, PARAMETERS
    configure(values, problem) -> settings      optional; without it the settings are the parameters' values
    shares(decision, settings) -> Floats        runs x arms, each row summing to 1

A policy decides for many runs at once, in NumPy; the costly steps are in `kernels`, which loads on first use.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.specs import Spec, parse_spec
from neyman_cli.policies import (
    elimination,
    halving,
    myopic,
    oracle_thompson,
    oracle_top_two,
    pg,
    rho,
    rho_plus,
    thompson,
    top_two,
    uniform,
)
from neyman_cli.policies.beliefs import Posterior
from neyman_cli.policies.history import History
from neyman_cli.policies.objectives import OBJECTIVES
from neyman_cli.policies.problem import Decision, Problem

__all__ = ["DEFAULT_POLICY", "OBJECTIVES", "POLICIES", "Policy", "configure_policy", "parse_policy"]

DEFAULT_POLICY = "rho-plus"


POLICIES: dict[str, ModuleType] = {
    "uniform": uniform,
    "elimination": elimination,
    "halving": halving,
    "thompson": thompson,
    "top-two": top_two,
    "oracle-thompson": oracle_thompson,
    "oracle-top-two": oracle_top_two,
    "myopic": myopic,
    "rho": rho,
    "rho-plus": rho_plus,
    "pg": pg,
}


class Policy(NamedTuple):
    """A rule, set up for one problem."""

    text: str  # as typed
    name: str
    settings: Any
    problem: Problem

    def shares(self, history: History, posterior: Posterior, sizes: tuple[int, ...], ties: Floats) -> Floats:
        """The split of the first of `sizes`. It is equal while there is nothing to go by, and meets the floor."""
        decision = Decision(self.problem, history, posterior.beliefs, posterior.sample_mean, sizes, ties)
        equal = uniform.shares(decision, None)
        if not posterior.informed.any():
            return equal
        split = POLICIES[self.name].shares(decision, self.settings)
        return _meet_floor(np.where(posterior.informed[:, None], split, equal), self.problem.floor)


def parse_policy(text: str) -> Spec:
    return parse_spec(text, "policy", {name: rule.PARAMETERS for name, rule in POLICIES.items()})


def configure_policy(text: str, problem: Problem) -> Policy:
    spec = parse_policy(text)
    rule = POLICIES[spec.name]
    if getattr(rule, "NEEDS_BINARY", False) and not problem.binary:
        raise NeymanError(f"The policy {spec.name} needs outcomes that are all 0 or 1. Try thompson or top-two.")
    settings = rule.configure(spec.values, problem) if hasattr(rule, "configure") else spec.values
    return Policy(text, spec.name, settings, problem)


def _meet_floor(shares: Floats, floor: float) -> Floats:
    """Mix in as little of the equal split as lifts the smallest share to the floor."""
    if not floor:
        return shares
    equal, least = 1 / shares.shape[1], shares.min(axis=1, keepdims=True)
    mix = np.clip((floor - least) / np.maximum(equal - least, 1e-300), 0, 1)
    return np.maximum(shares + mix * (equal - shares), floor)
