"""Baseline columns across the arms, and whether they differ by more than the design would leave to chance.

The tests take each difference's variance from the randomization itself, as in Hansen and Bowers (2008).
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.designs.lottery import Lottery
from neyman_cli.designs.redrawing import NOT_OUR_DRAW, DrawnUnits, balanced_again, sum_over_runs
from neyman_cli.inference.regressors import whitening
from neyman_cli.model.data import Labels
from neyman_cli.model.groups import cross, sum_by
from neyman_cli.model.randomization import Randomization
from neyman_cli.results.balance import ArmSize, BalanceRow, Joint
from neyman_cli.results.result import finite

MAX_LEVELS = 500  # of a text column
MAX_JOINT = 600  # differences in one joint statistic
MAX_JOINT_ARMS = 40
MOST_DRAWS, LEAST_DRAWS = 1999, 99
DRAWING_BUDGET = 10**7  # draws x units
# Where a rare or huge value falls into a small arm, the usual tail is too thin. The draw then shows a far larger
# variance than the design's, and the tests take at least this part of it.
LEAST_OF_SEEN = 0.5
TINY_TRIAL = 100  # units
BLANK = "(blank)"

Covariates = Mapping[str, Floats | Labels]


class Balance(NamedTuple):
    rows: list[BalanceRow]
    joint: Joint
    notes: list[str]


def arm_sizes(design: Randomization) -> list[ArmSize]:
    arms = len(design.arms)
    clusters = [None] * arms
    if design.cluster:
        cell, keys = cross(design.cluster.codes, design.arm, arms)
        clusters = np.bincount(keys[np.bincount(cell, minlength=len(keys)) > 0] % arms, minlength=arms).tolist()
    shares = [None] * arms if design.shares is None else design.shares.tolist()
    return list(map(ArmSize, design.arms, map(int, design.counts), clusters, shares))


@np.errstate(all="ignore")
def balance_table(design: Randomization, covariates: Covariates) -> list[BalanceRow]:
    """A row for each term and each arm but the control, without p-values."""
    arms, stratum = len(design.arms), _strata(design)
    cell, strata = stratum * arms + design.arm, int(stratum.max()) + 1
    weight, rows = _inverse_chances(design), []
    for name, level, values in _terms(covariates):
        known = ~np.isnan(values)
        origin = values[known.argmax()]
        shifted, counted = np.where(known, values - origin, 0.0), known if weight is None else known * weight
        size, total = (sum_by(cell, strata * arms, each).reshape(-1, arms) for each in (counted, counted * shifted))
        mean = total.sum(axis=0) / size.sum(axis=0)
        n = size.sum(axis=0) if weight is None else sum_by(design.arm, arms, known)
        squares = sum_by(design.arm, arms, counted * np.square(shifted - mean[design.arm]))
        sd = np.sqrt(squares / size.sum(axis=0) * n / (n - 1))
        precision = np.nan_to_num(size * size[:, :1] / (size + size[:, :1]))  # as a regression weighs the strata
        gap = (precision * np.nan_to_num(total / size - total[:, :1] / size[:, :1])).sum(axis=0) / precision.sum(axis=0)
        scaled = np.where(gap == 0, 0.0, gap / np.sqrt((sd**2 + sd[0] ** 2) / 2))
        for arm in np.flatnonzero(design.counts[1:]) + 1:
            row = BalanceRow(
                covariate=name,
                level=level,
                arm=design.arms[arm],
                mean=finite(origin + mean[arm]),
                control_mean=finite(origin + mean[0]),
                difference=finite(gap[arm]),
                standardized_difference=finite(scaled[arm]),
                p_value=None,
                sd=finite(sd[arm]),
                control_sd=finite(sd[0]),
                n=int(n[arm]),
                control_n=int(n[0]),
            )
            rows.append(row)
    return rows


def balance_test(design: Randomization, covariates: Covariates, seed: int = 0, ids: Any = None) -> Balance:
    """The table with its p-values, and one test of all its differences together."""
    rows, drawn = balance_table(design, covariates), DrawnUnits.of(design)
    if not rows:
        return Balance(rows, Joint(None, "moments"), [])
    totals, treated = _totals(design, drawn, covariates), np.flatnonzero(design.counts[1:]) + 1
    lottery = balanced_again(design, drawn, ids) if design.balance and not design.replay else None
    weight = _inverse_chances(design)
    if lottery:
        single, joint = _redrawn(lottery, drawn, totals, treated, seed)
    else:
        law = _Law(drawn.arm, drawn.stratum if design.strata else None, None if weight is None else weight[drawn.row])
        single = np.array([law.single_p(totals, arm) for arm in treated.tolist()])
        if single.size == 1:
            joint = Joint(finite(single.item()), "moments")
        elif len(treated) <= MAX_JOINT_ARMS and single.size <= MAX_JOINT:
            joint = Joint(finite(law.joint_p(totals, treated)), "moments")
        else:
            joint = Joint(finite(np.minimum(np.fmin.reduce(single, axis=None) * single.size, 1)), "bonferroni")
    for row, p in zip(rows, single.T.ravel(), strict=True):
        row.p_value = finite(p)
    return Balance(rows, joint, [NOT_OUR_DRAW] if design.balance and not (lottery or design.replay) else [])


def _terms(covariates: Covariates) -> Iterator[tuple[str, str | None, Floats]]:
    """Each column's name, level and values, with NaN for a blank. Whether it is blank is a term too."""
    for name, column in covariates.items():
        blank = column.codes < 0 if isinstance(column, Labels) else np.isnan(column)
        if isinstance(column, Labels):
            levels = np.flatnonzero(np.bincount(column.codes[~blank]))
            if len(levels) > MAX_LEVELS:
                raise NeymanError(
                    f"'{name}' has {len(levels):,} different values, and a balance table takes {MAX_LEVELS}. "
                    "Merge the rare ones, or leave it out."
                )
            for level in levels[1:] if len(levels) == 2 else levels:
                yield name, column.names[level], np.where(blank, np.nan, column.codes == level)
        else:
            yield name, None, column
        if blank.any():
            yield name, BLANK, 1.0 * blank


def _strata(design: Randomization) -> Ints:
    return design.strata.codes.astype(np.intp) if design.strata else np.zeros(design.rows, np.intp)


def _inverse_chances(design: Randomization) -> Floats | None:
    """Weights are needed only where the probabilities differ within a stratum."""
    return 1 / design.p_drawn if design.p_drawn is not None and design.varies_within(_strata(design)) else None


def _totals(design: Randomization, drawn: DrawnUnits, covariates: Covariates) -> Floats:
    """Terms x drawn units: the distances from the stratum's mean, added up by cluster, with a spread of 1 or 0."""
    stratum, totals = drawn.stratum[drawn.of_row] if design.strata else None, []
    for *_, values in _terms(covariates):
        blank = np.isnan(values)
        total = values - values[blank.argmin()]
        total[blank] = 0.0
        size = total @ total
        total -= _means(total, stratum) / np.maximum(_means(~blank, stratum) if blank.any() else 1.0, 1e-12)
        total[blank] = 0.0
        if len(drawn.row) < design.rows:
            total = sum_by(drawn.of_row, len(drawn.row), total)
        totals.append(total * (np.sqrt(len(total) / left) if (left := total @ total) > 1e-18 * size else 0.0))
    return np.array(totals)


def _means(values: np.ndarray, stratum: Ints | None) -> Floats:
    """Of each unit's stratum, along the last axis."""
    if stratum is None:
        return values.mean(axis=-1, keepdims=True)
    sizes = np.maximum(np.bincount(stratum), 1)
    return np.apply_along_axis(lambda line: np.bincount(stratum, line) / sizes, -1, values)[..., stratum]


class _Law(NamedTuple):
    """How the arms were drawn: shuffled within strata, or else one by one with chances whose inverse is `weight`."""

    arm: Ints
    stratum: Ints | None
    weight: Floats | None

    def single_p(self, totals: Floats, arm: int) -> Floats:
        """For each term, one arm against the control."""
        pair, among = self, (self.arm == arm) | (self.arm == 0)
        if not among.all():
            rows = np.flatnonzero(among)
            pair = _Law._make(None if each is None else each[rows] for each in self)
            totals = totals.take(rows, axis=1)
            totals -= _means(totals, pair.stratum)
        (contrast,), covariance = pair._contrasts(np.array([arm]))
        variance, seen = (np.einsum("ti,ti,i->t", totals, totals, each) for each in (covariance(0, 0), contrast**2))
        variance = np.maximum(variance, LEAST_OF_SEEN * seen)
        with np.errstate(all="ignore"):
            return pair._tail(np.where(variance > 1e-12, (totals @ contrast) ** 2 / variance, np.nan), 1, 1)

    def joint_p(self, totals: Floats, arms: Ints) -> float:
        contrasts, covariance = self._contrasts(arms)
        totals = whitening(totals @ totals.T / len(self.arm)).T @ totals
        if not len(totals):
            return np.nan
        parts = range(len(arms))
        whole = np.block([[totals * covariance(one, other) @ totals.T for other in parts] for one in parts])
        seen = LEAST_OF_SEEN * (contrasts**2 @ np.square(totals).T).ravel()
        whole += np.diag(np.maximum(seen - np.diag(whole), 0))
        scores = (contrasts @ totals.T).ravel() @ whitening(whole / len(self.arm)) / np.sqrt(len(self.arm))
        return float(self._tail(scores @ scores, len(scores) / len(arms), len(arms))) if len(scores) else np.nan

    def _contrasts(self, arms: Ints) -> tuple[Floats, Callable[[int, int], Floats]]:
        """Each unit's weight in each arm's difference, and its weight in the covariance of two such differences."""
        got = self.arm == arms[:, None]
        if self.weight is not None:
            contrasts = (1.0 * got - (self.arm == 0)) * self.weight
            return contrasts, lambda one, other: contrasts[one] * contrasts[other]
        shares = _means(got, self.stratum)
        sizes = len(self.arm) if self.stratum is None else np.bincount(self.stratum)[self.stratum]
        finite_pool = sizes / np.maximum(sizes - 1, 1)
        return got - shares, lambda one, other: shares[one] * ((one == other) - shares[other]) * finite_pool

    def _tail(self, statistic: Any, terms: float, arms: int) -> Floats:
        """The chance of so large a squared distance, by Pillai's approximation: for two arms, the usual F test."""
        from scipy.special import betaincc

        free = len(self.arm) - (1 if self.stratum is None else np.count_nonzero(np.bincount(self.stratum)))
        few, many = sorted((terms, arms))
        if free <= many:
            return np.nan * statistic
        tail = betaincc(few * many / 2, few * (free - many) / 2, np.minimum(statistic / (few * free), 1))
        return np.maximum(tail, self._least_p())

    def _least_p(self) -> float:
        """A tiny trial has so few assignments that even the most lopsided one, with its mirror, is not rare."""
        if len(self.arm) > TINY_TRIAL:
            return 0.0
        stratum = [0] * len(self.arm) if self.stratum is None else self.stratum.tolist()
        cells, strata = Counter(zip(stratum, self.arm.tolist(), strict=True)), Counter(stratum)
        return min(
            2 * math.prod(map(math.factorial, cells.values())) / math.prod(map(math.factorial, strata.values())), 1
        )


def _redrawn(lottery: Lottery, drawn: DrawnUnits, totals: Floats, treated: Ints, seed: int) -> tuple[Floats, Joint]:
    """Balancing leaves far smaller differences than chance, so they are compared with those of fresh draws."""
    draws = min(max(DRAWING_BUDGET // len(drawn.arm) - 1, LEAST_DRAWS), MOST_DRAWS)
    white, used = whitening(totals @ totals.T / len(drawn.arm)), np.concatenate([[0], treated])
    shares = lottery.shares[used, None, None]

    def statistics(arms: Ints) -> Floats:
        """The size of each difference, then the joint distance, by run."""
        means = np.array([(arms == arm).astype(float) @ totals.T for arm in used]) / shares
        single = abs(means[1:] - means[0]).transpose(0, 2, 1).reshape(-1, len(arms))
        return np.vstack([single, (shares * np.square(means @ white)).sum(axis=(0, 2))])

    bar = statistics(drawn.arm[None]) * (1 - 1e-9) - 1e-9
    hits = sum_over_runs(lambda keys: (statistics(lottery.draws(keys)) >= bar).sum(axis=1), draws, seed, len(drawn.arm))
    p = (1 + hits) / (1 + draws)
    single = np.where(totals.any(axis=1), p[:-1].reshape(len(treated), -1), np.nan)
    return single, Joint(float(p[-1]) if totals.any() else None, "redrawn", draws)
