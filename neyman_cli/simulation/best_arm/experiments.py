"""Run every policy through the same simulated experiments."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.seeds import generator
from neyman_cli.core.streams import child_key, run_keys, uniform
from neyman_cli.policies.beliefs import Beliefs, History, tiebroken_mean, update
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.ranking import calibrated
from neyman_cli.results.best_arm import LADDER
from neyman_cli.simulation.best_arm.worlds import TIES, Batch, Drawn, World
from neyman_cli.simulation.moments import Moments


class Tally(NamedTuple):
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

    def merge(self, other: "Tally") -> "Tally":
        pairs: Any = zip(self, other, strict=True)
        return Tally._make(mine.merge(theirs) if isinstance(mine, Moments) else mine + theirs for mine, theirs in pairs)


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

    def __call__(self, runs: range) -> Tally:
        keys, (uniform_policy, *others) = run_keys(self.seed, runs), self.policies
        truth = self.world.means.draw(generator(self.seed, f"true means from run {runs.start}"), len(runs))
        sizes, objective = uniform_policy.problem.batch_sizes, uniform_policy.problem.objective
        played = [self._play(policy, sizes, keys, truth) for policy in self.policies]
        regret, confirmed, cumulative, shares = map(np.array, zip(*played, strict=True))

        # Equal shares gain nothing from batches, so one of them stands for a whole experiment.
        rungs = [
            self._play(uniform_policy, (round(times * sum(sizes)),), keys, truth)
            if others and times != 1
            else played[0]
            for times in LADDER
        ]
        ladder = np.array([[rung.regret[-1] for rung in rungs], [rung.confirmed for rung in rungs]])

        final, ranked = regret[:, -1], np.sort(truth, axis=1)
        loss = final + objective.weight * cumulative / sum(sizes)
        stake = ranked[:, -1] - ranked[:, (truth.shape[1] - objective.k) // 2]
        if self.world.means.by_rank:
            shares, truth = np.take_along_axis(shares, np.argsort(-truth, axis=1)[None, None], axis=3), ranked[:, ::-1]
        hit = (final <= 0).astype(float)
        figures = regret, hit, confirmed, cumulative, final - final[0], loss[:, None] - loss, ladder, stake
        return Tally._make([*map(Moments.of, figures), shares.sum(axis=2), truth.sum(axis=0)])

    def _play(self, policy: Policy, sizes: tuple[int, ...], keys: Ints, truth: Floats) -> Played:
        problem, (runs, arms) = policy.problem, truth.shape
        ties = uniform(child_key(keys, [TIES])[:, None], np.arange(arms))
        history, k = History(runs, arms, len(sizes)), problem.objective.k
        posterior, best = update(problem.prior, history), np.sort(truth, axis=1)[:, -k:]
        regret, shares, drawn = np.empty((len(sizes), runs)), np.empty((len(sizes), runs, arms)), []
        for index, (size, shift) in enumerate(zip(sizes, self.world.drift.over(sizes), strict=True)):
            shares[index] = policy.split(history, posterior, sizes[index:], ties)
            drawn.append(self.world.noise.draw(Batch(keys, index, size, shares[index], truth + shift, history.units)))
            history.add(drawn[-1].cells)
            posterior = update(problem.prior, history)
            beliefs = (
                posterior.beliefs if sizes[index + 1 :] else calibrated(posterior).matched(posterior.beliefs.noise)
            )
            picks = _leaders(beliefs, ties, k)
            regret[index] = (best - np.sort(np.take_along_axis(truth, picks, axis=1), axis=1)).mean(axis=1)
        shortfall = truth.max(axis=1, keepdims=True) - truth
        confirmed = self._confirmed(drawn, picks[:, -1], regret[-1] <= 0)
        return Played(regret, confirmed, (history.units * shortfall).sum(axis=1), shares)

    def _confirmed(self, drawn: list[Drawn], leader: Ints, right: Any) -> Floats:
        confirmed, control = np.zeros(len(leader)), self.world.compared_with
        if control is not None and (tested := right & (leader != control)).any():
            from neyman_cli.simulation.best_arm.verdicts import beats_control

            confirmed[tested] = beats_control(np.stack(drawn, axis=2)[:, tested], leader[tested], control)
        return confirmed


def _leaders(beliefs: Beliefs, ties: Floats, k: int) -> Ints:
    """The `k` best arms, with the very best last."""
    mean = tiebroken_mean(beliefs, ties)
    return mean.argmax(axis=1)[:, None] if k == 1 else np.argpartition(mean, (-k, -1), axis=1)[:, -k:]
