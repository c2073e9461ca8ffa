from collections.abc import Sequence

from neyman_cli.core.options import argument, column, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups


class RandomizeOptions(
    groups.Splitting, groups.Grouping, groups.Balancing, groups.UnitColumn, groups.Reading, groups.MakingTable
):
    """Give a whole roster its arms, with exact counts and balance.

    Examples:
      neyman randomize roster.csv --arms control,treatment -o assigned.csv
      neyman randomize baseline.csv --arms control,cash,loan --block district --cluster village \\
          --balance income,age -o assigned.dta
    """

    data: Data = argument(f"One row per unit. {groups.STANDARD_INPUT}", "ROSTER")
    arms: Sequence[str] = option("The arms' labels.", "A,B")
    control: str | None = option("The arm to compare the others with, if not the first.", "LABEL", default=None)
    covariates: Sequence[str] = column(
        "More columns for the balance table. They do not affect the draw.", "A,B", default=()
    )
    seed: int | None = option(
        "One seed gives one draw, on any machine. Else a fresh one is used.", default=None, low=0, high=groups.MAX_SEED
    )
