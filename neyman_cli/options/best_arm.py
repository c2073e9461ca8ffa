"""Options of the search for the best arm, which `allocate`, `simulate` and `train` share."""

from neyman_cli.core.options import Options, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups

PANEL = "To find the best arm"


class Searching(groups.BatchPlan):
    floor: float | None = option(
        "The least share of any arm. By default a tenth of an equal share under rho-plus, else 0.",
        "SHARE",
        default=None,
        panel=PANEL,
    )
    objective: str = option("An objective from `neyman methods`.", "NAME", default="simple", panel=PANEL)
    beliefs: Data | None = option("The prior: each arm's mean, sd and noise_sd.", "FILE", default=None, panel=PANEL)


class TrialColumns(groups.LogColumns, groups.SummaryColumns, groups.Grouping, groups.UnitColumn):
    def without_data(self) -> None:
        """Refuse the options that pick columns. The hints and the control's label apply to --beliefs too."""
        columns = TrialColumns.declared.keys() - {*groups.Reading.declared, "control"}
        self.refuse(*sorted(columns), because="no log or summary is read")


class KeepingControl(Options):
    control_share: float | None = option(
        "The control's least share; 0 treats it as any other arm. By default rho-plus plans it for each batch.",
        "SHARE",
        default=None,
        panel=PANEL,
        low=0,
        high=0.99,
    )


class Scenarios(Searching):
    batches: int | None = option("The number of batches.", default=None, panel="Batches")
    scenario: str | None = option("For no file: gumbel, bernoulli or gaussian.", "NAME", default=None, panel=PANEL)
    arms: int | None = option("The scenario's number of arms.", default=None, panel=PANEL)
    noise_var: float | None = option("The scenario's noise variance.", default=None, panel=PANEL, low=1e-12, high=1e12)


class Rehearsing(Scenarios, KeepingControl):
    stages: int | None = option(
        "Join the batches into so many, to simulate a long plan quickly. By default up to 50, unless --reps is given.",
        default=None,
        panel="Batches",
        low=1,
    )
