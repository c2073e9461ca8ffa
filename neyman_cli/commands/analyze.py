"""`analyze` for every kind of input: a file, a DataFrame or a live experiment's folder."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from neyman_cli.analysis.experiment import analyze_table
from neyman_cli.analysis.settings import Settings
from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.sources import as_file, source_options
from neyman_cli.core.specs import split_list
from neyman_cli.model.data import ArmSummary, Log
from neyman_cli.options.analyze import AnalyzeOptions
from neyman_cli.results.result import Result
from neyman_cli.tables.arms import control_first, given_control
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_experiment


@command(AnalyzeOptions)
def analyze(options: AnalyzeOptions) -> Result:
    """Estimate each arm's effect against the control, with an estimator that suits the data.

    The options are those of `neyman analyze`. Unmet conditions and, with `strict`, failed checks are in `failures`.

    Example:
        neyman.analyze("trial.csv", covariates=["baseline"]).to_frame()
    """
    several = {name: tuple(dict.fromkeys(getattr(options, name))) for name in ("estimator", "require")}
    lists = {name: _split(getattr(options, name)) for name in ("outcome", "covariates")}
    given = vars(options) | several | lists
    settings, columns = _filled(Settings, given), _filled(Columns, given)
    file = as_file(options.data)
    table: Log | ArmSummary
    if file and str(file) != "-" and Path(file.path).is_dir():
        table, settings = _from_folder(Path(file.path), columns, settings)
    else:
        table, settings = _against_plan(read_experiment(options.data, columns), settings)
    result = analyze_table(table, settings)
    return structs.replace(result, options=source_options(options.data) | result.options)


def _split(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for text in texts for name in split_list(text))


def _filled(kind: Any, given: dict[str, Any]) -> Any:
    return kind(**{field.name: given[field.name] for field in fields(kind) if field.name in given})


def _against_plan(table: Log | ArmSummary, settings: Settings) -> tuple[Log | ArmSummary, Settings]:
    """A look before the planned end is an early one, whether or not the user says so."""
    units = int(table.n.sum()) if isinstance(table, ArmSummary) else len(table.arm) + sum(d.rows for d in table.dropped)
    batches = len(table.batch.names) if table.batch else 1
    if settings.planned_batches and not table.batch:
        raise NeymanError(f"--planned-batches needs batches, and {table.source} has none. Name them with --batch.")
    if settings.sequential or (units >= (settings.planned_units or 0) and batches >= (settings.planned_batches or 0)):
        return table, settings
    note = "The plan is not complete, so the intervals allow for looking again, as with --sequential."
    return replace(table, notes=[*table.notes, note]), replace(settings, sequential=True)


def _from_folder(folder: Path, columns: Columns, settings: Settings) -> tuple[Log, Settings]:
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
    return replace(log, notes=[*log.notes, *filter(None, [live.reason])]), replace(
        settings,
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
