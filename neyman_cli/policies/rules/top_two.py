"""Top-two Thompson sampling: draw the best arm, and half of the time draw again among the others."""

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.policies.beliefs import Beliefs
from neyman_cli.policies.chances import challengers, chance_of_best
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.problem import Decision
from neyman_cli.policies.rules.thompson import OracleThompson

RESOLUTION = 1e-7  # of the quadrature


class TopTwo(Policy):
    name = "top-two"
    summary = "Thompson sampling that gives half of the units to challengers."

    def shares(self, decision: Decision) -> Floats:
        return top_two(chance_of_best(decision.beliefs), decision.beliefs)


class OracleTopTwo(OracleThompson):
    name = "oracle-top-two"
    summary = "Top-two sampling on the exact Beta posterior, for 0/1 outcomes."

    def shares(self, decision: Decision) -> Floats:
        return top_two(super().shares(decision), decision.beliefs)


def top_two(chances: Floats, beliefs: Beliefs) -> Floats:
    rows, leader = np.arange(len(chances))[:, None], chances.argmax(axis=1)[:, None]
    others = chances.copy()
    others[rows, leader] = 0
    rest = others.sum(axis=1, keepdims=True)  # 1 - p would round to 0 for a clear leader
    after_leader = others / np.maximum(rest, RESOLUTION)
    if (rest < RESOLUTION).any():
        after_leader = np.where(rest < RESOLUTION, challengers(beliefs, leader), after_leader)
    odds = others / (1 - others)
    second = chances[rows, leader] * after_leader + chances * (odds.sum(axis=1, keepdims=True) - odds)
    return (chances + second) / 2
