from collections.abc import Sequence

from neyman_cli.core.options import argument, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups


class ImputeOptions(groups.LogColumns, groups.UnitColumn, groups.Adjusting, groups.Seeded, groups.MakingTable):
    """Fill in the outcomes that a trial did not see, for simulations.

    Examples:
      neyman impute trial.csv -o outcomes.csv
      neyman impute trial.csv --effect 5 --noise 2 --copies 6 --shuffle -o outcomes.csv
    """

    data: Data = argument(f"A finished trial, one row per unit. {groups.STANDARD_INPUT}", "LOG")
    method: str | None = option("quantile (the default), constant, resample or regression.", "NAME", default=None)
    effect: Sequence[float] = option("A constant effect, or one for each arm but the control.", "X", default=())
    noise: float = option("Normal noise to add to a constant effect.", "SD", default=0.0)
    copies: int | None = option("Repeat the trial this often, with fresh draws.", default=None)
    units: int | None = option("Repeat or sample the trial to this many units.", default=None)
    shuffle: bool = option("Put the units in random order.", default=False)
    normalize: bool = option("Scale all arms together to 0 to 1.", default=False)
    swap_first: int = option("Swap the two outcomes of the first N units.", default=0)
