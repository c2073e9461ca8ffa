"""Size an experiment before it starts."""

from typing import Any

from neyman_cli.commands.command import command
from neyman_cli.model.data import ArmSummary, Log, PotentialOutcomes, left_out
from neyman_cli.options.plan import PlanOptions
from neyman_cli.planning.answers import answer
from neyman_cli.planning.assuming import brief_of
from neyman_cli.results.plan import PlanResult
from neyman_cli.simulation.pilots import as_assigned, read_pilot


@command(PlanOptions)
def plan(options: PlanOptions) -> PlanResult:
    """Find the units, the power or the smallest detectable effect from the other two, for each way to split the units.

    The outcomes' spread comes from a baseline survey or a pilot, `sd` or `rate`. Lists hold the control first.

    Example:
        neyman.plan(rate=0.10, effect="20%", arms=3).rows
    """
    if options.data is None:
        return answer(brief_of(options, None, ""), options.recorded(), [])
    table = as_assigned(_read(options), with_found_blocks=False)
    pilot = read_pilot(table)
    brief = brief_of(options, pilot, table.source)
    recorded = options.recorded() | {name: column for name, column in table.columns.items() if name != "unit"}
    if len(brief.sources) == 2 and len(pilot.arms) > 1:
        recorded["treatment"] = brief.sources[1].arm
    return answer(brief, recorded, table.notes + left_out(table) + pilot.notes)


def _read(options: PlanOptions) -> Any:
    from neyman_cli.model.inferring import pooled
    from neyman_cli.tables.columns import Columns
    from neyman_cli.tables.experiments import read_experiment

    assert options.data is not None
    columns = Columns.of(options, sd=None)  # here --sd gives numbers, and names no column
    return pooled(read_experiment(options.data, columns, (Log, ArmSummary, PotentialOutcomes), survey=True))
