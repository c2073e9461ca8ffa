"""One run in plain Python, unit by unit, as a live experiment would make it."""

from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.designs.registry import Design
from neyman_cli.simulation.streams import uniform_pair


def replay_run(design: Design, values: Floats, key: Any) -> tuple[Ints, Floats]:
    """Each unit's arm and probability of treatment, with the draws that the kernel takes for this key."""
    units = values.shape[1]
    draws = np.column_stack(uniform_pair(np.array([key]), np.arange((units + 1) // 2))).ravel()[:units]
    rule, settings = design.rule, design.settings
    state = rule.init()
    chances = np.empty(units)
    for t, (draw, y0, y1) in enumerate(zip(draws.tolist(), *values.tolist(), strict=True), 1):
        chances[t - 1] = p = rule.probability(state, settings, t)
        state = rule.update(state, settings, t, draw < p, y1 if draw < p else y0, p)
    return (draws < chances).astype(np.int32), chances
