"""What `simulate` finds about designs that estimate an effect."""

from typing import Annotated, Literal

from msgspec import Meta, field

from neyman_cli.results.result import Record, Result

HEAVY_TAILS = 30  # a kurtosis at which a handful of units carry the variance

LeverName = Literal["counts", "blocks", "adjusting", "balancing", "waves", "split", "adapting"]


class EffectAsked(Record):
    design: list[str]
    estimator: list[str]
    units: Annotated[list[int], Meta(min_length=1)]
    alpha: float
    reps: int
    outcome: list[str] | str | None = None  # the column, where the data are a log


class DesignRow(Record, kw_only=True, omit_defaults=True):
    """One design under one estimator at one size. Each `_se` is a Monte Carlo error."""

    design: str
    estimator: str
    units: int
    ate: float
    t_var: float
    t_var_se: float
    vs_plain: float | None = None
    vs_plain_se: float | None = None
    vs_coin: float | None
    vs_coin_se: float | None
    vs_oracle: float | None
    vs_oracle_se: float | None
    rmse: float
    rmse_se: float
    neyman_regret: float | None
    neyman_regret_se: float | None
    outcome_regret: float
    outcome_regret_se: float
    bias: float
    bias_se: float
    coverage: float
    coverage_se: float
    ci_width: float | None
    ci_width_se: float
    power: float
    power_se: float
    no_interval: float
    no_interval_se: float
    mean_p: float
    mean_p_se: float
    # Only under `ht`.
    variance_bound: float | None = None
    variance_bound_se: float | None = None
    chebyshev_width: float | None = None
    chebyshev_width_se: float | None = None
    chebyshev_coverage: float | None = None
    chebyshev_coverage_se: float | None = None


class Lever(Record):
    """One step from a fair coin towards the advice, with the share of the coin's units that it saves."""

    lever: LeverName
    design: str
    estimator: str
    saving: float | None  # for an interval of the same width
    variance_saving: float | None  # for an estimate of the same variance


class DesignAdvice(Record, kw_only=True):
    adapt: bool = False
    design: str | None = None
    estimator: str | None = None
    units: int
    saving: float | None = None  # for an estimate of the same variance
    units_saved: int | None = None
    interval_saving: float | None = None  # the levers' savings, less the next
    small_trial_loss: float = 0.0  # what the smaller trial needs back, for its fewer degrees of freedom
    best_p: float
    best_fixed_saving: float | None
    fixed_split_pays: bool
    spreads_differ: bool = True  # by more than chance
    not_shown: list[str] = field(default_factory=list)  # of "block" and "covariates"
    levers: list[Lever] = field(default_factory=list)
    shares: list[float] | None = None  # unless equal or adaptive
    command: str | None = None  # that assigns the units
    analysis: str | None = None  # that analyses them


class ArmMean(Record):
    arm: str
    mean: float


class PopulationRow(Record):
    """Root mean squares of each arm's outcomes, and their correlation, around the means or around zero."""

    estimator: str
    units: int
    best_p: float
    s0: float
    s1: float
    rho: float | None
    kurtosis0: float | None
    kurtosis1: float | None
    coin_t_var: float
    oracle_t_var: float
    sd: list[float] = field(default_factory=list)  # of every arm
    kurtosis: list[float | None] = field(default_factory=list)


class ProbabilityPath(Record):
    """The probability of treatment over time: its mean and spread across runs."""

    design: str
    estimator: str
    unit: list[int]
    mean: list[float]
    sd: list[float]


class EffectResult(Result[EffectAsked], kw_only=True):
    command, main, asked_type = "simulate", "results", EffectAsked
    results: Annotated[list[DesignRow], Meta(min_length=1)]
    recommendation: DesignAdvice
    arms: Annotated[list[ArmMean], Meta(min_length=2)]
    population: Annotated[list[PopulationRow], Meta(min_length=1)]
    imputation: str | None
    paths: list[ProbabilityPath]
    clusters: int | None = None
    waves: int | None = None  # None unless designs draw whole rosters
