"""Analyse an experiment: estimate every outcome's effects, allow for their number, and check the data."""

from collections.abc import Sequence
from typing import NamedTuple

from neyman_cli.analysis import inventory, series
from neyman_cli.analysis.assignment_checks import among, assignment_checks
from neyman_cli.analysis.attrition import lee_rows
from neyman_cli.analysis.comparisons import NamedContrasts, arm_pairs, factorial, of_pairs
from neyman_cli.analysis.conditions import parse_condition
from neyman_cli.analysis.estimates import Fitted, fit_measure
from neyman_cli.analysis.measures import Measurement, measures_of
from neyman_cli.analysis.multiplicity import METHODS
from neyman_cli.analysis.outcome_checks import outcome_checks
from neyman_cli.analysis.subgroups import SUBGROUPS, subgroup_rows, subgroups_of
from neyman_cli.analysis.verdicts import adjustment_for, judge, winner_of
from neyman_cli.core.errors import NeymanError, check_choice, check_range
from neyman_cli.estimators.registry import ESTIMATORS
from neyman_cli.estimators.trial import DEFAULT_PLANNED_UNITS, Looks, Trial
from neyman_cli.model.data import ArmSummary, Log
from neyman_cli.model.inferring import infer, with_planned_probabilities
from neyman_cli.options.analyze import AnalysisOptions
from neyman_cli.results.analyze import AnalyzeResult, EffectRow

MAX_ROWS = 50_000  # of effects, or of subgroups


class _Questions(NamedTuple):
    table: Log | ArmSummary
    trial: Trial
    measures: list[Measurement]
    comparisons: list[NamedContrasts]
    contrasts: int
    adjustment: str


def analyze_table(table: Log | ArmSummary, options: AnalysisOptions) -> AnalyzeResult:
    """Here `options.planned_units` counts rows, and is taken at its word only with `sequential`."""
    asked = _questions(table, options)
    table, trial, alpha = asked.table, asked.trial, options.alpha
    conditions = [parse_condition(text).aimed_at(asked.measures) for text in options.require]
    groups = subgroups_of(table.by) if isinstance(table, Log) else []
    cells = sum(len(each.rows) for each in groups) * len(asked.measures) * (len(table.arms) - 1)
    check_range("The number of subgroups x outcomes x arms", cells, 0, MAX_ROWS)

    fits = _fit(asked, options, others=True)
    level = judge(fits, asked.adjustment, alpha)
    if not METHODS[asked.adjustment].simultaneous:
        level = alpha / (len(table.arms) - 1)
    drawn = _randomization_test(table, fits, options)
    progress = _progress(trial, options) if options.sequential else None
    checks = assignment_checks(table, fits, options.split) + outcome_checks(fits)
    estimates = [row for fitted in fits for part in fitted.every for row in part.rows]
    gated = [row for fitted in fits for row in fitted.primary[0].rows]
    failures = list(filter(None, (condition.unmet(gated) for condition in conditions)))
    if options.strict or conditions:
        failures += [f"{check.name}: {check.detail}" for check in checks if check.status == "fail"]
    arms = [row for fitted in fits for row in inventory.arm_rows(fitted)]
    return AnalyzeResult(
        options=options.recorded() | table.columns,
        notes=inventory.notes_of(table, fits),
        failures=failures,
        estimates=estimates,
        method=inventory.method_of(fits, asked.adjustment, asked.contrasts, drawn + [SUBGROUPS] * bool(groups)),
        winners=list(filter(None, (winner_of(table, fitted, level) for fitted in fits))),
        input=inventory.rows_read(table, fits, arms),
        arms=arms,
        checks=checks,
        attrition=[row for fitted in fits for row in lee_rows(fitted)],
        running=series.running_estimates(fits),
        allocation=series.allocation(trial.design),
        outcomes=[inventory.outcome_row(table, fitted) for fitted in fits],
        covariates=inventory.covariate_rows(fits),
        subgroups=[row for fitted in fits for each in groups for row in subgroup_rows(fitted, each, alpha, progress)],
    )


def primary_estimates(table: Log | ArmSummary, options: AnalysisOptions) -> list[EffectRow]:
    """Only the primary rows of `analyze_table`, for studies that analyse many logs."""
    asked = _questions(table, options)
    fits = _fit(asked, options, others=False)
    judge(fits, asked.adjustment, options.alpha)
    return [row for fitted in fits for part in fitted.every for row in part.rows]


def _questions(table: Log | ArmSummary, options: AnalysisOptions) -> _Questions:
    """All that can be refused before any estimate is made."""
    if not len(table.arm) or (isinstance(table, ArmSummary) and not table.n.any()):
        raise NeymanError(f"{table.source} has no units to analyse yet.")
    for name in options.estimator:
        check_choice("estimator", name, ESTIMATORS)
    if options.permutations and options.sequential:
        raise NeymanError(
            "--permutations cannot be used: a randomization test holds for one look, and these data may be looked at "
            "again. Run it once the plan is complete."
        )
    comparisons, weights = [of_pairs(table.arms, arm_pairs(table.arms, options.compare))], None
    if isinstance(table, ArmSummary):
        options.refuse("permutations", "index", because=f"{table.source} is a summary, without the units' own outcomes")
    else:
        comparisons += factorial(table.factors)
        weights, weighing = table.weights, any(ESTIMATORS[name].needs_probabilities for name in options.estimator)
        if weighing and options.split and table.p_drawn is None:
            table = with_planned_probabilities(table, among(options.split, table.arms))
    measures = measures_of(table, options)
    contrasts = len(measures) * sum(len(each.headings) for each in comparisons)
    check_range("The number of outcomes x arms", contrasts, 0, MAX_ROWS)
    adjustment = adjustment_for(contrasts, options)
    looks = Looks(options.sequential, options.planned_units, options.planned_batches)
    trial = Trial(infer(table), weights, options.target, looks, options.alpha)
    return _Questions(table, trial, measures, comparisons, contrasts, adjustment)


def _fit(asked: _Questions, options: AnalysisOptions, others: bool) -> list[Fitted]:
    return [
        fit_measure(asked.table, asked.trial, measure, asked.comparisons, options.estimator, others)
        for measure in asked.measures
    ]


def _randomization_test(table: Log | ArmSummary, fits: Sequence[Fitted], options: AnalysisOptions) -> list[str]:
    if not options.permutations or isinstance(table, ArmSummary):
        return []
    from neyman_cli.analysis.redrawing import add_p_values

    return add_p_values(fits, options.permutations, options.seed, table.unit)


def _progress(trial: Trial, options: AnalysisOptions) -> float:
    if options.planned_batches and not options.planned_units:
        return trial.design.batches / options.planned_batches
    return trial.design.units / (options.planned_units or DEFAULT_PLANNED_UNITS)
