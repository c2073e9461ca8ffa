"""Randomization tests for the rows of an analysis: what each estimand tests, and the words for it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from neyman_cli.analysis.estimates import Fitted, fill
from neyman_cli.analysis.permutation import permutation_test
from neyman_cli.core.arrays import Floats


def add_p_values(fits: Sequence[Fitted], draws: int, seed: int, ids: Any) -> list[str]:
    """Fill in `p_permutation` for every pair of arms, and return paragraphs on the method."""
    trial, pairs = fits[0].sample.trial, [(int(arm), int(control)) for arm, control in fits[0].pairs.contrasts.arms]
    alike: dict[tuple[str, ...], list[Fitted]] = {}
    for fitted in fits:
        alike.setdefault(tuple(fitted.measure.covariates), []).append(fitted)
    notes = []
    for group in alike.values():
        outcomes, covariates = np.array([_tested(fitted) for fitted in group]), group[0].measure.covariates
        of_pair = partial(_tested_by_pair, group) if len(trial.design.arms) > 2 else None
        found = permutation_test(trial.design, outcomes, pairs, draws, seed, covariates, trial.weights, ids, of_pair)
        notes += found.notes
        for fitted, p_values in zip(group, found.p, strict=True):
            for part in (fitted.primary[0], *fitted.compliers):
                fill(part.rows, ["p_permutation"], [p_values[: len(part.rows)]])
    how = (
        "every assignment that the design allows" if np.all(found.exact) else f"up to {draws:,} new draws of the design"
    )
    return [
        f"The randomization test compares the estimate over its standard error with the same in {how}. It tests that "
        "no unit's outcome depends on which of the two arms it got, and makes no allowance for other comparisons.",
        *dict.fromkeys(notes),
    ]


def _tested_by_pair(fits: Sequence[Fitted], part: slice, pair: tuple[int, int]) -> Floats:
    return np.array([_tested(fitted, pair) for fitted in fits[part]])


def _tested(fitted: Fitted, pair: tuple[int, int] | None = None) -> Floats:
    """A ratio or a quantile is centred on the arms compared: a third arm would move it away from both."""
    sample, keyed = fitted.sample, fitted.measure.keyed
    if keyed is None:
        return fitted.measure.values
    if pair:
        sample = sample.subset(np.flatnonzero(np.isin(sample.trial.design.arm, pair)))
    column, weights = np.full(sample.trial.design.rows, np.nan), sample.column(sample.trial.weights)
    if len(values := sample.values):
        weights = np.ones(len(values)) if weights is None else weights
        column[sample.observed] = keyed.take(sample.observed).pooled(values, weights)
    return column
