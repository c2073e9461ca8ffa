from collections.abc import Sequence

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.options import argument, column
from neyman_cli.core.sources import Data
from neyman_cli.options import groups


class BalanceOptions(
    groups.LogColumns,
    groups.UnitColumn,
    groups.Splitting,
    groups.Grouping,
    groups.Balancing,
    groups.Seeded,
    groups.Layout,
    groups.Saving,
):
    """Compare the arms on what was measured before treatment.

    Examples:
      neyman balance trial.csv --covariates age,baseline,region
      neyman balance villages.csv --covariates baseline --block district --cluster village --layout journal -o t1.tex
    """

    data: Data = argument(f"One row per unit, with its arm. {groups.STANDARD_INPUT}", "FILE")
    covariates: Sequence[str] = column(
        "The columns to compare. NAME:as=category reads numbers as labels.", "A,B", default=()
    )

    def settle(self) -> None:
        super().settle()
        self.refuse("outcome", because="a balance table has no outcome")
        if not self.balance:
            self.refuse("seed", because="only --balance draws at random")
        if not (self.covariates or self.balance):
            raise NeymanError("Name the columns to compare, as in --covariates age,income.")
