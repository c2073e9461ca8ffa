"""What a tally makes of its sums."""

from typing import NamedTuple

from neyman_cli.core.arrays import Floats


class Measured(NamedTuple):
    """One value for each run."""

    t_var: Floats  # its mean over runs is units x the mean squared error
    error: Floats  # the estimate minus the true effect
    radius: Floats  # of the interval; NaN where there is none
    extras: dict[str, Floats]
