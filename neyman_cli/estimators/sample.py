"""One outcome of a trial, on the rows that have it, with the sums that several estimators share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask, is_binary
from neyman_cli.core.errors import listing
from neyman_cli.estimands.estimand import Estimand
from neyman_cli.estimands.mean import Mean
from neyman_cli.estimators.trial import Scheme, Trial
from neyman_cli.inference import engine
from neyman_cli.inference.cells import CellSums, HajekSums, tally, tally_summaries
from neyman_cli.inference.estimate import Contrasts, Fit, undefined_is_nan
from neyman_cli.inference.guard import Spread, shape_of
from neyman_cli.inference.layout import RowLayout
from neyman_cli.inference.regressors import Regressors, regressors_of
from neyman_cli.model.data import ArmSummary, Labels
from neyman_cli.model.groups import BLOCK, Periods, sum_by

FEW_EVENTS = 10
MAX_NAMED_CONTRASTS = 10

Column = TypeVar("Column", bound=Floats | Ints | Labels | None)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """Columns are as long as the trial; `values`, `arm` and `column` give the rows in use."""

    trial: Trial
    name: str
    outcome: Floats  # for a summary, each row's mean
    estimand: Estimand
    covariates: Mapping[str, Floats | Labels]
    subgroup: Ints | None = None
    summary: ArmSummary | None = None
    _layouts: dict[Scheme, RowLayout] = field(default_factory=dict, init=False)
    _tallies: dict[Scheme, CellSums] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        trial: Trial,
        name: str,
        values: Floats,
        estimand: Estimand = Mean(),  # noqa: B008
        covariates: Mapping[str, Floats | Labels] | None = None,
    ) -> "Sample":
        """The columns that the design balanced are covariates too: that is how the interval takes their gain."""
        covariates = {**trial.design.balance, **(covariates or {})}
        return cls(trial=trial, name=name, outcome=values, estimand=estimand, covariates=covariates)

    @classmethod
    def of_summary(cls, trial: Trial, summary: ArmSummary, name: str | None = None) -> "Sample":
        name = name or ("successes" if summary.binary else "outcome")
        means = np.where(summary.n > 0, summary.mean, np.nan)
        return cls(trial=trial, name=name, outcome=means, estimand=Mean(), covariates={}, summary=summary)

    def subset(self, rows: Ints) -> "Sample":
        return replace(self, subgroup=rows)

    @cached_property
    def observed(self) -> Ints | Mask | slice:
        """Picks the rows in use. A row whose sampling weight is 0 or blank stands for nobody."""
        rows = slice(None) if self.subgroup is None else self.subgroup
        columns = [column[rows] for column in (self.outcome, *self.estimand.columns)]
        blanks = [np.isnan(column) for column in columns if np.isnan(column.sum())]
        if self.trial.weights is not None and not (counted := self.trial.weights[rows] > 0).all():
            blanks.append(~counted)
        if not blanks:
            return rows
        kept = ~np.logical_or.reduce(blanks)
        return kept if self.subgroup is None else self.subgroup[kept]

    def column(self, column: Column) -> Column:
        if isinstance(column, Labels):
            return column._replace(codes=column.codes[self.observed])
        return column if column is None else column[self.observed]  # type: ignore[return-value]

    @cached_property
    def values(self) -> Floats:
        return self.column(self.outcome)

    @cached_property
    def arm(self) -> Ints:
        return self.column(self.trial.design.arm)

    @cached_property
    def binary(self) -> bool:
        return self.summary.binary if self.summary else is_binary(self.values)

    @cached_property
    def regressors(self) -> Regressors:
        return regressors_of({name: self.column(column) for name, column in self.covariates.items()})

    @cached_property
    def history(self) -> CellSums:
        """Each arm's sums so far, shaped (periods, arms), weighted by the trial's `row_weights`."""
        design = self.trial.design
        if self.summary:
            centres, sums = self._of_summary(self.arm, len(design.arms))
            return CellSums(centres, HajekSums._make(each[None] for each in sums))
        periods = design.periods if self.subgroup is None else None
        periods = periods and Periods(self.column(periods.codes), periods.size)
        centres, sums = tally(self.values, self.arm, len(design.arms), self.column(self.trial.row_weights), periods)
        return CellSums(centres, HajekSums._make(np.cumsum(sums, axis=1) if periods else np.array(sums)[:, None]))

    def _of_summary(self, cell: Ints, cells: int) -> CellSums:
        assert self.summary is not None
        n = self.column(self.summary.n).astype(float)
        squares = (n - 1) * self.column(self.summary.sd) ** 2
        spread = Spread(n, n - 1, squares, *shape_of(n, self.values, squares, self.summary.binary))
        return tally_summaries(self.values, spread, cell, cells)

    @cached_property
    def sums(self) -> HajekSums:
        return HajekSums._make(each[-1] for each in self.history.sums)

    @cached_property
    def spread(self) -> Spread:
        return self.sums.spread

    @property
    def n(self) -> Floats:
        return self.sums.n

    @property
    def missing(self) -> Floats:
        return self.trial.design.counts - self.n

    @property
    def means(self) -> Floats:
        """Unweighted."""
        return self.history.centres + self.sums.d / np.maximum(self.n, 1)

    @property
    def sd(self) -> Floats:
        return np.where(self.n > 1, np.sqrt(self.spread.variance), np.nan)

    @property
    def effective_n(self) -> Floats:
        return self.sums.w**2 / np.where(self.n > 0, self.sums.ww, 1.0)

    @property
    def events(self) -> Floats:
        """Each arm's outcomes that are not 0, or the rarer of 0 and 1; counting may stop at `FEW_EVENTS`."""
        if self.binary:
            ones = np.rint(np.nan_to_num(self.means) * self.n)
            return np.minimum(ones, self.n - ones)
        if self.summary:
            return self.n
        early = sum_by(self.arm[:BLOCK], len(self.n), 1.0 * (self.values[:BLOCK] != 0))
        return early if early.min() >= FEW_EVENTS else sum_by(self.arm[self.values != 0], len(self.n))

    def layout(self, scheme: Scheme) -> RowLayout:
        if scheme not in self._layouts:
            trial, design = self.trial, self.trial.design
            self._layouts[scheme] = RowLayout(
                arm=self.arm,
                arms=len(design.arms),
                stratum=self.column(scheme.strata.codes if scheme.strata else None),
                pooling=scheme.pooling,
                cluster=self.column(design.cluster.codes if design.cluster else None),
                weight=self.column(trial.row_weights if scheme.weighted else trial.weights),
                units=self.column(design.n),
                counts=None if scheme.strata else self.n,
                response=self.n.sum() / (design.units if self.subgroup is None else len(self.subgroup)),
                for_trial=trial.target == "trial",
                buckets=lambda rows=self.observed: trial.buckets.take(rows),  # type: ignore[misc]
            )
        return self._layouts[scheme]

    @cached_property
    def adjusted_layout(self) -> RowLayout:
        return replace(
            self.layout(self.trial.scheme),
            regressors=self.regressors,
            matched=self.column(self.trial.matched),
            shrinks=self.estimand.linear,
        )

    def tally(self, scheme: Scheme, values: Floats) -> CellSums:
        """The sums of the scheme's cells. Those of the outcome itself are taken once."""
        layout = self.layout(scheme)
        if self.summary:
            return self._of_summary(layout.cell, len(layout.grid.arm))
        if values is not self.values:
            return layout.tally(values)
        if scheme is self.trial.pooled and layout.cluster is None:
            return CellSums(self.history.centres, self.sums)
        if scheme not in self._tallies:
            self._tallies[scheme] = layout.tally(values)
        return self._tallies[scheme]

    def compare(self, scheme: Scheme, values: Floats, contrasts: Contrasts) -> Fit:
        """Without covariates."""
        return self.with_losses(
            scheme, contrasts, engine.fit(self.layout(scheme), values, contrasts, partial(self.tally, scheme))
        )

    @undefined_is_nan
    def with_losses(self, scheme: Scheme, contrasts: Contrasts, fit: Fit) -> Fit:
        """Name the blocks that a contrast left out, and refuse weights that cannot make up for absent rows."""
        design, notes = self.trial.design, []
        if scheme.weighted:
            never = (design.least[contrasts.arms] == 0).any(axis=1)
            cause = "an arm has probability 0 on some rows; log the batches and use batched"
            effect = fit.effect._replace(estimate=np.where(never, np.nan, fit.effect.estimate))
            return replace(
                fit,
                effect=effect,
                means=np.where(never[:, None], np.nan, fit.means),
                causes=[(never, cause), *fit.causes],
            )
        if scheme.strata is None or not scheme.pooling.blocked:
            return fit
        stratum, arm, units, _, _ = self.layout(scheme).grid
        incomplete = np.flatnonzero((fit.units > 0) & (fit.units < self.n[contrasts.arms].sum(axis=1)))
        for arms in contrasts.arms[incomplete[:MAX_NAMED_CONTRASTS]]:
            held = np.bincount(stratum[np.isin(arm, arms) & (units > 0)])
            lacking = [scheme.strata.names[each] for each in np.flatnonzero((held > 0) & (held < len(arms)))]
            names = " against ".join(f"'{design.arms[each]}'" for each in arms)
            notes.append(
                f"Left out of {names} on {self.name}, for lack of one of them: "
                f"block{'s' * (len(lacking) > 1)} {listing(lacking, most=10)}."
            )
        if len(incomplete) > MAX_NAMED_CONTRASTS:
            notes.append(
                f"Blocks that lack an arm are left out of {len(incomplete) - MAX_NAMED_CONTRASTS} more contrasts."
            )
        return replace(fit, notes=[*fit.notes, *notes])
