from collections.abc import Sequence

from neyman_cli.core.errors import NeymanError, check_choice
from neyman_cli.core.options import argument, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups

MAX_CELLS = 100_000_000  # units x arms
MAX_EFFECT = 1e60
ASSUMPTIONS = {
    "quantile": "a unit keeps its rank: one that did well in its own arm would have done as well in any other",
    "constant": "the effect is the same for every unit",
    "resample": "a unit's outcomes in different arms are unrelated",
    "regression": "a unit's outcomes in different arms are related only through its covariates",
}


class Recipe(groups.Seeded):
    method: str = option("quantile (the default), constant, resample or regression.", "NAME", default="")
    effect: Sequence[float] = option(
        "A constant effect, or one for each arm but the control.", "X", default=(), low=-MAX_EFFECT, high=MAX_EFFECT
    )
    noise: float = option("Normal noise to add to a constant effect.", "SD", default=0.0, low=0, high=MAX_EFFECT)
    copies: int | None = option("Repeat the trial this often, with fresh draws.", default=None, low=1, high=MAX_CELLS)
    units: int | None = option("Repeat or sample the trial to this many units.", default=None, low=1, high=MAX_CELLS)
    shuffle: bool = option("Put the units in random order.", default=False)
    normalize: bool = option("Scale all arms together to 0 to 1.", default=False)
    swap_first: int = option("Swap the two outcomes of the first N units.", default=0)

    def settle(self) -> None:
        super().settle()
        self.method = self.method or ("constant" if self.given("effect", "noise") else "quantile")
        check_choice("--method", self.method, ASSUMPTIONS)
        if self.method != "constant" and self.given("effect", "noise"):
            raise NeymanError(f"--effect and --noise belong to --method constant, not {self.method}.")
        if self.copies and self.units:
            raise NeymanError("Give either --copies or --units, not both.")


class ImputeOptions(
    Recipe, groups.LogColumns, groups.UnitColumn, groups.Adjusting, groups.Grouping, groups.MakingTable
):
    """Fill in the outcomes that a trial did not see, for simulations.

    Examples:
      neyman impute trial.csv -o outcomes.csv
      neyman impute trial.csv --effect 5 --noise 2 --copies 6 --shuffle -o outcomes.csv
    """

    data: Data = argument(f"A finished trial, one row per unit. {groups.STANDARD_INPUT}", "LOG")
