"""Several rows of one unit or cluster as one."""

from dataclasses import replace
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.model.data import Labels, Log
from neyman_cli.model.groups import compact, cross, least_by, sum_by

ROLLUPS = ("sum", "mean", "max")


def rolled_up(log: Log, unit: Labels, how: str) -> Log:
    """A row for each unit and arm. Outcomes and denominators are rolled up; what describes the unit must agree."""
    group, rolled = _first_rows(log, unit)
    size = len(rolled.arm)

    def agreed(name: str, column: Any) -> Any:
        values = np.where(column.codes < 0, np.nan, column.codes) if isinstance(column, Labels) else column
        low, high = least_by(group, size, values), _rolled(group, size, values, "max")
        if (differs := low < high).any():
            raise NeymanError(
                f"'{name}' differs between the rows of the unit '{unit.names[unit.codes[differs[group].argmax()]]}', "
                "so --rollup cannot tell which value describes it. Give it one value, from before the treatment."
            )
        return column._replace(codes=np.nan_to_num(low, nan=-1).astype(np.int32)) if isinstance(column, Labels) else low

    notes = [*log.notes, f"Rolled {len(group):,} rows up to {size:,}, by the {how} of each unit's outcomes."]

    def combined(name: str, values: Floats) -> Floats:
        """Where blanks stand beside values in one unit, they are events without an amount, as a view has no revenue."""
        result = _rolled(group, size, values, how)
        empty = np.isnan(result)
        if how == "mean" or not empty.any() or empty[group[np.isnan(values)]].all():
            return result
        notes.append(f"Units have events with and without '{name}', so it is 0 for the {empty.sum():,} with none.")
        return np.where(empty, 0.0, result)

    baselines = {name for each in log.asked for name in (each.baseline, each.baseline_per)} - set(log.outcomes)
    described: dict[str, Any] = {
        part: {name: agreed(name, column) for name, column in getattr(log, part).items()}
        for part in ("covariates", "balance", "by")
    }
    described |= {
        part: agreed(f"--{part}", column) for part in ("block", "weights") if (column := getattr(log, part)) is not None
    }
    return replace(
        rolled,
        notes=notes,
        outcomes={name: combined(name, values) for name, values in log.outcomes.items()},
        numbers={
            name: agreed(name, values) if name in baselines else combined(name, values)
            for name, values in log.numbers.items()
        },
        received=None if log.received is None else _rolled(group, size, log.received, "max"),
        **described,
    )


def by_cluster(log: Log) -> Log:
    """For methods that need independent rows: the mean outcomes of each cluster, in each arm that it has."""
    if log.cluster is None:
        return log
    group, rolled = _first_rows(log, log.cluster)
    size = len(rolled.arm)
    covariates = {
        name: rolled.covariates[name] if isinstance(column, Labels) else _rolled(group, size, column, "mean")
        for name, column in log.covariates.items()
    }
    return replace(
        rolled,
        notes=[
            *log.notes,
            f"Each cluster counts as one unit, with its mean outcome: {size:,} from {len(group):,} rows.",
        ],
        outcomes={name: _rolled(group, size, values, "mean") for name, values in log.outcomes.items()},
        covariates=covariates,
        cluster=None,
    )


def _first_rows(log: Log, unit: Labels) -> tuple[Ints, Log]:
    """Each row's group, numbered in order of appearance, and the log with each group's first row and batch."""
    cell, keys = cross(unit.codes, log.arm, len(log.arms))
    group, firsts = compact(least_by(cell, len(keys), np.arange(len(cell)))[cell], len(cell))
    rolled = log.take(firsts)
    batch = log.batch and log.batch._replace(codes=least_by(group, len(firsts), log.batch.codes)).take(slice(None))
    alone = rolled.cluster is None or len(rolled.cluster.names) == len(firsts)
    return group, replace(rolled, batch=batch, cluster=None if alone else rolled.cluster)


def _rolled(group: Ints, size: int, values: Floats, how: str) -> Floats:
    """Blanks are passed over, and a group of nothing but blanks stays blank."""
    if how == "max":
        return -least_by(group, size, -values)
    seen = ~np.isnan(values)
    counts, sums = sum_by(group, size, seen), sum_by(group, size, np.where(seen, values, 0.0))
    return np.where(counts > 0, sums / (np.maximum(counts, 1) if how == "mean" else 1), np.nan)
