"""Analyse an experiment: pick an estimator that suits the table, run it, and check the data."""

from functools import reduce

import numpy as np

from neyman_cli.analysis import assignment_checks, series
from neyman_cli.analysis.attrition import lee_rows
from neyman_cli.analysis.conditions import unmet
from neyman_cli.analysis.estimates import FITS, estimate_rows, winner_of
from neyman_cli.analysis.outcome_checks import outcome_checks, worst_of_each
from neyman_cli.core.errors import NeymanError, check_choice, check_range
from neyman_cli.estimators.choice import NEED_PROBABILITIES, Choice, choose
from neyman_cli.estimators.fit import DEFAULT_PLANNED_UNITS, Context, describe_looks, watches_units
from neyman_cli.estimators.sample import Sample, samples_of
from neyman_cli.model.assignment import Assignment, with_planned_probabilities
from neyman_cli.model.data import ArmSummary, Labels, Log
from neyman_cli.model.grouping import find_grouping
from neyman_cli.model.periods import with_implied_batches
from neyman_cli.options.analyze import AnalysisOptions
from neyman_cli.results.analyze import AnalysisMethod, AnalyzeResult, ArmOutcome, EffectRow, LeftOut, RowsRead
from neyman_cli.results.result import plain

__all__ = ["AnalysisOptions", "analyze_table", "primary_estimates"]

MAX_CONTRASTS = 50_000  # outcomes x arms


def analyze_table(table: Log | ArmSummary, settings: AnalysisOptions) -> AnalyzeResult:
    assignment, context, choice = _prepare(table, settings)
    family, effective = _family(assignment), assignment.counts
    checks = [assignment_checks.sample_ratio(assignment, tuple(settings.split))]
    checks += filter(None, [assignment_checks.fixed_split(assignment)])
    notes, by_outcome = _notes(assignment, context, choice), {}
    estimates, winners, bounds, arms, running = [], [], [], [], []
    for sample in samples_of(assignment):
        rows, remarks = estimate_rows(sample, choice, context, family)
        notes += remarks
        estimates += rows
        winners.append(winner_of(rows, settings.minimize))
        bounds += lee_rows(sample, context.grouping)
        if len(running) < series.MAX_RUNNING_SERIES:
            running += series.running_estimates(sample, choice.primary, context)
        arms += _arm_rows(sample)
        effective = np.minimum(effective, [row.effective_n for row in arms[-len(table.arms) :]])
        by_outcome[sample.name] = outcome_checks(sample, context.grouping)
    checks += [*worst_of_each(by_outcome), assignment_checks.weights(assignment, effective, choice.primary)]
    if isinstance(table, Log) and table.unit is not None:
        checks.append(assignment_checks.repeated_units(table))
    failures = unmet(settings.require, [row for row in estimates if row.primary])
    failures += [f"{row.name}: {row.detail}" for row in checks if settings.strict and row.status == "fail"]
    looks = describe_looks(assignment, settings)
    return AnalyzeResult(
        options=settings.recorded() | table.columns,
        notes=list(dict.fromkeys(notes)),
        failures=failures,
        estimates=estimates,
        method=AnalysisMethod(choice.primary, choice.reason, looks, "bonferroni" if family > 1 else None, family),
        winners=list(filter(None, winners)),
        input=_rows_read(table, assignment.units, arms),
        arms=arms,
        checks=checks,
        attrition=bounds,
        running=running[: series.MAX_RUNNING_SERIES],
        allocation=series.allocation(assignment),
    )


def primary_estimates(table: Log | ArmSummary, settings: AnalysisOptions) -> list[EffectRow]:
    """Only the primary rows of `analyze_table`, for studies that analyse many logs."""
    assignment, context, choice = _prepare(table, settings)
    alone, family = choice._replace(beside=()), _family(assignment)
    return [row for sample in samples_of(assignment) for row in estimate_rows(sample, alone, context, family)[0]]


def _prepare(table: Log | ArmSummary, settings: AnalysisOptions) -> tuple[Assignment, Context, Choice]:
    if not len(table.arm) or (isinstance(table, ArmSummary) and not table.n.any()):
        raise NeymanError(f"{table.source} has no units to analyse yet.")
    for name in settings.estimator:
        check_choice("estimator", name, FITS)
    if isinstance(table, Log):
        check_range("The number of outcomes x arms", len(table.outcomes) * len(table.arms), 0, MAX_CONTRASTS)
        if settings.split and table.p_drawn is None and set(settings.estimator) & set(NEED_PROBABILITIES):
            table = with_planned_probabilities(table, tuple(settings.split))
        table = with_implied_batches(table)
    assignment = Assignment(table)
    grouping = find_grouping(assignment)
    return assignment, Context(settings, grouping), choose(assignment, grouping, settings.estimator)


def _family(assignment: Assignment) -> int:
    return (len(assignment.arms) - 1) * (len(assignment.log.outcomes) if assignment.log else 1)


def _notes(assignment: Assignment, context: Context, choice: Choice) -> list[str]:
    notes, settings = [*assignment.table.notes, *choice.notes], context.settings
    if choice.primary in ("dim", "lin") or context.grouping.weighted:
        notes += context.grouping.notes
    if watches_units(settings, assignment.batches) and not settings.planned_units:
        notes.append(
            f"The any-time interval is narrowest near {DEFAULT_PLANNED_UNITS:,} units. "
            "Give --planned-units to fit it to your experiment, and keep that number at every look."
        )
    if choice.primary in ("lin", "aipw") and assignment.log:
        for name, column in assignment.log.covariates.items():
            if missing := np.count_nonzero(column.codes < 0 if isinstance(column, Labels) else np.isnan(column)):
                notes.append(f"'{name}' is missing on {missing:,} of the rows. They are kept, with an indicator.")
    return notes


def _arm_rows(sample: Sample) -> list[ArmOutcome]:
    sums = sample.sums
    sd, effective = np.where(sums.n > 1, np.sqrt(sample.spread.own), np.nan), sums.w**2 / np.where(sums.n, sums.ww, 1)
    columns = plain([sums.n.astype(int), sample.missing.astype(int), sample.means + sample.origin, sd, effective])
    return [ArmOutcome(sample.name, *figures) for figures in zip(sample.assignment.arms, *columns, strict=True)]


def _rows_read(table: Log | ArmSummary, units: int, arms: list[ArmOutcome]) -> RowsRead:
    if isinstance(table, ArmSummary):
        return RowsRead(units, units, [])
    unplaced = [LeftOut(*entry) for entry in table.dropped]
    missing = [LeftOut("missing outcome", row.arm, row.missing, row.outcome) for row in arms if row.missing]
    unused = np.count_nonzero(reduce(np.logical_and, map(np.isnan, table.outcomes.values()))) if missing else 0
    return RowsRead(units + sum(entry.rows for entry in unplaced), units - int(unused), unplaced + missing)
