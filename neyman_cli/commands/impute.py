"""Turn a finished trial into potential outcomes that designs can be simulated on."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from neyman_cli.core.files import Destination, check_destination
from neyman_cli.core.sources import Data, source_options
from neyman_cli.model.data import Labels, Log, dropped_rows, left_out
from neyman_cli.model.inferring import pooled
from neyman_cli.results.impute import ImputedArm, ImputeResult
from neyman_cli.simulation.imputation import ASSUMPTIONS, Imputed, Recipe, impute_log
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_log
from neyman_cli.tables.logs import select_rows
from neyman_cli.tables.potential import is_outcome_column, outcome_column_name
from neyman_cli.tables.writing import check_table_suffix, write_table


def impute(
    data: Data,
    output: Destination | None = None,
    *,
    method: str | None = None,
    effect: float | Sequence[float] = (),
    noise: float = 0.0,
    copies: int | None = None,
    units: int | None = None,
    shuffle: bool = False,
    normalize: bool = False,
    swap_first: int = 0,
    seed: int = 0,
    arm: str | None = None,
    outcome: str | None = None,
    unit: str | None = None,
    batch: str | None = None,
    control: str | None = None,
    covariates: Sequence[str] = (),
    p_treat: str | None = None,
    p_drawn: str | None = None,
) -> ImputeResult:
    """Fill in each unit's outcomes in the arms that it did not get. The seen outcome is kept exactly."""
    effects = np.atleast_1d(effect).tolist()
    method = method or ("constant" if effects or noise else "quantile")
    recipe = Recipe(method, effects, noise, copies, units, shuffle, normalize, swap_first, seed)
    if output is not None:
        check_table_suffix(output)
        check_destination(output, [data])
    columns = Columns(arm, outcome or (), unit, batch, control, p_treat=p_treat, p_drawn=p_drawn, covariates=covariates)
    log = pooled(read_log(data, columns))
    imputed = impute_log(log, recipe)
    table = _table(log, imputed)
    if output is not None:
        write_table(output, table)
    options = {**source_options(data), **log.columns, **asdict(recipe), "effect": effects or None}
    return ImputeResult(
        options=options,
        notes=log.notes + left_out(log),
        arms=[
            ImputedArm(name, outcome_column_name(name, log.arms), float(values.mean()), float(values.std()))
            for name, values in zip(log.arms, imputed.values, strict=True)
        ],
        units=len(imputed.rows),
        assumption=ASSUMPTIONS[method],
        dropped=[entry._asdict() for entry in dropped_rows(log)],
    ).holding(table)


def _table(log: Log, imputed: Imputed) -> dict[str, Any]:
    kept = select_rows(log, imputed.rows)
    table: dict[str, Any] = {"unit": imputed.rows + 1 if kept.unit is None else kept.unit}
    if imputed.copy.any():
        table["copy"] = imputed.copy + 1
    table |= {
        outcome_column_name(name, log.arms): values for name, values in zip(log.arms, imputed.values, strict=True)
    }
    table["seen_arm"] = Labels(kept.arm, log.arms)
    for name, column in kept.covariates.items():
        heading = name
        while heading in table or is_outcome_column(heading):  # y_pre would be read back as an arm
            heading = f"x_{heading}"
        if heading != name:
            log.notes.append(f"The covariate '{name}' is written as '{heading}'.")
        table[heading] = column
    return table
