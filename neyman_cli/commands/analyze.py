"""`analyze` for every kind of input: a file, a DataFrame or a live experiment's folder."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from neyman_cli.analysis.conditions import parse_condition
from neyman_cli.analysis.experiment import analyze_table
from neyman_cli.analysis.measures import index_columns
from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.files import PLAN_FILE
from neyman_cli.core.sources import as_file, source_options
from neyman_cli.model.data import OUTSIDE, ArmSummary, Log
from neyman_cli.options.analyze import AnalyzeOptions
from neyman_cli.results.analyze import AnalyzeResult
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_experiment

FOLDER_COLUMNS = ("control", "outcome", "covariates", "by")  # the column options that an experiment's folder takes


@command(AnalyzeOptions)
def analyze(options: AnalyzeOptions) -> AnalyzeResult:
    """Estimate each arm's effect against the control, with an estimator that suits the data.

    Unmet conditions are in `failures`, and with `require` or `strict` so are failed checks.

    Example:
        neyman.analyze("trial.csv", outcome=["profit:baseline=before", "debt:better=lower"], by="region").to_frame()
    """
    for text in options.require:
        parse_condition(text)  # before a large file is read
    parts = index_columns(options)
    reading, file = options.replace(outcome=(*options.outcome, *parts)), as_file(options.data)
    table: Log | ArmSummary
    if file and str(file) != "-" and Path(file.path, PLAN_FILE).exists():
        table, planned = _from_folder(Path(file.path), reading)
    else:
        ids = bool(options.balance and options.permutations)  # a balanced draw is made again in their order
        table, planned = _against_plan(read_experiment(options.data, Columns.of(reading), ids=ids), options)
    result = analyze_table(table, planned.replace(outcome=options.outcome))
    as_typed = ("planned_units", "outcome") if parts else ("planned_units",)
    result.options.update(source_options(options.data) | options.recorded(*as_typed))
    return result


def _against_plan(table: Log | ArmSummary, options: AnalyzeOptions) -> tuple[Log | ArmSummary, AnalyzeOptions]:
    """Only a look at exactly the planned end is a single one, whether or not the user says so."""
    if options.planned_batches and not table.batch:
        way_out = "Name them with --batch, or give --planned-units."
        raise NeymanError(f"--planned-batches needs batches, and {table.source} has none. {way_out}")
    plans = [(len(table.batch.names), options.planned_batches, "batches")] if table.batch else []
    if options.planned_units:
        rows = int(table.n.sum()) if isinstance(table, ArmSummary) else len(table.arm)
        assigned, what = _assigned(table, rows, options.planned_units)
        plans.append((assigned, options.planned_units, what))
        options = options.replace(planned_units=max(round(options.planned_units * rows / assigned), 1))
    off = [f"there are {done:,} {what} where {due:,} were planned" for done, due, what in plans if due and done != due]
    if isinstance(table, Log) and table.unfinished:
        off.append("the log was exported before its experiment was complete")
    if options.sequential or not off:
        return table, options
    note = f"The intervals allow for repeated looks, as with --sequential, because {' and '.join(off)}."
    return replace(table, notes=[*table.notes, note]), options.replace(sequential=True)


def _assigned(table: Log | ArmSummary, rows: int, planned: int) -> tuple[int, str]:
    """How many were assigned, and of what. A live folder plans the members of its clusters, so that number fits too."""
    if isinstance(table, ArmSummary):
        return rows, "units"
    if not table.unfinished:  # as in its folder, units that are too recent are no progress yet
        rows += sum(entry.rows for entry in table.dropped if entry.reason != OUTSIDE)
    repeated = table.repeats is not None and table.repeats.rows > 0
    if table.cluster and (repeated or rows != planned):
        return int(np.count_nonzero(np.bincount(table.cluster.codes))), "units" if repeated else "clusters"
    return rows, "units"


def _from_folder(folder: Path, options: AnalyzeOptions) -> tuple[Log, AnalyzeOptions]:
    from neyman_cli.live.logs import analysis_input

    others = (
        each.name for each in fields(Columns) if each.name in options.declared and each.name not in FOLDER_COLUMNS
    )
    if flags := options.given(*others):
        raise NeymanError(
            f"An experiment's folder knows its own design, and has no columns for {listing(flags)}. "
            "To use other columns, add them to the log from `neyman export`."
        )
    live = analysis_input(folder, options.control, options.outcome, options.covariates, options.by)
    for name in ("planned_units", "planned_batches"):
        if getattr(options, name) not in (None, getattr(live, name)):
            raise NeymanError(f"{options.declared[name].flag} differs from the plan in {folder}. Leave it out.")
    return replace(live.log, notes=[*live.log.notes, *filter(None, [live.reason])]), options.replace(
        sequential=options.sequential or not live.complete,
        planned_units=live.planned_units,
        planned_batches=live.planned_batches,
        minimize=options.minimize or live.minimize,
    )
