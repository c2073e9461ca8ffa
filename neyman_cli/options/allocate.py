from collections.abc import Sequence

from neyman_cli.core.options import argument, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups
from neyman_cli.options.best_arm import KeepingControl, Searching, TrialColumns


class AllocateOptions(Searching, KeepingControl, TrialColumns, groups.Direction, groups.Seeded, groups.Saving):
    """Split the next batch among the arms, to find the best one.

    Examples:
      neyman allocate batches.csv --batches-left 2 --batch-size 400
      neyman allocate --beliefs beliefs.csv --batch-sizes 500,2000 --floor 0.05
      neyman allocate --arms control,email,sms --batches-left 3 --batch-size 300
    """

    data: Data | None = argument(f"A log or per-batch summaries so far. {groups.STANDARD_INPUT}", "LOG", default=None)
    policy: str = option("A policy from `neyman methods`.", "NAME", default="rho-plus")
    batches_left: int | None = option("Batches still to run, the next one included.", default=None, panel="Batches")
    arms: int | Sequence[str] = option("All the arms, new ones included, or their number.", "A,B", default=())
