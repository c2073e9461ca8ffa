"""What went into an analysis and what was done with it: rows, arms, outcomes, covariates and methods."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from neyman_cli.analysis.estimates import Fitted
from neyman_cli.analysis.multiplicity import METHODS
from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import listing
from neyman_cli.estimators.registry import ESTIMATORS
from neyman_cli.inference.estimate import undefined_is_nan
from neyman_cli.model.data import Dataset, Labels, Log
from neyman_cli.model.groups import sum_by
from neyman_cli.results.analyze import AnalysisMethod, ArmOutcome, CovariateRow, LeftOut, OutcomeRow, RowsRead
from neyman_cli.results.result import plain

COMPLIERS = (
    "The effect on compliers is the effect of the offer over its effect on take-up. It assumes that the offer changes "
    "the outcome only through the treatment, and puts nobody off it. Its interval holds under weak take-up too."
)
OWN_UNITS = "The intervals are for the average effect on the units in this trial, not on others like them."


@undefined_is_nan
def arm_rows(fitted: Fitted) -> list[ArmOutcome]:
    """Without weights or adjustment. For a ratio, the mean is the ratio of the arm's totals."""
    sample, per = fitted.sample, fitted.measure.per
    mean, sd = sample.means, sample.sd
    if per is not None:
        mean, sd = mean * sample.n / sum_by(sample.arm, len(mean), sample.column(per)), np.full(len(mean), np.nan)
    columns = plain([sample.n.astype(int), sample.missing.astype(int), mean, sd, sample.effective_n])
    arms = sample.trial.design.arms
    return [ArmOutcome(fitted.measure.name, *figures) for figures in zip(arms, *columns, strict=True)]


def rows_read(table: Dataset, fits: Sequence[Fitted], arms: list[ArmOutcome]) -> RowsRead:
    design = fits[0].sample.trial.design
    unplaced = [LeftOut(*entry) for entry in table.dropped]
    missing = [LeftOut("missing outcome", row.arm, row.missing, row.outcome) for row in arms if row.missing]
    used = np.zeros(design.rows, bool)
    for fitted in fits:
        used[fitted.sample.observed] = True
    unused = 0 if design.n is not None else design.rows - int(np.count_nonzero(used))
    return RowsRead(design.units + sum(entry.rows for entry in unplaced), design.units - unused, unplaced + missing)


def outcome_row(table: Dataset, fitted: Fitted) -> OutcomeRow:
    measure, sample = fitted.measure, fitted.sample
    titles = table.titles if measure.name == measure.asked.column else {}
    share = measure.per is not None and not ((measure.values < 0) | (measure.values > measure.per)).any()
    return OutcomeRow(
        outcome=measure.name,
        title=titles.get(measure.name) or measure.name,
        definition=measure.definition,
        estimand=measure.estimand.name,
        better="lower" if measure.lower_is_better else "higher",
        rate=bool(share or (measure.is_mean and sample.binary)),
        estimator=fitted.choice.primary.name,
        adjusted_for=list(_adjusted_for(fitted)),
        cap=measure.cap,
    )


def covariate_rows(fits: Sequence[Fitted]) -> list[CovariateRow]:
    columns = {name: column for fitted in fits for name, column in _adjusted_for(fitted).items()}
    return [
        CovariateRow(name, "category", len(column.names), int(np.count_nonzero(column.codes < 0)))
        if isinstance(column, Labels)
        else CovariateRow(name, "number", None, int(np.count_nonzero(np.isnan(column))))
        for name, column in columns.items()
    ]


def _adjusted_for(fitted: Fitted) -> Mapping[str, Floats | Labels]:
    return fitted.sample.covariates if fitted.choice.primary.adjusts else {}


def notes_of(table: Dataset, fits: Sequence[Fitted]) -> list[str]:
    trial = fits[0].sample.trial
    notes = [*table.notes, *trial.design.notes, *trial.notes, *_notes_on_outcomes(fits)]
    if 0 < len(others := [fitted.measure.name for fitted in fits if not fitted.compliers]) < len(fits):
        notes.append(f"Only a mean has an effect on compliers, so there is none for {listing(others)}.")
    if isinstance(table, Log) and len(table.factors) > 1 and len(fits[0].primary) == 1:
        notes.append("Some combinations of the treatments have no units, so there are no main effects or interactions.")
    return list(dict.fromkeys(notes))


def _notes_on_outcomes(fits: Sequence[Fitted]) -> list[str]:
    """Notes that agree up to the outcome's name are given once."""
    alike: dict[str, dict[str, str]] = {}
    for fitted in fits:
        name, parts = fitted.measure.name, fitted.primary + fitted.compliers
        for note in (*fitted.choice.notes, *(note for part in parts for note in part.effects.notes)):
            opening = re.split(rf" (?:on|for) {re.escape(name)}[ ,]", note)[0]
            alike.setdefault(opening, {}).setdefault(note, name)
    notes = []
    for outcome_of in alike.values():
        first, *rest = outcome_of
        others = dict.fromkeys(outcome_of[note] for note in rest if outcome_of[note] != outcome_of[first])
        notes.append(f"{first} Likewise for {listing(others)}." if others else first)
    return notes


def method_of(fits: Sequence[Fitted], adjustment: str, contrasts: int, further: list[str]) -> AnalysisMethod:
    """`further` are paragraphs on what else was done."""
    choice, trial = fits[0].choice, fits[0].sample.trial
    used = [ESTIMATORS[name] for name in dict.fromkeys(part.rows[0].estimator for each in fits for part in each.every)]
    measures = (fitted.measure for fitted in fits)
    paragraphs = [
        *(f"{each.name} is {each.definition}." for each in measures if each.definition != f"the mean of {each.name}"),
        *(f"{each.name} is {each.description}" for each in used),
        *[COMPLIERS] * any(fitted.compliers for fitted in fits),
        *[OWN_UNITS] * (trial.target == "trial"),
        *[METHODS[adjustment].sentence.format(contrasts)] * (contrasts > 1),
        *further,
    ]
    block, cluster = trial.design.block, trial.design.cluster
    return AnalysisMethod(
        estimator=choice.primary.name,
        reason=choice.reason,
        looks=trial.looks_words,
        adjustment=None if adjustment == "none" else adjustment,
        contrasts=contrasts,
        words={each.name: each.words for each in used},
        paragraphs=paragraphs,
        blocks=len(block.names) if block else None,
        clusters=len(cluster.names) if cluster else None,
    )
