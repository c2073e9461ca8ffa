"""`analyze` for every kind of input: a file, a DataFrame or a live experiment's folder."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from neyman_cli.analysis.experiment import analyze_table
from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.sources import as_file, source_options
from neyman_cli.core.specs import split_list
from neyman_cli.model.data import ArmSummary, Log
from neyman_cli.options.analyze import AnalyzeOptions
from neyman_cli.results.analyze import AnalyzeResult
from neyman_cli.tables.arms import control_first, given_control
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_experiment

LISTS = ("outcome", "covariates")


@command(AnalyzeOptions)
def analyze(options: AnalyzeOptions) -> AnalyzeResult:
    """Estimate each arm's effect against the control, with an estimator that suits the data.

    The options are those of `neyman analyze`. Unmet conditions and, with `strict`, failed checks are in `failures`.

    Example:
        neyman.analyze("trial.csv", covariates=["baseline"]).to_frame()
    """
    lists = {name: tuple(each for text in getattr(options, name) for each in split_list(text)) for name in LISTS}
    columns = Columns.of(options.replace(**lists))
    file = as_file(options.data)
    table: Log | ArmSummary
    if file and str(file) != "-" and Path(file.path).is_dir():
        table, settings = _from_folder(Path(file.path), columns, options)
    else:
        table, settings = _against_plan(read_experiment(options.data, columns), options)
    result = analyze_table(table, settings)
    result.options.update(source_options(options.data))
    return result


def _against_plan(table: Log | ArmSummary, settings: AnalyzeOptions) -> tuple[Log | ArmSummary, AnalyzeOptions]:
    """A look before the planned end is an early one, whether or not the user says so."""
    units = int(table.n.sum()) if isinstance(table, ArmSummary) else len(table.arm) + sum(d.rows for d in table.dropped)
    batches = len(table.batch.names) if table.batch else 1
    if settings.planned_batches and not table.batch:
        raise NeymanError(f"--planned-batches needs batches, and {table.source} has none. Name them with --batch.")
    if settings.sequential or (units >= (settings.planned_units or 0) and batches >= (settings.planned_batches or 0)):
        return table, settings
    note = "The plan is not complete, so the intervals allow for looking again, as with --sequential."
    return replace(table, notes=[*table.notes, note]), settings.replace(sequential=True)


def _from_folder(folder: Path, columns: Columns, settings: AnalyzeOptions) -> tuple[Log, AnalyzeOptions]:
    from neyman_cli.live.logs import analysis_input

    named = [field.name for field in fields(columns) if field.name != "control" and columns.named(field.name)]
    if named:
        options = listing(f"--{name.replace('_', '-')}" for name in named)
        raise NeymanError(f"An experiment's folder has no columns for {options}. Use `neyman export`, and add them.")
    live = analysis_input(folder)
    for name in ("planned_units", "planned_batches"):
        if getattr(settings, name) not in (None, getattr(live, name)):
            raise NeymanError(f"--{name.replace('_', '-')} differs from the plan in {folder}. Leave it out.")
    log = live.log if columns.control is None else _with_control(live.log, columns.control)
    return replace(log, notes=[*log.notes, *filter(None, [live.reason])]), settings.replace(
        sequential=settings.sequential or not live.complete,
        planned_units=live.planned_units,
        planned_batches=live.planned_batches,
        minimize=settings.minimize or live.minimize,
    )


def _with_control(log: Log, control: str) -> Log:
    order = control_first(len(log.arms), given_control(log.arms, control))
    return replace(
        log,
        arms=tuple(log.arms[code] for code in order),
        arm=np.argsort(order)[log.arm],
        probabilities=None if log.probabilities is None else log.probabilities[:, order],
        columns={**log.columns, "control": log.arms[order[0]]},
    )
