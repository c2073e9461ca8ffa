"""An estimand, by an estimator, on a sample: the figures of each contrast, or the cause of there being none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from neyman_cli.core.arrays import Floats, Mask
from neyman_cli.core.errors import listing
from neyman_cli.estimands.estimand import Inquiry
from neyman_cli.estimators.estimator import Estimator
from neyman_cli.estimators.sample import Sample
from neyman_cli.inference.estimate import MIN_DF, ROUNDING, Contrasts, Estimate, Fit, joined, undefined_is_nan
from neyman_cli.inference.intervals import Interval, Level, interval, relative_lift, student
from neyman_cli.model.groups import rows_by, sum_by

NEGLIGIBLE_WIDENING = 1.1


@dataclass(frozen=True, eq=False)
class Effects:
    """Arrays have an entry for each contrast, which is NaN where there is no such figure."""

    sample: Sample
    contrasts: Contrasts
    fit: Fit

    @property
    def estimate(self) -> Floats:
        return np.where((self.sample.n[self.contrasts.arms] > 0).all(axis=1), self.fit.effect.estimate, np.nan)

    @property
    def std_error(self) -> Floats:
        """As other software prints it, where the estimator has a textbook one. Intervals use `safe_error`."""
        return self._given((self.fit.textbook or self.fit.effect).std_error)

    @property
    def df(self) -> Floats:
        return self._given((self.fit.textbook or self.fit.effect).df)

    @property
    def safe_error(self) -> Floats:
        return self._given(self.fit.effect.std_error)

    @property
    def safe_df(self) -> Floats:
        return self._given(self.fit.effect.df)

    @property
    def n(self) -> Floats:
        return self.fit.units

    @property
    def clusters(self) -> Floats | None:
        return self.fit.clusters

    @property
    def extras(self) -> dict[str, Floats]:
        return self.fit.extras

    @property
    def _baseline(self) -> Floats:
        """The weights of the sides that are subtracted."""
        return np.maximum(-self.contrasts.weights, 0.0)

    @property
    def control_mean(self) -> Floats:
        return (self._baseline * self.fit.means).sum(axis=1) / self._baseline.sum(axis=1)

    @property
    def control_error(self) -> Floats:
        return self._given(np.sqrt((self._baseline**2 * self.fit.variances).sum(axis=1)))

    def interval(self, alpha: Level) -> Interval:
        fit, trial = self.fit, self.sample.trial
        repeated = self._cut_short | trial.looks.sequential
        found = interval(fit.effect, alpha, trial.boundary(fit) if repeated.any() else None, repeated, fit.pivot)
        return Interval._make(map(self._given, found))

    @undefined_is_nan
    def lift(self, alpha: Level) -> tuple[Floats, Floats, Floats]:
        """The effect relative to the control, with its interval's ends. An interaction has none."""
        part = self.control_error**2 / (self.contrasts.weights**2 * self.fit.variances).sum(axis=1)
        has_lift = np.isclose(self._baseline.sum(axis=1), 1) & self.fit.has_lift
        return relative_lift(
            self.estimate, self.interval(alpha), np.where(has_lift, self.control_mean, np.nan), np.nan_to_num(part)
        )

    @cached_property
    def no_interval(self) -> list[str | None]:
        sample, (_, error, df, _) = self.sample, self.fit.effect
        if self.fit.pivot is not None:
            flat = np.isnan([error, *interval(self.fit.effect, sample.trial.alpha, pivot=self.fit.pivot)]).any(axis=0)
        else:
            usual = np.sqrt(sample.spread.pooled / max(sample.n.sum(), 1)) if sample.estimand.linear else 0.0
            flat = ~(error > ROUNDING * usual) | (sample.estimand.linear & (usual == 0))
        tests = [
            *self.fit.causes,
            (df < MIN_DF, "one unit carries nearly all of an arm's weight"),
            (flat | np.isnan(df), "the outcome shows no variance to measure"),
        ]
        causes: list[str | None] = [None] * len(error)
        for where, cause in reversed(tests):
            for index in np.flatnonzero(where):
                causes[index] = cause
        of_arms = _arm_causes(sample)
        sides = ([of_arms[arm] for arm in arms] for arms in self.contrasts.arms.tolist())
        return [next(filter(None, each), cause) for each, cause in zip(sides, causes, strict=True)]

    @cached_property
    def _withheld(self) -> Mask:
        return np.array([cause is not None for cause in self.no_interval])

    def _given(self, figures: Floats) -> Floats:
        return np.where(self._withheld, np.nan, figures)

    @cached_property
    def _cut_short(self) -> Mask:
        design = self.sample.trial.design
        if self.fit.batches is None or design.batch is None:
            return np.zeros(len(self.n), bool)
        strata = design.strata if design.cluster and not design.block else design.batch
        assert strata is not None
        return self.sample.trial.cut_short(
            self.fit, sum_by(self.sample.column(strata.codes), design.batches, self.sample.column(design.n))
        )

    @property
    @undefined_is_nan
    def notes(self) -> list[str]:
        """For the primary estimator."""
        fit, sample, notes = self.fit, self.sample, list(self.fit.notes)
        low, high, _ = interval(fit.effect, sample.trial.alpha, pivot=fit.pivot)
        if endless := self._names(np.isinf(high - low)):
            notes.append(f"Take-up differs too little between the arms to bound the effect on compliers for {endless}.")
        widening = (high - low) / 2 / student(self.df, sample.trial.alpha) / self.std_error
        if fit.pivot is None and fit.textbook and (widening > NEGLIGIBLE_WIDENING).any():
            notes.append(
                f"Intervals for {sample.name} are up to {np.nanmax(widening):.2f} times as wide as the standard error "
                "suggests, because that error runs low with rare large outcomes, unequal clusters or few draws."
            )
        if not sample.trial.looks.sequential and (stopped := self._names(self._cut_short)):
            notes.append(
                f"The interval is widened for {stopped}: "
                "the arm or the control missed a batch, perhaps because of its results."
            )
        return notes

    def _names(self, chosen: Mask) -> str:
        arms = dict.fromkeys(self.contrasts.arms[chosen & ~self._withheld, 0].tolist())
        return listing((f"'{self.sample.trial.design.arms[arm]}'" for arm in arms), most=8)


@undefined_is_nan
def estimate(sample: Sample, estimator: Estimator, contrasts: Contrasts | None = None) -> Effects:
    """By default, of each later arm against the control."""
    contrasts = contrasts or Contrasts.against_control(len(sample.n))
    if not sample.n.any():
        none, sides = np.full(len(contrasts.arms), np.nan), np.full(contrasts.arms.shape, np.nan)
        empty = Fit(
            effect=Estimate(none, none, none),
            means=sides,
            variances=sides,
            units=np.zeros(len(none)),
            scores=lambda: np.zeros((len(none), sample.trial.buckets.size)),
        )
        return Effects(sample, contrasts, empty)
    asked = [(sample, contrasts)] if sample.estimand.linear else _one_by_one(sample, estimator, contrasts)
    return Effects(sample, contrasts, joined([_answer(part, estimator, each) for part, each in asked]))


def _answer(sample: Sample, estimator: Estimator, contrasts: Contrasts) -> Fit:
    inquiry = Inquiry(sample.values, sample.arm, contrasts, partial(estimator.fit, sample, contrasts=contrasts))
    return sample.estimand.take(sample.observed).answer(inquiry)


def _one_by_one(sample: Sample, estimator: Estimator, contrasts: Contrasts) -> Iterator[tuple[Sample, Contrasts]]:
    """Each contrast on its own arms' rows, where the others have no say in it, so that many arms cost no more."""
    trial, (_, sides) = sample.trial, contrasts.arms.shape
    if len(sample.n) == sides or estimator.adjusts or trial.design.batch or trial.target == "trial":
        yield from ((sample, each) for each in contrasts.each())
        return
    observed, of_arms = np.arange(trial.design.rows)[sample.observed], rows_by(sample.arm, len(sample.n))
    for each in contrasts.each():
        rows = observed[np.concatenate([of_arms[arm] for arm in each.arms[0]])]
        yield sample.subset(rows) if len(rows) else sample, each


def _arm_causes(sample: Sample) -> list[str | None]:
    """An arm that is all zeros, or constant in a 0/1 outcome, has only not met its rare events yet."""
    causes: list[str | None] = []
    design = sample.trial.design
    for arm, assigned, n, squares, value in zip(
        design.arms, design.counts, sample.n, sample.spread.squares, sample.means, strict=True
    ):
        if n == 0:
            lost = assigned and sample.subgroup is None
            causes.append(f"all outcomes of '{arm}' are missing" if lost else f"'{arm}' has no units")
        elif n == 1:
            causes.append(f"'{arm}' has only one unit with an outcome")
        elif squares == 0 and value != 0 and sample.estimand.linear and not sample.binary:
            causes.append(f"'{arm}' has no variance: every outcome is {value:g}")
        else:
            causes.append(None)
    return causes


@undefined_is_nan
def correlation(found: Sequence[Effects]) -> Floats:
    """Between the errors of all these contrasts of one trial: across arms, outcomes and subgroups."""
    alone = found[0].fit.loadings if len(found) == 1 else None
    scores = alone() if alone else np.concatenate([each.fit.scores() for each in found])
    scores = np.nan_to_num(scores / np.linalg.norm(scores, axis=1, keepdims=True))
    matrix = np.clip(scores @ scores.T, -1.0, 1.0)
    np.fill_diagonal(matrix, 1.0)
    return matrix
