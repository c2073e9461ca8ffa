from neyman_cli.core.files import Destination
from neyman_cli.core.options import argument, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups
from neyman_cli.options.best_arm import Scenarios, TrialColumns


class TrainOptions(Scenarios, TrialColumns, groups.Direction, groups.Seeded, groups.Command):
    """Train a batch policy for one problem, to use as --policy pg:file=FILE.

    Examples:
      neyman train --beliefs beliefs.csv --batches 4 --batch-size 400 -o policy.json
      neyman train --scenario gaussian --arms 10 --batches 10 --batch-size 100 -o policy.json
    """

    data: Data | None = argument(f"A log of arms like those to come. {groups.STANDARD_INPUT}", "DATA", default=None)
    output: Destination = option("Where to save the policy, as JSON.", "FILE", panel=groups.OUTPUT, writes=True)
    steps: int = option("Gradient steps.", default=600, low=1, high=1_000_000)
