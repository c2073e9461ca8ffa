"""What a pilot says about the spreads, and how far off that may be."""

import math
from typing import NamedTuple

from scipy.special import ndtri, stdtrit

from neyman_cli.planning.spreads import Arms, Rates, Spreads

CONFIDENCE = 0.9


class Sample(NamedTuple):
    arm: str
    n: float  # the effective number, where units have unequal weights
    mean: float
    sd: float
    kurtosis: float = 3.0


class Pilot(NamedTuple):
    control: Sample
    treated: Sample
    binary: bool
    missing: float  # the share of units without an outcome
    notes: list[str]


class Doubt(NamedTuple):
    """The two ends of a confidence interval, as the spreads that would hold at each."""

    size: tuple[Spreads, Spreads]  # of the estimate's variance
    balance: tuple[Spreads, Spreads]  # of the ratio of the spreads


def spreads_of(pilot: Pilot, direction: float) -> Spreads:
    control, treated = pilot.control, pilot.treated
    if pilot.binary:
        edge = 0.5 / (control.n + 1)  # a pilot with no events does not show that there are none
        return Rates(control.mean if control.sd else min(max(control.mean, edge), 1 - edge), direction)
    sd = (control.sd or treated.sd, treated.sd or control.sd)
    return Arms(sd, (control.kurtosis, treated.kurtosis), direction)


def doubt_about(pilot: Pilot, spreads: Spreads, p_treat: float) -> Doubt:
    if isinstance(spreads, Rates):
        low, high = (spreads._replace(control=rate) for rate in _wilson(pilot.control))
        return Doubt((low, high), (low, high))
    (sd0, sd1), fewest = spreads.sd, min(pilot.control.n, pilot.treated.n)
    critical = float(stdtrit(fewest - 1, (1 + CONFIDENCE) / 2))
    # Arms mostly share their tails, and a small one that has not met its large outcomes looks lighter than it is.
    error0, error1 = (_log_sd_error(sample.n, max(spreads.kurtosis)) for sample in (pilot.control, pilot.treated))
    share1 = 1 / (1 + (sd0 / sd1) ** 2 * p_treat / (1 - p_treat))
    size = math.exp(critical * math.hypot((1 - share1) * error0, share1 * error1))
    balance = math.exp(critical * math.hypot(error0, error1))
    return Doubt(
        (spreads._replace(sd=(sd0 / size, sd1 / size)), spreads._replace(sd=(sd0 * size, sd1 * size))),
        (spreads._replace(sd=(sd0, sd1 / balance)), spreads._replace(sd=(sd0, sd1 * balance))),
    )


def _log_sd_error(n: float, kurtosis: float) -> float:
    return 0.5 * math.sqrt((kurtosis - (n - 3) / n) / (n - 1))


def _wilson(sample: Sample) -> tuple[float, float]:
    pad = float(ndtri((1 + CONFIDENCE) / 2)) ** 2 / sample.n
    centre = (sample.mean + pad / 2) / (1 + pad)
    radius = math.sqrt(pad * sample.mean * (1 - sample.mean) + pad**2 / 4) / (1 + pad)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)
