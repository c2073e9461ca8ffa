"""Thompson sampling, with exact probabilities in place of draws."""

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError
from neyman_cli.policies.chances import chance_of_best
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.problem import Decision, Problem

MIN_PRIOR_COUNT, MAX_PRIOR_COUNT = 0.1, 1e12


class Thompson(Policy):
    name = "thompson"
    summary = "Each arm's share is its probability of being the best."

    def shares(self, decision: Decision) -> Floats:
        return chance_of_best(decision.beliefs)


class OracleThompson(Policy):
    name = "oracle-thompson"
    summary = "Thompson sampling on the exact Beta posterior, for 0/1 outcomes."
    needs_binary = True

    def prepare(self) -> None:
        self.prior = _beta_prior(self.problem)

    def shares(self, decision: Decision) -> Floats:
        from neyman_cli.policies.kernels import fill_beta_chances

        successes = np.rint(decision.history.sums)
        chances = np.zeros_like(successes)
        fill_beta_chances(self.prior[0] + successes, self.prior[1] + (decision.history.units - successes), chances)
        chances = np.maximum(chances, 0)
        return chances / chances.sum(axis=1, keepdims=True)


def _beta_prior(problem: Problem) -> Floats:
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
