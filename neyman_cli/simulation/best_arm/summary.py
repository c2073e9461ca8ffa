"""The figures of a comparison of policies, in the user's units, and the policy to recommend."""

from itertools import accumulate
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.registry import DEFAULT_POLICY
from neyman_cli.results.best_arm import (
    LADDER,
    BatchRow,
    BestArmResult,
    PolicyChoice,
    PolicyRow,
    SimulatedSetting,
    TrueMean,
)
from neyman_cli.simulation.best_arm.experiments import Scores
from neyman_cli.simulation.best_arm.settings import Setting

NOISE = 2.0  # paired standard errors within which two policies count as level
WORTHWHILE = 0.95  # of uniform's regret
NOTICEABLE = 0.02  # of the best arm's lead over the middle one, or of all runs


def summarise(scores: Scores, policies: list[Policy], setting: Setting) -> BestArmResult:
    """The first policy is uniform. The caller adds the options and notes."""
    problem, unit, runs = policies[0].problem, abs(setting.scale.unit), int(scores.hit.runs[0])
    sizes, ranked = problem.batch_sizes, setting.world.means.by_rank
    names = [f"rank {place}" for place in range(1, problem.arms + 1)] if ranked else setting.arms
    regret, error = (unit * scores.regret.mean).tolist(), (unit * scores.regret.error).tolist()
    shares, control = (scores.shares / runs).tolist(), setting.world.compared_with
    return BestArmResult(
        options={},
        results=[_row(scores, index, policy, setting) for index, policy in enumerate(policies)],
        recommendation=_recommend(scores, policies, setting),
        setting=SimulatedSetting(
            truth=setting.truth,
            beliefs="learned" if problem.prior is None else "given",
            batch_sizes=list(sizes),
            picks=problem.objective.k,
            arms_by_rank=ranked,
            compared_with=None if control is None else setting.arms[control],
        ),
        arms=list(map(TrueMean, names, setting.scale.from_work(scores.truth / runs).tolist())),
        by_batch=[
            BatchRow(policy.text, batch + 1, units, regret[index][batch], error[index][batch], shares[index][batch])
            for index, policy in enumerate(policies)
            for batch, units in enumerate(accumulate(sizes))
        ],
    )


def _row(scores: Scores, index: int, policy: Policy, setting: Setting) -> PolicyRow:
    unit, compared = abs(setting.scale.unit), setting.world.compared_with is not None
    units, confirmed = sum(policy.problem.batch_sizes), scores.confirmed.mean[index]
    ladder_regret, ladder_confirmed = scores.ladder.mean
    regret, error = scores.regret.mean[:, -1], scores.regret.error[:, -1]
    ratio, ratio_error = (1.0, 0.0) if index == 0 else (None, None)
    if index and regret[0] > 0:
        # The delta method on paired runs: the variance of own - ratio x uniform, from that of own - uniform.
        ratio = float(regret[index] / regret[0])
        gap_error = scores.regret_gaps.error[index]
        variance = (1 - ratio) * (error[index] ** 2 - ratio * error[0] ** 2) + ratio * gap_error**2
        ratio_error = float(np.sqrt(max(variance, 0)) / regret[0])
    return PolicyRow(
        policy=policy.text,
        simple_regret=float(unit * regret[index]),
        simple_regret_se=float(unit * error[index]),
        vs_uniform=ratio,
        vs_uniform_se=ratio_error,
        p_best=float(scores.hit.mean[index]),
        p_best_se=float(scores.hit.error[index]),
        cumulative_regret=float(unit * scores.cumulative.mean[index]),
        cumulative_regret_se=float(unit * scores.cumulative.error[index]),
        mixed_regret=unit * _loss(scores, index, policy) if policy.problem.objective.weight else None,
        p_confirmed=float(confirmed) if compared else None,
        p_confirmed_se=float(scores.confirmed.error[index]) if compared else None,
        uniform_units=_units_to_match(-_log(ladder_regret), -_log(regret[index]), units) if index else units,
        uniform_units_confirmed=(_units_to_match(ladder_confirmed, confirmed, units) if index else units)
        if compared
        else None,
    )


def _log(regret: Floats) -> Floats:
    return np.log(np.maximum(regret, 1e-300))


def _units_to_match(ladder: Floats, figure: Floats, units: int) -> int | None:
    """Where equal shares reach a figure that rises with the units, if they do within the ladder."""
    ladder = np.maximum.accumulate(ladder)
    if not ladder[0] < figure <= ladder[-1] or np.count_nonzero(ladder == figure) > 1:
        return None
    return int(float(f"{units * np.exp(np.interp(figure, ladder, np.log(LADDER))):.3g}"))


def _loss(scores: Scores, index: int, policy: Policy) -> float:
    weight = policy.problem.objective.weight / sum(policy.problem.batch_sizes)
    return float(scores.regret.mean[index, -1] + weight * scores.cumulative.mean[index])


def _recommend(scores: Scores, policies: list[Policy], setting: Setting) -> PolicyChoice:
    """Uniform, unless a policy's gain is clear and large enough to matter. The default has the benefit of the doubt."""
    problem = policies[0].problem
    loss = np.array([_loss(scores, index, policy) for index, policy in enumerate(policies)])
    level = np.abs(scores.loss_gaps.mean) <= NOISE * scores.loss_gaps.error
    clearly_better = ~level[0] & (loss < WORTHWHILE * loss[0])
    gains = clearly_better & (loss[0] - loss >= NOTICEABLE * scores.stake.mean)

    # Where there is a control, a better pick does not make up for a win that cannot be shown.
    if problem.control is not None and problem.objective.is_simple:
        confirmed, error = scores.confirmed.mean, scores.confirmed.error
        ahead = confirmed[:, None] - confirmed > np.maximum(NOTICEABLE, NOISE * np.hypot(error[:, None], error))
        gains |= ahead[:, 0] & (level[0] | (loss < loss[0]))
        gains &= ~ahead[0] & ~ahead[gains].any(axis=0)
    else:
        ahead = np.zeros_like(level)

    choices = [index for index in np.argsort(loss).tolist() if gains[index]] if setting.arms_differ else []
    usual = (index for index in choices if policies[index].name == DEFAULT_POLICY and level[choices[0], index])
    chosen = next(usual, choices[0] if choices else 0)
    level &= ~ahead & ~ahead.T
    peers = [policy.text for index, policy in enumerate(policies) if level[chosen, index] and index != chosen]
    reason: Any = "gain" if choices else "alike" if not setting.arms_differ else "no gain"
    return PolicyChoice(policies[chosen].text, bool(choices), peers, reason)
