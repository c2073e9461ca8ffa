"""Run every policy through the same simulated experiments."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.seeds import generator
from neyman_cli.core.streams import child_key, run_keys, uniform
from neyman_cli.policies.beliefs import History, tiebroken_mean, update
from neyman_cli.policies.policy import Policy
from neyman_cli.simulation.best_arm.worlds import TIES, Batch, Means, Noise
from neyman_cli.simulation.moments import Moments


class Tally(NamedTuple):
    """Figures over runs, in working units. Policies lie along the first axis."""

    regret: Moments  # by batch, of the pick that one would make after it
    hit: Moments
    cumulative: Moments
    regret_gaps: Moments  # of the final regret, less that of the first policy
    loss_gaps: Moments  # policies x policies: paired differences in the objective's own regret
    shares: Floats  # batches x arms, summed over runs
    truth: Floats  # by arm, summed over runs

    def merge(self, other: "Tally") -> "Tally":
        pairs: Any = zip(self, other, strict=True)
        return Tally._make(mine.merge(theirs) if isinstance(mine, Moments) else mine + theirs for mine, theirs in pairs)


@dataclass(frozen=True)
class Experiments:
    """Called with a chunk of runs. It holds all that it needs, so that it can be sent to another machine."""

    policies: list[Policy]
    means: Means
    noise: Noise
    seed: int

    def __call__(self, runs: range) -> Tally:
        keys = run_keys(self.seed, runs)
        truth = self.means.draw(generator(self.seed, f"true means from run {runs.start}"), len(runs))
        if self.means.distribution:  # an arm's name says nothing about a drawn mean, so arms are reported by rank
            order = np.argsort(-truth, axis=1)
        else:
            order = np.broadcast_to(np.arange(truth.shape[1]), truth.shape)
        results = [self._run(policy, keys, truth, order) for policy in self.policies]
        regret, cumulative, shares = map(np.array, zip(*results, strict=True))
        problem, final = self.policies[0].problem, regret[:, -1]
        loss = final + problem.objective.weight * cumulative / sum(problem.batch_sizes)
        figures = regret, (final <= 0).astype(float), cumulative, final - final[0], loss[:, None] - loss
        return Tally._make([*map(Moments.of, figures), shares, np.take_along_axis(truth, order, axis=1).sum(axis=0)])

    def _run(self, policy: Policy, keys: Ints, truth: Floats, order: Ints) -> tuple[Floats, Floats, Floats]:
        problem, (runs, arms) = policy.problem, truth.shape
        sizes, k = problem.batch_sizes, problem.objective.k
        ties = uniform(child_key(keys, [TIES])[:, None], np.arange(arms))
        best, shortfall = np.sort(truth, axis=1)[:, -k:], truth.max(axis=1, keepdims=True) - truth
        history = History(runs, arms, len(sizes))
        posterior = update(problem.prior, history)
        regret, all_shares = np.empty((len(sizes), runs)), np.empty((len(sizes), arms))
        for index, size in enumerate(sizes):
            shares = policy.split(history, posterior, sizes[index:], ties)
            history.add(self.noise.cells(Batch(keys, index, size, shares, truth, history.units)))
            posterior = update(problem.prior, history)
            picks = np.argpartition(tiebroken_mean(posterior.beliefs, ties), -k, axis=1)[:, -k:]
            regret[index] = (best - np.sort(np.take_along_axis(truth, picks, axis=1), axis=1)).mean(axis=1)
            all_shares[index] = np.take_along_axis(shares, order, axis=1).sum(axis=0)
        return regret, (history.units * shortfall).sum(axis=1), all_shares
