"""The effect relative to the size of the control's mean, with Fieller's interval."""

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.inference.estimate import Contrasts, undefined_is_nan


@undefined_is_nan
def relative_lift(found: Contrasts, radius: Floats) -> tuple[Floats, Floats, Floats]:
    """The lift and its interval's ends; NaN where the control's own interval holds 0. `radius` is the effect's."""
    size = np.abs(found.baseline)
    doubt = (radius / found.effect.std_error / size) ** 2 * found.baseline_variance
    lift = np.where(doubt < 1, found.effect.estimate / size, np.nan)
    sign = np.sign(found.baseline)
    middle = lift + sign * doubt
    reach = np.sqrt((1 - doubt) * (radius / size) ** 2 + doubt * (lift**2 + 2 * sign * lift + doubt))
    return lift, (middle - reach) / (1 - doubt), (middle + reach) / (1 - doubt)
