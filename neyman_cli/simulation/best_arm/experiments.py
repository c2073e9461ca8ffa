"""Run every policy through the same simulated experiments."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.seeds import generator
from neyman_cli.core.streams import child_key, run_keys, uniform
from neyman_cli.policies.beliefs import History, tiebroken_mean, update
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.ranking import expected_means
from neyman_cli.results.best_arm import LADDER
from neyman_cli.simulation.best_arm.worlds import TIES, Batch, BatchSums, World
from neyman_cli.simulation.moments import Moments


class Scores(NamedTuple):
    """Figures over runs, in working units. Policies lie along the first axis."""

    regret: Moments  # by batch, of the pick that one would make after it
    hit: Moments
    confirmed: Moments
    cumulative: Moments
    regret_gaps: Moments  # of the final regret, less that of the first policy
    loss_gaps: Moments  # policies x policies: paired differences in the objective's own regret
    ladder: Moments  # the first policy's final regret and its confirmed wins, x LADDER
    stake: Moments  # the best arm's lead over the middle one
    shares: Floats  # batches x arms, summed over runs
    truth: Floats  # by arm, summed over runs

    def merge(self, other: "Scores") -> "Scores":
        pairs: Any = zip(self, other, strict=True)
        return Scores._make(
            mine.merge(theirs) if isinstance(mine, Moments) else mine + theirs for mine, theirs in pairs
        )


class Played(NamedTuple):
    """One policy's runs."""

    regret: Floats  # batches x runs
    confirmed: Floats
    cumulative: Floats
    shares: Floats  # batches x runs x arms


@dataclass(frozen=True)
class Experiments:
    """Called with a chunk of runs. It holds all that it needs, so that it can be sent to another machine."""

    policies: list[Policy]  # uniform first
    world: World
    seed: int

    def __call__(self, runs: range) -> Scores:
        keys, (uniform_policy, *others) = run_keys(self.seed, runs), self.policies
        truth = self.world.means.draw(generator(self.seed, f"true means from run {runs.start}"), len(runs))
        sizes, objective = uniform_policy.problem.batch_sizes, uniform_policy.problem.objective
        played = [self._play(policy, keys, truth) for policy in self.policies]
        regret, confirmed, cumulative, shares = map(np.array, zip(*played, strict=True))

        own = regret[0, -1], confirmed[0]
        rungs = [self._equally(times, keys, truth) if others and times != 1 else own for times in LADDER]
        ladder = np.array(rungs).swapaxes(0, 1)

        final, ranked = regret[:, -1], np.sort(truth, axis=1)
        loss = final + objective.weight * cumulative / sum(sizes)
        stake = ranked[:, -1] - ranked[:, (truth.shape[1] - objective.k) // 2]
        if self.world.means.by_rank:
            shares, truth = np.take_along_axis(shares, np.argsort(-truth, axis=1)[None, None], axis=3), ranked[:, ::-1]
        hit = (final <= 0).astype(float)
        figures = regret, hit, confirmed, cumulative, final - final[0], loss[:, None] - loss, ladder, stake
        return Scores._make([*map(Moments.of, figures), shares.sum(axis=2), truth.sum(axis=0)])

    def _play(self, policy: Policy, keys: Ints, truth: Floats) -> Played:
        problem, (runs, arms) = policy.problem, truth.shape
        sizes, ties = problem.batch_sizes, _ties(keys, arms)
        history = History(runs, arms, len(sizes), problem.binary)
        posterior = update(problem.prior, history)
        regret, shares, drawn = np.empty((len(sizes), runs)), np.empty((len(sizes), runs, arms)), []
        for index, (size, shift) in enumerate(zip(sizes, self.world.drift.over(sizes), strict=True)):
            shares[index] = policy.split(history, posterior, sizes[index:], ties)
            drawn.append(self.world.noise.draw(Batch(keys, index, size, shares[index], truth + shift, history.units)))
            history.add(drawn[-1].cells)
            posterior = update(problem.prior, history)
            beliefs = posterior.beliefs
            if index == len(sizes) - 1:  # the pick is that of `allocate` and `analyze`
                beliefs = beliefs._replace(mean=expected_means(posterior))
            regret[index], leader = _pick(tiebroken_mean(beliefs, ties), truth, problem.objective.k)
        cumulative = (history.units * (truth.max(axis=1, keepdims=True) - truth)).sum(axis=1)
        return Played(regret, self._confirmed(drawn, leader, regret[-1]), cumulative, shares)

    def _equally(self, times: float, keys: Ints, truth: Floats) -> tuple[Floats, Floats]:
        """Regret and confirmed wins of equal shares on a multiple of the units. They need no batches, nor shrinking."""
        problem, (runs, arms) = self.policies[0].problem, truth.shape
        size, history = math.ceil(times * sum(problem.batch_sizes)), History(runs, arms, 1)
        drawn = self.world.noise.draw(Batch(keys, 0, size, np.full(truth.shape, 1 / arms), truth, history.units))
        history.add(drawn.cells)
        mean = np.where(drawn.n > 0, drawn.mean, -1e300)
        if problem.prior is not None:
            mean = update(problem.prior, history).beliefs.mean
        regret, leader = _pick(mean + 1e-12 * _ties(keys, arms), truth, problem.objective.k)
        return regret, self._confirmed([drawn], leader, regret)

    def _confirmed(self, drawn: list[BatchSums], leader: Ints, regret: Floats) -> Floats:
        confirmed, control = np.zeros(len(leader)), self.world.compared_with
        if control is not None and (tested := (regret <= 0) & (leader != control)).any():
            from neyman_cli.simulation.best_arm.verdicts import beats_control

            sums = np.array(drawn).transpose(1, 2, 0, 3)[:, tested]
            confirmed[tested] = beats_control(sums, leader[tested], control)
        return confirmed


def _ties(keys: Ints, arms: int) -> Floats:
    return uniform(child_key(keys, [TIES])[:, None], np.arange(arms))


def _pick(mean: Floats, truth: Floats, k: int) -> tuple[Floats, Ints]:
    """The regret of picking the `k` highest means, and the arm with the very highest."""
    leader = mean.argmax(axis=1)
    picks = leader[:, None] if k == 1 else np.argpartition(mean, -k, axis=1)[:, -k:]
    picked = np.sort(np.take_along_axis(truth, picks, axis=1), axis=1)
    return (np.sort(truth, axis=1)[:, -k:] - picked).mean(axis=1), leader
