"""The experiment over time, for plots. Sizes are bounded, whatever the number of rows and arms."""

from collections.abc import Sequence

import numpy as np

from neyman_cli.analysis.estimates import Fitted
from neyman_cli.core.arrays import Ints, largest
from neyman_cli.estimators.running import running
from neyman_cli.inference.estimate import undefined_is_nan
from neyman_cli.model.groups import sum_by
from neyman_cli.model.randomization import Randomization
from neyman_cli.results.analyze import ArmShares, RunningEffect
from neyman_cli.results.result import plain

MAX_RUNNING_SERIES = 12
MAX_ALLOCATION_SERIES = 40


def running_estimates(fits: Sequence[Fitted]) -> list[RunningEffect]:
    """The first outcomes' estimates so far, for the largest arms, with bands that hold at all their points at once."""
    found: list[RunningEffect] = []
    for fitted in fits:
        design, room = fitted.sample.trial.design, MAX_RUNNING_SERIES - len(found)
        measured = np.flatnonzero([not row.no_interval for row in fitted.against_control])
        if not (room and len(measured)):
            continue
        shown = measured[largest(design.counts[measured + 1], room)]
        if path := running(fitted.sample, fitted.pairs.contrasts.take(shown)):
            units, lines = (
                path.units.astype(int).tolist(),
                plain(np.array([path.estimate, path.low, path.high]).T.swapaxes(1, 2)),
            )
            found += [
                RunningEffect(fitted.measure.name, design.arms[index + 1], design.arms[0], path.estimator, units, *line)
                for index, line in zip(shown, lines, strict=True)
            ]
    return found


@undefined_is_nan
def allocation(design: Randomization) -> list[ArmShares]:
    """Each arm's share of the units, and its mean probability, in each batch or stretch of rows."""
    arms, labels = len(design.arms), None
    codes: Ints
    counts: np.ndarray
    if design.batch:
        look, (batch, arm, n) = design.look_of_batch, design.by_batch
        points, codes = int(look[-1]) + 1, look.astype(np.uint8)[design.batch.codes]
        counts = np.bincount(look[batch] * arms + arm, n, points * arms).reshape(points, arms)
        labels = [design.batch.names[last] for last in np.flatnonzero(np.diff(look, append=points))]
    elif design.periods:
        (codes, points), counts = design.periods, design.by_period
    else:
        return []
    sizes, chances = counts.sum(axis=1), design.probabilities
    return [
        ArmShares(
            arm=design.arms[code],
            by="batch" if labels else "units",
            units=sizes.cumsum().astype(int).tolist(),
            batch=labels,
            share=plain(counts[:, code] / sizes),
            probability=None if chances is None else plain(sum_by(codes, points, chances[:, code]) / sizes),
        )
        for code in largest(design.counts, MAX_ALLOCATION_SERIES)
    ]
