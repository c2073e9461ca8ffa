"""Every assignment that a design can make on a small table, with its exact probability."""

import itertools

import numpy as np


def every_path(design, values):
    """Each path's probability, and for paths x units the arm drawn and its probability."""
    rule, arm = design.rule, np.array(list(itertools.product([False, True], repeat=values.shape[1])))
    drawn = np.empty(arm.shape)
    for path, q in zip(arm.tolist(), drawn, strict=True):
        state = rule.init()
        for t, treated in enumerate(path, 1):
            p = rule.probability(state, design.settings, t)
            state = rule.update(state, design.settings, t, treated, float(values[int(treated), t - 1]), p)
            q[t - 1] = p if treated else 1 - p
    return drawn.prod(axis=1), arm, drawn
