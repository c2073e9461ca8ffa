"""What every estimator declares, and the needs that it can have."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from neyman_cli.core.arrays import Floats
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import Assigned
from neyman_cli.inference.estimate import Contrasts, Fit


class Need(NamedTuple):
    met: Callable[[Sample], bool]
    lack: str  # the cause, then the way out; it can name fields of the {design}


class Estimator(Protocol):
    name: str
    words: str  # a plain name
    description: str  # for a methods section, after "NAME is"
    needs: tuple[Need, ...]  # without which it cannot run
    suits: frozenset[Assigned]  # the designs on which it may be primary
    volunteers: bool = False  # whether it may be primary without being asked for
    weights_by_probability: bool = False
    adjusts: bool = False  # whether it uses the covariates
    reason: str | None = None  # for choosing it, where the design alone is not the reason

    def fit(self, sample: Sample, values: Floats, contrasts: Contrasts) -> Fit:
        """Contrasts of the means of `values`, which is any column on the sample's rows."""

    def misleads(self, sample: Sample) -> bool:
        """Whether something in this design, beyond the way of assigning, bars it from being primary."""
        return False

    def informs(self, sample: Sample) -> bool:
        """Whether it is worth showing beside the primary one."""
        return False

    @property
    def needs_probabilities(self) -> bool:
        return PROBABILITIES in self.needs


ROWS = Need(lambda sample: sample.summary is None, "it needs a log with one row per unit.")
NO_CLUSTERS = Need(
    lambda sample: sample.trial.design.cluster is None,
    "it would count the units of a cluster as independent. Leave out --estimator.",
)
COVARIATES = Need(lambda sample: bool(sample.covariates), "it needs covariates. Name them with --covariates.")
PROBABILITIES = Need(
    lambda sample: sample.trial.design.p_drawn is not None,
    "it needs probabilities. Name their column with --p-treat or --p-drawn, or give a fixed --split.",
)
EVERY_PROBABILITY = Need(
    lambda sample: sample.trial.design.probabilities is not None,
    "it needs every arm's probability on every row, in columns named p_<arm>.",
)
POSITIVITY = Need(
    lambda sample: not sample.trial.design.unweighable.all(),
    "an arm has probability 0 on some rows, and no weight can make up for those. "
    "Use --estimator batched, which compares arms only within the batches that hold both.",
)
ARRIVAL_ORDER = Need(
    lambda sample: not sample.trial.design.sorted_by,
    "it needs the rows in arrival order, and they are sorted by {design.sorted_by}. Use hajek.",
)
PLAIN_MEAN = Need(
    lambda sample: sample.estimand.linear and sample.trial.weights is None and sample.trial.target != "trial",
    "it gives only the population's plain mean, without sampling weights. Leave out --estimator.",
)
DIFFERENCES_SUFFICE = Need(
    lambda sample: not sample.estimand.needs_arm_means,
    "it gives differences between arms, and a ratio or a quantile needs each arm's own level. Leave out --estimator.",
)
