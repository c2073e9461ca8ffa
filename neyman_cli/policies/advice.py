"""Whether to go on: what picking now would lose, and how much of that the remaining batches would win back."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.policies.beliefs import Beliefs, History
from neyman_cli.policies.chances import expected_top_sum
from neyman_cli.policies.confirming import critical_z, scores
from neyman_cli.policies.planning import best_split
from neyman_cli.policies.problem import Problem
from neyman_cli.policies.ranking import Mixture

NEGLIGIBLE = 0.01  # of the leader's lead
RESOLUTION = 1e-5  # of the beliefs' sd; a smaller loss is none
EARLY_ALPHA = 0.0005  # so strict that looking after every batch hardly adds false winners (Haybittle and Peto)


class Outlook(NamedTuple):
    """By run, in working units and per pick."""

    loss: Floats
    value_of_rest: Floats
    settled: Mask  # more units would hardly improve the pick
    unconfirmed: Mask  # a treatment leads, and is not yet far enough ahead of the control

    @property
    def stop(self) -> Mask:
        return self.settled & ~self.unconfirmed


def outlook(problem: Problem, history: History, mixture: Mixture, noise: Floats, left: int) -> Outlook:
    """The `left` units are valued at the best split that could be kept for all of them."""
    k, beliefs = problem.objective.k, mixture.matched(noise)
    signal = mixture.apart * left * best_split(beliefs, left, k=k, moves=1) / noise
    now = np.sort(mixture.mean, axis=2)[..., -k:].sum(axis=2, keepdims=True)
    ranked = np.sort(beliefs.mean, axis=1)

    def gain_from(variance: Floats) -> Floats:
        return np.maximum(mixture.average(expected_top_sum(mixture.mean, variance, k) - now)[:, 0] / k, 0)

    loss = gain_from(mixture.apart) + np.maximum(mixture.average(now)[:, 0] / k - ranked[:, -k:].mean(axis=1), 0)
    loss *= loss > RESOLUTION * np.sqrt(beliefs.variance.max(axis=1)) + 1e-20
    value = np.minimum(gain_from(mixture.apart * signal / (1 + signal)), loss)

    # The lead is over the control, or else over the middle one of the arms that would not be picked.
    leader, rival = beliefs.mean.argmax(axis=1), ranked[:, (problem.arms - k) // 2]
    unconfirmed = np.zeros(len(leader), dtype=bool)
    if (control := problem.control) is not None:
        rival = np.where(leader == control, rival, beliefs.mean[:, control])
        z = _z_against_control(history, beliefs, leader[:, None], control)[:, 0]
        unconfirmed = (leader != control) & (z < critical_z(EARLY_ALPHA, problem.arms))
    return Outlook(loss, value, value <= NEGLIGIBLE * (ranked[:, -1] - rival), unconfirmed)


def _z_against_control(history: History, beliefs: Beliefs, leader: Ints, control: int) -> Floats:
    mean, variance, noise = beliefs
    if history.units.any():
        score, seen = scores(history, noise, leader, control)
        return score / np.sqrt(np.maximum(seen, 1))
    z = (mean - mean[:, [control]]) / np.sqrt(variance + variance[:, [control]] + 1e-60)
    return np.take_along_axis(z, leader, axis=1)
