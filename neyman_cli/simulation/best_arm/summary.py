"""The figures of a comparison of policies, in the user's units, and the policy to recommend."""

from itertools import accumulate

import numpy as np

from neyman_cli.policies.policy import Policy
from neyman_cli.policies.registry import DEFAULT_POLICY
from neyman_cli.results.best_arm import BatchRow, BestArmResult, PolicyChoice, PolicyRow, SimulatedSetting, TrueMean
from neyman_cli.simulation.best_arm.experiments import Tally
from neyman_cli.simulation.best_arm.settings import Setting

NOISE = 2.0  # paired standard errors within which two policies count as level
WORTHWHILE = 0.95  # of uniform's regret


def summarise(tally: Tally, policies: list[Policy], setting: Setting) -> BestArmResult:
    """The first policy is uniform. The caller adds the options and notes."""
    problem, unit, runs = policies[0].problem, abs(setting.scale.unit), int(tally.hit.runs[0])
    sizes, ranked = problem.batch_sizes, setting.means.distribution is not None
    names = [f"rank {place}" for place in range(1, problem.arms + 1)] if ranked else setting.arms
    regret, error = (unit * tally.regret.mean).tolist(), (unit * tally.regret.error).tolist()
    shares = (tally.shares / runs).tolist()
    return BestArmResult(
        options={},
        results=[_row(tally, index, policy, unit) for index, policy in enumerate(policies)],
        recommendation=_recommend(tally, policies),
        setting=SimulatedSetting(
            setting.truth, "learned" if problem.prior is None else "given", list(sizes), problem.objective.k, ranked
        ),
        arms=list(map(TrueMean, names, setting.scale.from_work(tally.truth / runs).tolist())),
        by_batch=[
            BatchRow(policy.text, batch + 1, units, regret[index][batch], error[index][batch], shares[index][batch])
            for index, policy in enumerate(policies)
            for batch, units in enumerate(accumulate(sizes))
        ],
    )


def _row(tally: Tally, index: int, policy: Policy, unit: float) -> PolicyRow:
    regret, error = tally.regret.mean[:, -1], tally.regret.error[:, -1]
    ratio, ratio_error = (1.0, 0.0) if index == 0 else (None, None)
    if index and regret[0] > 0:
        # The delta method on paired runs: the variance of own - ratio x uniform, from that of own - uniform.
        ratio = float(regret[index] / regret[0])
        gap_error = tally.regret_gaps.error[index]
        variance = (1 - ratio) * (error[index] ** 2 - ratio * error[0] ** 2) + ratio * gap_error**2
        ratio_error = float(np.sqrt(max(variance, 0)) / regret[0])
    return PolicyRow(
        policy=policy.text,
        simple_regret=float(unit * regret[index]),
        simple_regret_se=float(unit * error[index]),
        vs_uniform=ratio,
        vs_uniform_se=ratio_error,
        p_best=float(tally.hit.mean[index]),
        p_best_se=float(tally.hit.error[index]),
        cumulative_regret=float(unit * tally.cumulative.mean[index]),
        cumulative_regret_se=float(unit * tally.cumulative.error[index]),
        mixed_regret=unit * _loss(tally, index, policy) if policy.problem.objective.weight else None,
    )


def _loss(tally: Tally, index: int, policy: Policy) -> float:
    weight = policy.problem.objective.weight / sum(policy.problem.batch_sizes)
    return float(tally.regret.mean[index, -1] + weight * tally.cumulative.mean[index])


def _recommend(tally: Tally, policies: list[Policy]) -> PolicyChoice:
    """Uniform unless a policy clearly beats it; among those level with the best, the default has the benefit."""
    loss = np.array([_loss(tally, index, policy) for index, policy in enumerate(policies)])
    level = np.abs(tally.loss_gaps.mean) <= NOISE * tally.loss_gaps.error
    best = int(loss.argmin())
    worthwhile = ~level[0] & (loss < WORTHWHILE * loss[0])
    choices = [index for index in np.argsort(loss).tolist() if level[best, index] and worthwhile[index]]
    chosen = next((index for index in choices if policies[index].name == DEFAULT_POLICY), choices[0] if choices else 0)
    peers = [policy.text for index, policy in enumerate(policies) if level[chosen, index] and index != chosen]
    return PolicyChoice(policies[chosen].text, bool(choices), peers)
