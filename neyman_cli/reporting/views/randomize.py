"""What `randomize` drew, and how to analyse it."""

from neyman_cli.core.errors import listing
from neyman_cli.reporting.document import Document
from neyman_cli.reporting.views.balance import gaps_table, largest_gap, sizes_table
from neyman_cli.results.randomize import RandomizeResult


def describe(result: RandomizeResult) -> Document:
    arms, asked = result.arms, result.asked
    units, clusters = sum(arm.n for arm in arms), sum(arm.clusters or 0 for arm in arms)
    drawn = f"Assigned {units:,} units" + f" in {clusters:,} clusters" * bool(clusters) + f" to {len(arms)} arms"
    drawn += f", within {result.blocks:,} blocks" if result.blocks else ""
    drawn += f", balanced on {listing(asked.balance)}" if asked.balance else ""
    gaps = [gaps_table(result.balance, result.titles, arms[0].arm, result.blocks)] if result.balance else []
    return Document(
        title="Random assignment",
        finding=[
            f"{drawn}. The seed is {asked.seed}: keep it with the roster, and the draw can be repeated.",
            *largest_gap(result.balance, result.titles),
            "When the outcomes are in, add them to the file, and put their column for OUTCOME in the command below.",
        ],
        tables=[sizes_table(arms), *gaps],
        next_steps=[result.analysis],
    )
