"""The rows of a log that a command with one outcome cannot use."""

import numpy as np

from neyman_cli.core.errors import listing
from neyman_cli.model.data import Dropped, Log, Table


def dropped_rows(log: Log) -> list[Dropped]:
    lost = np.bincount(log.arm[np.isnan(log.outcome)], minlength=len(log.arms)).tolist()
    missing = [Dropped("missing outcome", arm, rows) for arm, rows in zip(log.arms, lost, strict=True) if rows]
    return [*log.dropped, *missing]


def left_out(table: Table) -> list[str]:
    """A note on them, if there are any."""
    dropped = dropped_rows(table) if isinstance(table, Log) else []
    parts = (f"{rows:,} with a {reason}" + (f" in '{arm}'" if arm else "") for reason, arm, rows in dropped)
    return [f"Rows left out: {listing(parts)}."] if dropped else []
