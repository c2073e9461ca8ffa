"""A policy that `neyman train` found by the pathwise policy gradient."""

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.specs import Parameter
from neyman_cli.policies import network, policy_file
from neyman_cli.policies.policy_file import Trained
from neyman_cli.policies.problem import Beliefs, Decision, Problem, tiebroken_mean

SUMMARY = "A small network, trained for one problem by `neyman train`."
EVIDENCE = "published"
PARAMETERS = {"file": Parameter(None, "The trained policy.", kind=str)}


def configure(values: dict, problem: Problem) -> Trained:
    path = values["file"]
    if path is None:
        raise NeymanError("pg needs a trained policy. Run `neyman train -o policy.json`, then use pg:file=policy.json.")
    trained = policy_file.load(path)
    if mismatch := trained.mismatch(problem):
        raise NeymanError(f"{path} was trained for {mismatch}. Train a policy for this problem, or use rho-plus.")
    return trained


def shares(decision: Decision, trained: Trained) -> Floats:
    problem, (_, variance, noise) = decision.problem, decision.beliefs
    variance = np.maximum(variance, network.LEAST_VARIANCE * noise)
    beliefs = Beliefs(tiebroken_mean(decision.beliefs, decision.ties), variance, noise)
    total, k = sum(trained.batch_sizes), problem.objective.k
    trace = network.forward(trained.weights, beliefs, decision.ties, decision.sizes, total, k)
    return problem.floor + max(1 - problem.arms * problem.floor, 0) * trace.shares
