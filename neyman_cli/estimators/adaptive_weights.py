"""The adaptively weighted estimators of Hadad, Hirshberg, Zhan, Wager and Athey (2021)."""

from collections.abc import Callable

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.estimators.aipw import Draws, arm_scores
from neyman_cli.inference.estimate import Estimate, undefined_is_nan

DECAY = 0.7  # how fast a poor arm's probability is taken to fall


def constant_weights(p: Floats) -> Floats:
    return np.sqrt(p)


def two_point_weights(p: Floats) -> Floats:
    """Break a stick of variance over the rows, expecting the probability either to stay high or to decay."""
    rows, t = len(p), np.arange(1.0, len(p) + 1)
    decaying = (1 - DECAY) / (1 - DECAY + rows * (t / rows) ** DECAY - t)
    rate = np.clip(p / (rows - t + 1) + (1 - p) * decaying, 0.0, 1.0)
    left = np.cumprod(np.concatenate([[1.0], 1 - rate[:-1]]))
    return np.sqrt(rate * left * p)


@undefined_is_nan
def adaptively_weighted(
    draws: Draws, origin: float, probabilities: Floats, weights_of: Callable[[Floats], Floats]
) -> Estimate:
    """`draws` holds the outcomes minus `origin`. As published, an arm not yet seen is predicted to give 0."""

    def mean_and_errors(code: int) -> tuple[float, Floats]:
        scores = arm_scores(draws.values, draws.arm == code, draws.p_drawn, -origin)
        weights = weights_of(probabilities[:, code])
        weights /= weights.sum()
        mean = float(weights @ scores)
        return mean, weights * (scores - mean)

    control, control_errors = mean_and_errors(0)
    others = map(mean_and_errors, range(1, draws.arms))
    estimate, error = np.array([(mean - control, np.linalg.norm(each - control_errors)) for mean, each in others]).T
    return Estimate(estimate, error, np.full(len(estimate), np.inf))
