"""A pilot file as the size, mean, spread and tails of two arms, and how far off those may be."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from neyman_cli.core.arrays import Floats, Ints, is_binary
from neyman_cli.core.errors import NeymanError, check_choice
from neyman_cli.model.data import ArmSummary, Log, PotentialOutcomes, left_out
from neyman_cli.model.groups import rows_by
from neyman_cli.planning.power import Arms, Rates, Spreads

CONFIDENCE = 0.9


class PilotArm(NamedTuple):
    arm: str
    n: float  # the effective number, where units have unequal weights
    mean: float
    sd: float
    kurtosis: float = 3.0


class Pilot(NamedTuple):
    control: PilotArm
    treated: PilotArm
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


def _wilson(sample: PilotArm) -> tuple[float, float]:
    pad = float(ndtri((1 + CONFIDENCE) / 2)) ** 2 / sample.n
    centre = (sample.mean + pad / 2) / (1 + pad)
    radius = math.sqrt(pad * sample.mean * (1 - sample.mean) + pad**2 / 4) / (1 + pad)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)


def summarise_pilot(table: Log | ArmSummary | PotentialOutcomes, treatment: str | None) -> Pilot:
    missing, notes = 0.0, []
    if isinstance(table, Log):
        samples, binary, missing = _from_log(table)
        notes = left_out(table)
    elif isinstance(table, ArmSummary):
        samples, binary = [PilotArm(name, *table.pooled(arm)) for arm, name in enumerate(table.arms)], table.binary
    else:
        weights = np.ones(table.values.shape[1])
        samples = [_sample(arm, values, weights) for arm, values in zip(table.arms, table.values, strict=True)]
        binary = is_binary(table.values)
    control, treated = samples[0], _treated(samples, treatment, notes)
    for sample in control, treated:
        if sample.n < 2:
            raise NeymanError(
                f"{table.source}: too few outcomes in the arm '{sample.arm}' to measure its spread. "
                "Give --sd or --rate in place of the pilot."
            )
    if not control.sd and not treated.sd:
        raise NeymanError(
            f"{table.source}: the outcomes do not vary within the arms, so they tell nothing about the spread. "
            "Give --sd or --rate in place of the pilot."
        )
    if not binary and not (control.sd and treated.sd):
        notes.append("The outcomes of one arm do not vary in the pilot, so the plan gives it the other arm's spread.")
    return Pilot(control, treated, binary, missing, notes)


def _treated(samples: list[PilotArm], treatment: str | None, notes: list[str]) -> PilotArm:
    others = {sample.arm: sample for sample in samples[1:]}
    if treatment is not None:
        check_choice("--treatment", treatment, others)
        return others[treatment]
    widest = max(others.values(), key=lambda sample: sample.sd)
    if len(others) > 1:
        notes.append(
            f"The plan is for two arms: '{samples[0].arm}' and '{widest.arm}', which has the largest spread of the "
            f"other {len(others):,}. Choose another with --treatment. To test them all, divide --alpha by their number."
        )
    return widest


def _from_log(log: Log) -> tuple[list[PilotArm], bool, float]:
    outcome = log.outcome
    present = ~np.isnan(outcome)
    arm, values = log.arm[present], outcome[present]
    weights = np.ones(len(arm)) if log.p_drawn is None else 1.0 / log.p_drawn[present]
    if log.cluster is not None:
        arm, values, weights = _cluster_means(log, log.cluster.codes[present], arm, values, weights)
    members = rows_by(arm, len(log.arms))
    samples = [_sample(name, values[rows], weights[rows]) for name, rows in zip(log.arms, members, strict=True)]
    return samples, is_binary(values), 1.0 - float(present.mean())


def _cluster_means(log: Log, cluster: Ints, arm: Ints, values: Floats, weights: Floats) -> tuple[Ints, Floats, Floats]:
    """One value for each cluster, such that their spread is that of the mean over units when sizes differ."""
    _, first, code, sizes = np.unique(cluster, return_index=True, return_inverse=True, return_counts=True)
    if np.any(arm[first][code] != arm):
        raise NeymanError(f"{log.source}: a cluster holds units of several arms. Leave out --cluster.")
    units, clusters = (np.maximum(np.bincount(codes), 1) for codes in (arm, arm[first]))
    means = values[:1] + np.bincount(arm, values - values[:1]) / units
    totals = np.bincount(code, values - means[arm], len(sizes))
    return arm[first], means[arm[first]] + totals / (units / clusters)[arm[first]], weights[first]


def _sample(arm: str, values: Floats, weights: Floats) -> PilotArm:
    if len(values) < 2:
        return PilotArm(arm, len(values), math.nan, 0.0)
    shares = weights / weights.sum()
    n = round(1.0 / float(shares @ shares), 6)
    offsets = values - values[0]
    centre = float(shares @ offsets)
    scale = float(np.abs(offsets).max())
    if not scale or n < 2:
        return PilotArm(arm, n, float(values[0]), 0.0)
    variance = float(shares @ np.square((offsets - centre) / scale))
    # Around the median, as the mean follows the large outcomes and hides how heavy a small sample's tail is.
    fourth = float(shares @ np.square(np.square((offsets - np.median(offsets)) / scale)))
    sd = scale * math.sqrt(variance * n / (n - 1))
    return PilotArm(arm, n, float(values[0]) + centre, sd, max(fourth / variance**2, 3.0))
