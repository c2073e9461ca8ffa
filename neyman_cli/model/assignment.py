"""A Randomization with its table, until the callers pass the two apart."""

from dataclasses import fields

from neyman_cli.model.data import ArmSummary, Log
from neyman_cli.model.inferring import infer, with_planned_probabilities  # noqa: F401
from neyman_cli.model.randomization import Randomization


class Assignment(Randomization):
    def __init__(self, table: Log | ArmSummary) -> None:
        design = infer(table)
        vars(self).update({field.name: getattr(design, field.name) for field in fields(design)})
        vars(self).update(table=table, log=table if isinstance(table, Log) else None)
