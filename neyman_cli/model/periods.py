"""Moved to model.inferring."""

from dataclasses import replace

from neyman_cli.model.data import Log
from neyman_cli.model.inferring import in_batches as with_some_batches  # noqa: F401
from neyman_cli.model.inferring import infer


def with_implied_batches(log: Log) -> Log:
    design = infer(log)
    return replace(log, batch=design.batch, notes=[*log.notes, *design.notes]) if design.notes else log
