"""One outcome's effects, and the rows that report them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.analysis.comparisons import NamedContrasts
from neyman_cli.analysis.measures import Measurement
from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.estimands.complier import Complier
from neyman_cli.estimators.choice import Choice, choose
from neyman_cli.estimators.effects import Effects, estimate
from neyman_cli.estimators.estimator import Estimator
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import Trial
from neyman_cli.model.data import ArmSummary, Log
from neyman_cli.results.analyze import EffectRow
from neyman_cli.results.result import plain

UNBOUNDED = "the data set no bound on it"


class Estimated(NamedTuple):
    """Effects with a row for each."""

    effects: Effects
    rows: list[EffectRow]


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that was estimated for one outcome."""

    measure: Measurement
    sample: Sample
    choice: Choice
    pairs: NamedContrasts
    primary: list[Estimated]  # the pairs, then the terms of a factorial design
    compliers: list[Estimated]  # against the control, if it is known who took the treatment
    beside: list[Estimated]

    @property
    def every(self) -> list[Estimated]:
        return self.primary + self.compliers + self.beside

    @property
    def against_control(self) -> list[EffectRow]:
        return [row for row in self.primary[0].rows if row.comparison == "control"]


def fit_measure(
    table: Log | ArmSummary,
    trial: Trial,
    measure: Measurement,
    comparisons: Sequence[NamedContrasts],
    named: Sequence[str],
    others: bool = True,
) -> Fitted:
    """`others` says whether the estimators beside the primary one are wanted."""

    def run(sample: Sample, estimator: Estimator, compared: NamedContrasts, primary: bool) -> Estimated:
        effects = estimate(sample, estimator, compared.contrasts)
        labels: dict[str, Any] = {"estimator": estimator.name, "primary": primary, "estimand": sample.estimand.name}
        rows = [
            EffectRow(measure.name, arm, control, comparison=kind, **labels, **figures)
            for (arm, control, kind), figures in zip(compared.headings, figures_of(effects), strict=True)
        ]
        if primary:
            fill(rows, ("lift", "lift_low", "lift_high"), effects.lift(trial.alpha))
        return Estimated(effects, rows)

    if isinstance(table, ArmSummary):
        sample = Sample.of_summary(trial, table, measure.name)
    else:
        sample = Sample.of(trial, measure.name, measure.values, measure.estimand, measure.covariates)
    choice, pairs, compliers = choose(sample, named), comparisons[0], []
    if measure.covariates and not any(each.adjusts for each in (choice.primary, *choice.beside)):
        unused = listing(measure.covariates)
        raise NeymanError(
            f"The covariates {unused} would have no effect: {choice.primary.name} takes none. Drop one or the other."
        )
    if isinstance(table, Log) and table.received is not None and measure.is_mean:
        taken = Sample.of(trial, measure.name, measure.values, Complier(table.received), measure.covariates)
        if np.any(unknown := (taken.n == 0) & (sample.n > 0)):
            raise NeymanError(
                f"--received is blank for every unit of '{table.arms[int(unknown.argmax())]}' that has {measure.name}. "
                "If a blank means not taken, write 0 there."
            )
        compliers.append(run(taken, choose(taken, named).primary, pairs.against_control, True))
    primary = [run(sample, choice.primary, compared, True) for compared in comparisons]
    beside = [run(sample, estimator, pairs, False) for estimator in choice.beside if others]
    return Fitted(measure, sample, choice, pairs, primary, compliers, beside)


def figures_of(effects: Effects) -> list[dict[str, Any]]:
    """For each contrast, its figures under their names in a row."""
    low, high, p_value = effects.interval(effects.sample.trial.alpha)
    columns = plain(
        {
            "estimate": effects.estimate,
            "std_error": effects.std_error,
            "df": effects.df,
            "ci_low": low,
            "ci_high": high,
            "p_value": p_value,
            "no_interval": np.where(np.isinf(high - low), UNBOUNDED, np.array(effects.no_interval, object)),
            "n": effects.n.astype(int),
            "control_mean": effects.control_mean,
            **({} if effects.clusters is None else {"clusters": effects.clusters.astype(int)}),
            **effects.extras,
        }
    )
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def fill(rows: Sequence[EffectRow], names: Sequence[str], columns: Sequence[Floats]) -> None:
    for name, values in zip(names, plain(list(columns)), strict=True):
        for row, value in zip(rows, values, strict=True):
            setattr(row, name, value)
