"""Every estimator. Where several volunteer for a design, the first is primary."""

from neyman_cli.estimators import adaptive_weights, aipw, batched, dim, hajek, ht, lin, ols
from neyman_cli.estimators.estimator import Estimator

_ALL: tuple[Estimator, ...] = (
    lin.Lin(),
    hajek.Hajek(),
    batched.Batched(),
    dim.DifferenceInMeans(),
    ols.LeastSquares(),
    ht.HorvitzThompson(),
    aipw.AugmentedWeighting(),
    adaptive_weights.CONSTANT,
    adaptive_weights.TWO_POINT,
)
ESTIMATORS = {estimator.name: estimator for estimator in _ALL}
