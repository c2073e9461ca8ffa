from neyman_cli.core.files import Destination
from neyman_cli.core.options import argument, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups


class TrainOptions(groups.BatchPlan, groups.LogColumns, groups.Direction, groups.Seeded, groups.Command):
    """Train a batch policy for one problem, to use as --policy pg:file=FILE.

    Examples:
      neyman train --beliefs beliefs.csv --batches 4 --batch-size 400 -o policy.json
      neyman train --scenario gaussian --arms 10 --batches 10 --batch-size 100 -o policy.json
    """

    data: Data | None = argument(f"A log of arms like those to come. {groups.STANDARD_INPUT}", "DATA", default=None)
    output: Destination = option("Where to save the policy, as JSON.", "FILE", panel=groups.OUTPUT, writes=True)
    scenario: str | None = option("In place of a file: gumbel, bernoulli, gaussian.", "NAME", default=None)
    arms: int | None = option("The scenario's number of arms.", default=None)
    noise_var: float | None = option("The scenario's noise variance.", default=None)
    beliefs: Data | None = option("The prior to train for.", "FILE", default=None)
    batches: int | None = option("The number of batches.", default=None, panel="Batches")
    floor: float = option("The least share of any arm.", "SHARE", default=0.0)
    objective: str = option("An objective from `neyman methods`.", "NAME", default="simple")
    steps: int = option("Gradient steps.", default=600, low=1, high=1_000_000)
