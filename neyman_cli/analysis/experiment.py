"""Analyse an experiment: pick an estimator that suits the table, run it, and check the data."""

from dataclasses import asdict
from typing import Any

import numpy as np

from neyman_cli.analysis import assignment_checks, series
from neyman_cli.analysis.attrition import lee_rows
from neyman_cli.analysis.conditions import unmet
from neyman_cli.analysis.estimates import estimate_rows, winner_of
from neyman_cli.analysis.inventory import Inventory
from neyman_cli.analysis.outcome_checks import outcome_checks, worst_of_each
from neyman_cli.analysis.settings import Settings
from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.estimators.choice import NEED_PROBABILITIES, Choice, choose
from neyman_cli.estimators.fit import Context
from neyman_cli.estimators.looks import DEFAULT_PLANNED_UNITS, describe_looks, watches_units
from neyman_cli.estimators.sample import samples_of
from neyman_cli.model.assignment import Assignment, with_planned_probabilities
from neyman_cli.model.data import ArmSummary, Labels, Log
from neyman_cli.model.grouping import find_grouping
from neyman_cli.model.periods import with_implied_batches
from neyman_cli.results.loose import loose
from neyman_cli.results.result import Result, Row

__all__ = ["Settings", "analyze_table", "primary_estimates"]

MAX_CONTRASTS = 50_000  # outcomes x arms


def analyze_table(table: Log | ArmSummary, settings: Settings) -> Result:
    assignment, context, choice = _prepare(table, settings)
    log, family = assignment.log, _family(assignment)
    checks = [assignment_checks.sample_ratio(assignment, settings.split)]
    checks += filter(None, [assignment_checks.fixed_split(assignment)])
    found: dict[str, list[Row]] = {name: [] for name in ("estimates", "winners", "attrition", "running")}
    notes, inventory, by_outcome = _notes(assignment, context, choice), Inventory(assignment), {}
    for sample in samples_of(assignment):
        rows, remarks = estimate_rows(sample, choice, context, family)
        notes += remarks
        found["estimates"] += rows
        found["winners"] += filter(None, [winner_of(rows, settings.minimize)])
        found["attrition"] += lee_rows(sample, context.grouping)
        if len(found["running"]) < series.MAX_RUNNING_SERIES:
            found["running"] += series.running_estimates(sample, choice.primary, context)
        inventory.add(sample)
        by_outcome[sample.name] = outcome_checks(sample, context.grouping)
    checks += worst_of_each(by_outcome)
    checks.append(assignment_checks.weights(assignment, inventory.effective_units, choice.primary))
    if log and log.unit is not None:
        checks.append(assignment_checks.repeated_units(log))
    sections = {
        "estimates": found["estimates"],
        "method": _method(assignment, settings, choice, family),
        "winners": found["winners"],
        "input": inventory.input,
        "arms": inventory.arms,
        "checks": checks,
        "attrition": found["attrition"],
        "running": found["running"][: series.MAX_RUNNING_SERIES],
        "allocation": series.allocation(assignment),
    }
    failures = unmet(settings.require, [row for row in found["estimates"] if row["primary"]])
    failures += [f"{row['name']}: {row['detail']}" for row in checks if settings.strict and row["status"] == "fail"]
    return loose("analyze", _options(table, settings), sections, list(dict.fromkeys(notes)), failures)


def primary_estimates(table: Log | ArmSummary, settings: Settings) -> list[Row]:
    """Only the primary rows of `analyze_table`, for studies that analyse many logs."""
    assignment, context, choice = _prepare(table, settings)
    alone, family = choice._replace(beside=()), _family(assignment)
    return [row for sample in samples_of(assignment) for row in estimate_rows(sample, alone, context, family)[0]]


def _prepare(table: Log | ArmSummary, settings: Settings) -> tuple[Assignment, Context, Choice]:
    if not len(table.arm) or (isinstance(table, ArmSummary) and not table.n.any()):
        raise NeymanError(f"{table.source} has no units to analyse yet.")
    if isinstance(table, Log):
        check_range("The number of outcomes x arms", len(table.outcomes) * len(table.arms), 0, MAX_CONTRASTS)
        if settings.split and table.p_drawn is None and set(settings.estimator) & set(NEED_PROBABILITIES):
            table = with_planned_probabilities(table, settings.split)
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


def _method(assignment: Assignment, settings: Settings, choice: Choice, family: int) -> Row:
    return {
        "estimator": choice.primary,
        "reason": choice.reason,
        "looks": describe_looks(assignment, settings),
        "adjustment": "bonferroni" if family > 1 else None,
        "contrasts": family,
    }


def _options(table: Log | ArmSummary, settings: Settings) -> dict[str, Any]:
    chosen = {
        name: list(value) or None if isinstance(value, tuple) else value for name, value in asdict(settings).items()
    }
    return {**table.columns, **chosen}
