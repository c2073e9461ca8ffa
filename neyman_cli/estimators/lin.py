"""Lin's (2013) adjustment: a regression in each arm, read at the covariates' overall mean, under any design."""

from neyman_cli.core.arrays import Floats
from neyman_cli.estimators.estimator import COVARIATES, ROWS, Estimator
from neyman_cli.estimators.sample import Sample
from neyman_cli.estimators.trial import Assigned
from neyman_cli.inference import engine
from neyman_cli.inference.estimate import Contrasts, Fit


class Lin(Estimator):
    name = "lin"
    words = "difference in means, adjusted for covariates"
    description = (
        "the difference in means, adjusted by a regression in each arm (Lin 2013), or by common slopes where an arm "
        "or a block is small. Standard errors are HC2, or CR2 with clusters."
    )
    needs = (ROWS, COVARIATES)
    suits = frozenset(Assigned)
    volunteers = adjusts = True
    reason = "The covariates take noise out of the comparison."

    def fit(self, sample: Sample, values: Floats, contrasts: Contrasts) -> Fit:
        return sample.with_losses(sample.trial.scheme, contrasts, engine.fit(sample.adjusted_layout, values, contrasts))
