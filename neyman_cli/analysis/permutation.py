"""Randomization tests: how often the design itself, with no effect on anyone, gives a t statistic as large.

Blocks and covariates are taken out of the outcome once, without looking at the arms. With the difference in means
studentized, the test is exact for no effect on any unit, and in large samples also holds its level for no effect on
average (Zhao and Ding 2021).
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.core.errors import NeymanError
from neyman_cli.designs.lottery import Lottery
from neyman_cli.designs.redrawing import (
    NOT_OUR_DRAW,
    SPLIT_CLUSTERS,
    DrawnUnits,
    balanced_again,
    every_assignment,
    sum_over_runs,
    ways,
)
from neyman_cli.inference.regressors import Regressors, regressors_of, whitening
from neyman_cli.model.data import Labels
from neyman_cli.model.groups import blocks, sum_by
from neyman_cli.model.randomization import Randomization

MAX_WORK = 10**11  # draws x units x outcomes x contrasts
MAX_REPLAYED = 10**8  # draws x rows, of a rule that goes unit by unit
MOST_LISTED = 20_000  # assignments that are listed even where fewer draws were asked for
MOST_HELD = 2**21  # outcomes x units at a time
TIE = 1e-7
LEAST_VARIANCE = 1e-12  # of outcomes whose own is 1; anything less is rounding error


class Permuted(NamedTuple):
    p: Floats  # outcomes x pairs; NaN where the arms never meet
    draws: list[int]  # by pair
    exact: list[bool]  # whether those are all the assignments
    notes: list[str]


class _Tested(NamedTuple):
    p: Floats
    draws: int
    exact: bool


def permutation_test(
    design: Randomization,
    outcomes: Floats,
    pairs: Sequence[tuple[int, int]],
    draws: int,
    seed: int,
    covariates: Mapping[str, Floats | Labels] | None = None,
    weights: Floats | None = None,
    ids: Any = None,
    of_pair: Callable[[slice, tuple[int, int]], Floats] | None = None,
) -> Permuted:
    """Two-sided p-values for outcomes x rows, with NaN where one is missing, and for each pair of arms.

    `of_pair` gives some of the outcomes anew for two arms alone, where they were centred on all the arms.
    """
    drawn = DrawnUnits.of(design)
    _check(design, len(drawn.row) * len(outcomes) * len(pairs), draws)
    lottery = balanced_again(design, drawn, ids) if design.balance and not design.replay else None
    regressors = regressors_of({**design.balance, **(covariates or {})})
    weight = np.ones(design.rows) if weights is None else weights
    found = []
    for part in blocks(len(outcomes), max(MOST_HELD // len(drawn.row), 1)):
        scores = _Scores(drawn, outcomes[part], weight, regressors)
        if design.replay:
            found.append(_replayed(design, scores, pairs, draws, seed))
        else:
            own = ((scores._replace(outcomes=of_pair(part, pair)) if of_pair else scores, pair) for pair in pairs)
            found.append([_exchanged(each, lottery, pair, draws, seed) for each, pair in own])
    p = np.concatenate([np.transpose([test.p for test in tests]) for tests in found])
    notes = [NOT_OUR_DRAW] if design.balance and not (lottery or design.replay) else []
    if design.mixed_clusters and len(drawn.row) < design.rows:
        notes.append(SPLIT_CLUSTERS)
    return Permuted(p, [test.draws for test in found[0]], [test.exact for test in found[0]], notes)


def _check(design: Randomization, work: int, draws: int) -> None:
    if design.n is not None:
        raise NeymanError("--permutations needs a row for each unit, and this is a summary.")
    within = design.block.codes if design.block else np.zeros_like(design.arm)
    if not design.replay and (design.shares_shift or design.varies_within(within)):
        raise NeymanError(
            "--permutations must draw the design again, but the arms' shares changed along the way by a rule that "
            "this file does not hold. Analyse the experiment's folder, or leave the option out. If the shares were "
            "all fixed beforehand, name the periods with --block."
        )
    most = min(MAX_WORK // work, MAX_REPLAYED // design.rows if design.replay else draws)
    if draws > most:
        raise NeymanError(f"--permutations can be at most {most:,} for so many units, outcomes and arms.")


class _Scores(NamedTuple):
    drawn: DrawnUnits
    outcomes: Floats
    weight: Floats
    regressors: Regressors

    def terms(self, among: Mask) -> Floats:
        """6 x outcomes x units: what each unit adds to its arm's sums."""
        of_row, units = self.drawn.of_row, len(self.drawn.row)
        terms = np.zeros((6, len(self.outcomes), units))
        for index, outcome in enumerate(self.outcomes):
            rows = np.flatnonzero(among[of_row] & ~np.isnan(outcome) & (self.weight > 0))
            if len(rows):
                unit, weight = of_row[rows], self.weight[rows] / self.weight[rows].mean()
                columns = [outcome[rows] - outcome[rows[0]], *self.regressors.at(rows, len(rows))[1:]]
                residual = _residual(columns, self.drawn.stratum[unit], weight)
                total, size = sum_by(unit, units, weight * residual), sum_by(unit, units, weight)
                terms[:, index] = total, size, total * total, total * size, size * size, size > 0
        return terms


def _residual(columns: list[Floats], stratum: Ints, weight: Floats) -> Floats:
    """Of the first column on the strata and the others, with a spread of 1, or all 0 where they fit it exactly."""
    sizes = np.bincount(stratum, weight)[stratum]
    centred = np.array([column - np.bincount(stratum, weight * column)[stratum] / sizes for column in columns])
    outcome, others = centred[0], centred[1:]
    if 0 < len(others) < len(outcome) / 2:
        basis = whitening((others * weight) @ others.T / len(weight)).T @ others
        outcome = outcome - (basis @ (weight * outcome)) @ basis / len(weight)
    spread = outcome.std()
    return outcome / spread if spread > 1e-10 * columns[0].std() else 0 * outcome


def _exchanged(scores: _Scores, balanced: Lottery | None, pair: tuple[int, int], draws: int, seed: int) -> _Tested:
    """Deal the two arms out again among their units. Other arms keep theirs, so their effects do not matter."""
    drawn = scores.drawn
    counts = drawn.counts(max(int(drawn.arm.max()), *pair) + 1)[:, pair]
    meet = counts.min(axis=1) > 0
    among = np.isin(drawn.arm, pair) & meet[drawn.stratum]
    if not among.any():
        return _Tested(np.full(len(scores.outcomes), np.nan), 0, False)
    units = np.flatnonzero(among)[np.argsort(drawn.stratum[among], kind="stable")]
    counts, stratum = counts[meet], (np.cumsum(meet) - 1)[drawn.stratum[units]]
    terms, inverse = scores.terms(among)[..., units], (counts.sum(axis=1, keepdims=True) / counts)[stratum].T
    powers = np.array([1, 1, 2, 2, 2, 0])[:, None, None]
    weighted = np.array([terms * each**powers for each in inverse])
    everyone = weighted[0].sum(axis=-1, keepdims=True)

    def statistic(arms: Ints) -> Floats:
        sums = _sums(weighted, arms)
        return _t(everyone - sums[0], sums[1])

    second = drawn.arm[units] == pair[1]
    count = _counter(statistic, second[None])
    if balanced:
        lottery, counts = balanced.among(units, second)
    elif listed := ways(counts, max(draws, min(MOST_LISTED, 1000 * MOST_LISTED // len(units)))):
        return _Tested(np.sum(list(map(count, every_assignment(stratum, counts))), axis=0) / listed, listed, True)
    else:
        lottery = Lottery.of_blocks(counts.sum(axis=1))
    hits = sum_over_runs(lambda keys: count(lottery.deal(counts[None], keys)), draws, seed, len(units))
    return _Tested((1 + hits) / (1 + draws), draws, False)


def _replayed(
    design: Randomization, scores: _Scores, pairs: Sequence[tuple[int, int]], draws: int, seed: int
) -> list[_Tested]:
    """Let the rule meet the same outcomes again, and weigh each unit by the probability that it then had."""
    drawn, replay = scores.drawn, design.replay
    assert replay
    terms = scores.terms(np.ones(len(drawn.row), bool))

    def statistic(arms: Ints, chances: Floats) -> Floats:
        def sums(arm: int) -> Floats:
            weight = (arms == arm) / chances
            return np.concatenate(
                [_sums(terms[:2], weight), _sums(terms[2:5], weight**2), _sums(terms[5:], weight > 0)]
            )

        return np.array([_t(sums(first), sums(second)) for first, second in pairs])

    def count(keys: Any) -> Ints:
        runs = (replay(np.random.default_rng(key), scores.outcomes[0]) for key in keys)
        arms, chances = zip(*((arm[drawn.row], p[drawn.row, arm[drawn.row]]) for arm, p in runs), strict=True)
        return counter(np.array(arms), np.array(chances))

    counter = _counter(statistic, drawn.arm[None], 1.0 if design.p_drawn is None else design.p_drawn[drawn.row])
    return [_Tested((1 + hits) / (1 + draws), draws, False) for hits in sum_over_runs(count, draws, seed, design.rows)]


def _counter(statistic: Callable[..., Floats], *observed: Any) -> Callable[..., Ints]:
    """A function that counts the runs whose statistic reaches the observed one, ties included."""
    bar = statistic(*observed) * (1 - TIE) - TIE
    return lambda *runs: np.count_nonzero(statistic(*runs) >= bar, axis=-1)


def _sums(terms: Floats, weights: np.ndarray) -> Floats:
    """[..., runs] from [..., units] and runs x units."""
    return (weights.astype(float) @ terms.reshape(-1, terms.shape[-1]).T).T.reshape(*terms.shape[:-1], -1)


@np.errstate(all="ignore")
def _t(first: Floats, second: Floats) -> Floats:
    """The size of Welch's statistic from two arms' sums, and 0 where an arm is empty."""
    means, variance = [], 0.0
    for total, size, squares, products, sizes, count in (first, second):
        mean = np.where(count > 0.5, total / size, np.nan)
        variance += (squares - 2 * mean * products + mean**2 * sizes) / size**2 * count / np.maximum(count - 1, 1)
        means.append(mean)
    return np.nan_to_num(abs(means[0] - means[1]) / np.sqrt(np.maximum(variance, LEAST_VARIANCE)))
