"""The Monte Carlo error of a policy's regret over uniform's, against the jackknife on the runs themselves."""

import numpy as np
from pytest import approx

from neyman_cli import simulate
from neyman_cli.simulation.best_arm.experiments import Experiments


def test_the_error_of_the_regret_ratio_is_the_jackknifes(monkeypatch):
    regrets, play = {"uniform": {}, "halving": {}}, Experiments._play

    def recorded(self, policy, keys, truth):
        played = play(self, policy, keys, truth)
        regrets[policy.name].update(zip(keys.tolist(), played.regret[-1], strict=True))  # chunks end in any order
        return played

    monkeypatch.setattr(Experiments, "_play", recorded)
    row = simulate(scenario="gaussian", batches=3, policy="halving", reps=1000, seed=0).rows[1]
    uniform, own = (np.array([each[key] for key in sorted(each)]) for each in regrets.values())
    without_each = (own.sum() - own) / (uniform.sum() - uniform)
    assert row["vs_uniform"] == approx(own.mean() / uniform.mean())
    assert row["vs_uniform_se"] == approx(without_each.std() * 999**0.5, rel=0.02)
