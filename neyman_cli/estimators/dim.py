"""The difference in means for simple, blocked, paired and clustered trials."""

from neyman_cli.core.arrays import Floats
from neyman_cli.estimators.estimator import Estimator
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import UNWEIGHTED, Assigned
from neyman_cli.inference.estimate import Contrasts, Fit


class DifferenceInMeans(Estimator):
    name = "dim"
    words = "difference in means"
    description = (
        "the difference in means, taken within blocks where there are any. Standard errors allow for "
        "unequal variances, and for clusters where there are any (CR2)."
    )
    needs = ()
    suits = frozenset({Assigned.SIMPLY, Assigned.IN_GROUPS})
    volunteers = True

    def fit(self, sample: Sample, values: Floats, contrasts: Contrasts) -> Fit:
        trial = sample.trial
        return sample.compare(trial.scheme if Assigned.IN_GROUPS in trial.assigned else UNWEIGHTED, values, contrasts)

    def informs(self, sample: Sample) -> bool:
        trial = sample.trial
        return trial.assigned[0] is Assigned.SIMPLY and trial.design.p_drawn is None and sample.estimand.linear
