"""Turn a finished trial into potential outcomes that designs can be simulated on."""

from typing import Any

from neyman_cli.commands.command import command
from neyman_cli.model.data import Labels, Log, dropped_rows, left_out
from neyman_cli.model.inferring import pooled
from neyman_cli.options.impute import ASSUMPTIONS, ImputeOptions
from neyman_cli.results.impute import ImputedArm, ImputeResult
from neyman_cli.simulation.imputation import Imputed, impute_log
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_experiment
from neyman_cli.tables.potential import is_outcome_column, outcome_column_name


@command(ImputeOptions)
def impute(options: ImputeOptions) -> ImputeResult:
    """Fill in each unit's outcomes in the arms that it did not get. The seen outcome is kept exactly.

    Example:
        neyman.impute("trial.csv", copies=2).to_frame()
    """
    log = pooled(read_experiment(options.data, Columns.of(options), [Log], ids=True))
    imputed = impute_log(log, options)
    table, assumption = _table(log, imputed), ASSUMPTIONS[options.method]
    return ImputeResult(
        options=options.recorded() | log.columns,
        notes=log.notes + left_out(log) + ([] if options.output else [f"Assumed that {assumption}."]),
        arms=[
            ImputedArm(name, outcome_column_name(name, log.arms), float(values.mean()), float(values.std()))
            for name, values in zip(log.arms, imputed.values, strict=True)
        ],
        units=len(imputed.rows),
        assumption=assumption,
        dropped=[entry._asdict() for entry in dropped_rows(log)],
    ).holding(table)


def _table(log: Log, imputed: Imputed) -> dict[str, Any]:
    kept = log.take(imputed.rows)
    table: dict[str, Any] = {"unit": imputed.rows + 1 if kept.unit is None else kept.unit}
    if imputed.copy.any():
        table["copy"] = imputed.copy + 1
    table |= {
        outcome_column_name(name, log.arms): values for name, values in zip(log.arms, imputed.values, strict=True)
    }
    table["seen_arm"] = Labels(kept.arm, log.arms)
    table |= {name: labels for name, labels in {"block": kept.block, "cluster": kept.cluster}.items() if labels}
    for name, column in kept.covariates.items():
        heading = name
        while heading in table or is_outcome_column(heading):  # y_pre would be read back as an arm
            heading = f"x_{heading}"
        if heading != name:
            log.notes.append(f"The covariate '{name}' is written as '{heading}'.")
        table[heading] = column
    return table
