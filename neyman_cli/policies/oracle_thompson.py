"""Thompson sampling on the exact Beta posterior of 0/1 outcomes."""

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.specs import Parameter
from neyman_cli.policies.problem import Decision, Problem

SUMMARY = "Thompson sampling on the exact Beta posterior, for 0/1 outcomes."
EVIDENCE = "published"
PARAMETERS: dict[str, Parameter] = {}
NEEDS_BINARY = True

MIN_PRIOR_COUNT, MAX_PRIOR_COUNT = 0.1, 1e12


def configure(values: dict, problem: Problem) -> Floats:
    """The prior's successes and failures: a scenario's own, those that match given beliefs, or one of each."""
    if problem.beta_prior is not None:
        return problem.beta_prior
    if problem.prior is None:
        return np.ones((2, problem.arms))
    mean, variance = problem.prior.mean[0], problem.prior.variance[0]
    counts = np.array([mean, 1 - mean]) * (mean * (1 - mean) / np.maximum(variance, 1e-100) - 1)
    if not ((counts >= MIN_PRIOR_COUNT) & (counts <= MAX_PRIOR_COUNT)).all():
        raise NeymanError(
            "No Beta prior has the means and sds of these beliefs. Give means between 0 and 1 with smaller sds, "
            "none of them 0, or use thompson or top-two."
        )
    return counts


def shares(decision: Decision, prior: Floats) -> Floats:
    from neyman_cli.policies.kernels import fill_beta_chances

    successes = np.rint(decision.history.sums)
    chances = np.zeros_like(successes)
    fill_beta_chances(prior[0] + successes, prior[1] + (decision.history.units - successes), chances)
    chances = np.maximum(chances, 0)
    return chances / chances.sum(axis=1, keepdims=True)
