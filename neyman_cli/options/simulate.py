from collections.abc import Sequence
from typing import Literal

from neyman_cli.core.files import Destination
from neyman_cli.core.options import argument, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups
from neyman_cli.options.best_arm import Rehearsing

EFFECT, BEST_ARM = "To estimate an effect", "To find the best arm"
MIN_UNITS = 4


class EffectOptions(groups.Adjusting, groups.Balancing, groups.Splitting):
    design: Sequence[str] = option("A design from `neyman methods`. Repeatable.", "NAME", default=(), panel=EFFECT)
    estimator: Sequence[str] = option("hajek, lin, ht or aipw. Repeatable.", "NAME", default=(), panel=EFFECT)
    units: Sequence[int] = option(
        "Use the first N units. Several sizes give a curve.", "N,N", default=(), low=MIN_UNITS, panel=EFFECT
    )
    swap_first: int = option("Swap the two outcomes of the first N units.", default=0, panel=EFFECT)
    shuffle: bool = option("Put the units in random order first.", default=False, panel=EFFECT)
    alpha: float = option(
        "Intervals cover with probability 1 - alpha.", "P", default=0.05, low=1e-12, high=0.999, panel=EFFECT
    )


class BestArmOptions(Rehearsing):
    policy: Sequence[str] = option("A policy from `neyman methods`. Repeatable.", "NAME", default=(), panel=BEST_ARM)


class SimulateOptions(
    EffectOptions,
    BestArmOptions,
    groups.LogColumns,
    groups.SummaryColumns,
    groups.Grouping,
    groups.PotentialColumns,
    groups.Direction,
    groups.Seeded,
    groups.Saving,
):
    """Try designs on your data, and see which of them saves units.

    Examples:
      neyman simulate trial.csv
      neyman simulate baseline.csv --outcome income --covariates age,assets --cluster village
      neyman simulate trial.csv --design guarded --units 500,1000,2000 -o report.html
      neyman simulate --scenario gumbel --arms 10 --batches 10 --batch-size 100
    """

    data: Data | None = argument(
        f"A log, survey, summary or potential outcomes. {groups.STANDARD_INPUT}", "DATA", default=None
    )
    batches: int | None = option("Batches, or waves of an effect design.", default=None, panel="Batches", low=1)
    arms: int | None = option("The number of arms, for a survey or a scenario.", default=None)
    goal: Literal["effect", "best-arm"] | None = option("By default, effect for two arms.", default=None)
    reps: int | None = option("Simulated runs. By default, as many as take seconds.", default=None)
    threads: int | None = option("By default, one for each core.", default=None, recorded=False)
    scheduler: str | None = option("Run on this Dask cluster.", "ADDRESS", default=None, recorded=False)
    log_out: Destination | None = option("Write one run's log.", "FILE", default=None, recorded=False, writes=True)
