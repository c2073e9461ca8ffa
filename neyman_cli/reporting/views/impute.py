"""What `impute` made, and what it assumed."""

from neyman_cli.reporting.document import Document, Table
from neyman_cli.reporting.figures import number
from neyman_cli.results.impute import ImputeResult


def describe(result: ImputeResult) -> Document:
    rows = [[arm.arm, arm.column, number(arm.mean, arm.sd / 100), number(arm.sd)] for arm in result.arms]
    return Document(
        title="Imputed outcomes",
        finding=[
            f"Filled in the unseen outcomes of {result.units:,} units by the {result.asked.method} method.",
            f"It assumes that {result.assumption}. No trial can confirm this, since it sees each unit only once.",
        ],
        tables=[Table("Outcomes in the table", ["Arm", "Column", "Mean", "Spread (sd)"], rows)],
    )
