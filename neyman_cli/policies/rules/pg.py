"""A policy that `neyman train` found by the pathwise policy gradient."""

from typing import ClassVar

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.specs import Parameter
from neyman_cli.policies import network, policy_file
from neyman_cli.policies.beliefs import Beliefs, tiebroken_mean
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.problem import Decision


class Pg(Policy):
    name = "pg"
    summary = "A small network, trained for one problem by `neyman train`."
    parameters: ClassVar = {"file": Parameter(None, "The trained policy.", kind=str)}

    def prepare(self) -> None:
        """A caller that holds the network already passes it as the value `trained`."""
        path, trained = self.values["file"], self.values.get("trained")
        if path is None and trained is None:
            raise NeymanError("pg needs a trained policy. Run `neyman train -o FILE`, then use pg:file=FILE.")
        self.trained: policy_file.Trained = trained or policy_file.load(path)
        if mismatch := self.trained.mismatch(self.problem):
            what = path or "The policy"
            raise NeymanError(f"{what} was trained for {mismatch}. Train a policy for this problem, or use rho-plus.")

    def shares(self, decision: Decision) -> Floats:
        problem, (_, variance, noise) = decision.problem, decision.beliefs
        variance = np.maximum(variance, network.LEAST_VARIANCE * noise)
        beliefs = Beliefs(tiebroken_mean(decision.beliefs, decision.ties), variance, noise)
        total, k = sum(self.trained.batch_sizes), problem.objective.k
        trace = network.forward(self.trained.weights, beliefs, decision.ties, decision.sizes, total, k)
        return problem.floor + max(1 - problem.arms * problem.floor, 0) * trace.shares
