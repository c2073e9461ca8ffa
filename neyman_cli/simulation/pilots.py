"""What a pilot or a baseline survey shows about the outcomes, and which of that is more than its noise.

`plan` and `simulate` both judge by these tests, so they advise alike.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any, NamedTuple, TypeVar

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, is_binary
from neyman_cli.core.errors import NeymanError
from neyman_cli.inference.regressors import regressors_of, whitening
from neyman_cli.model.data import ArmSummary, Labels, Log, PotentialOutcomes
from neyman_cli.model.groups import one_for_each, rows_by
from neyman_cli.model.randomization import Randomization

WORTHWHILE_SAVING = 0.05  # of the units
LEVEL = 0.05  # of the tests
MAX_MATRIX_CELLS = 2 * 10**8
FITTED_EXACTLY = 1e-6  # 1 - leverage, below which a residual says nothing

AnyTable = TypeVar("AnyTable", bound=Log | ArmSummary | PotentialOutcomes)


class PilotArm(NamedTuple):
    arm: str
    n: float  # units, or clusters if they were assigned; the effective number, where they have unequal weights
    mean: float
    sd: float  # of a unit's outcome
    spread: float  # of a unit's or a cluster's, less what blocks and covariates predict
    kurtosis: float = 3.0


class Clustering(NamedTuple):
    size: float = 1.0  # the mean
    cv: float = 0.0  # the sizes' sd over their mean
    icc: float = 0.0

    def variance(self, kept: float = 1.0) -> float:
        """Of one cluster's part in a mean, over a unit's, when each unit stays with probability `kept`."""
        return self.icc * (1 + self.cv**2) + (1 - self.icc) / (self.size * kept)


@dataclass(frozen=True)
class Pilot:
    arms: Sequence[PilotArm]
    binary: bool
    samples: Mapping[str, tuple[Floats, Floats]] = field(default_factory=dict)  # by arm: values, and their weights
    missing: float = 0.0  # the share of units without an outcome
    clustering: Clustering | None = None
    useful: frozenset[str] = frozenset()  # "block" and "covariates", where they predict the outcome beyond chance
    explained: float = 0.0  # the share of the variance that those take away
    terms: float = 0.0  # what the covariates' slopes cost, in units or clusters
    notes: list[str] = field(default_factory=list)


class Observed(NamedTuple):
    """Rows that have an outcome."""

    arms: tuple[str, ...]
    arm: Ints
    outcome: Floats
    weight: Floats  # 1/q, so that each arm stands for all units
    block: Ints | None = None
    cluster: Ints | None = None
    covariates: Mapping[str, Floats | Labels] = {}

    @classmethod
    def of(cls, log: Log) -> "Observed":
        present = ~np.isnan(log.outcome)
        log = log if present.all() else log.take(np.flatnonzero(present))
        weight = np.ones(len(log.arm)) if log.p_drawn is None else 1 / log.p_drawn
        block, cluster = _groups(log)
        return cls(log.arms, log.arm, log.outcome, weight, block, cluster, {**log.covariates, **log.balance})

    @property
    def clusters_are_whole(self) -> bool:
        """Whether the arms were drawn by cluster, a few stray rows aside."""
        if self.cluster is None:
            return True
        cluster = Labels(self.cluster, ("",) * (int(self.cluster.max(initial=0)) + 1))
        return Randomization(arms=self.arms, rows=len(self.arm), arm=self.arm, cluster=cluster).whole_clusters


class _Residuals(NamedTuple):
    """One for each unit or cluster."""

    values: Floats
    leverage: Floats
    unit_variance: float

    @property
    def squares(self) -> float:
        return float(self.values @ self.values)


def as_assigned(table: AnyTable, with_found_blocks: bool) -> AnyTable:
    """The table with the blocks and clusters that the next trial is taken to have.

    Columns that the user named stay. Clusters that were only recognised stay if they got their arms whole.
    """
    if isinstance(table, ArmSummary):
        return table
    unused: dict[str, str] = {}
    if table.block and "block" in table.found and not with_found_blocks:
        unused["block"] = f"If the next trial will have the blocks of '{table.found['block']}' too, add --block."
    if isinstance(table, Log) and "cluster" in table.found and not Observed.of(table).clusters_are_whole:
        unused["cluster"] = "Its clusters hold several arms, so units are taken to be assigned one by one."
    found = {part: column for part, column in table.found.items() if part not in unused}
    blanked: dict[str, Any] = dict.fromkeys(unused)
    return replace(table, found=found, notes=[*table.notes, *unused.values()], **blanked)


def read_pilot(table: Log | ArmSummary | PotentialOutcomes) -> Pilot:
    if isinstance(table, ArmSummary):
        pooled = (table.pooled(arm) for arm in range(len(table.arms)))
        arms = [PilotArm(name, n, mean, sd, sd) for name, (n, mean, sd) in zip(table.arms, pooled, strict=True)]
        return Pilot([_with_tails_of_rate(arm) for arm in arms] if table.binary else arms, table.binary)
    if isinstance(table, Log):
        return _summarise(Observed.of(table), float(np.isnan(table.outcome).mean()))
    return _summarise(_one_arm_each(table), 0.0) if _is_structured(table) else _of_every_outcome(table)


def spreads_differ(arms: Sequence[PilotArm]) -> bool:
    """Whether the widest and the narrowest arm differ by more than chance.

    The variances must differ both as a ratio and as a difference. One large outcome fools the first, and one in a small
    arm the second.
    """
    narrow, wide = min(arms, key=lambda arm: arm.spread), max(arms, key=lambda arm: arm.spread)
    if min(narrow.n, wide.n) < 2 or narrow.spread == wide.spread:
        return False
    ratio, weight = (narrow.spread / wide.spread) ** 2, wide.n / (wide.n + narrow.n)
    pooled = weight + (1 - weight) * ratio
    fourth = weight * wide.kurtosis + (1 - weight) * narrow.kurtosis * ratio**2
    scale = 1 / wide.n + 1 / narrow.n
    by_difference = (1 - ratio) / math.sqrt((fourth - pooled**2) * scale)
    by_ratio = -math.log(ratio) / math.sqrt((max(wide.kurtosis, narrow.kurtosis) - 1) * scale) if ratio else math.inf
    pairs = math.comb(len(arms), 2)
    return min(by_difference, by_ratio) > -NormalDist().inv_cdf(LEVEL / 2 / pairs)


def within_blocks(values: Floats, block: Ints | None) -> Floats:
    """Less their block's mean. The blocks are numbered without gaps."""
    return values - (values.mean() if block is None else (np.bincount(block, values) / np.bincount(block))[block])


def covariate_basis(covariates: Mapping[str, Floats | Labels], block: Ints | None, rows: int) -> Floats:
    """Orthonormal lines, terms x rows, that span what the covariates vary within blocks."""
    if not covariates:
        return np.zeros((0, rows))
    regressors = regressors_of(covariates)
    if regressors.terms * rows > MAX_MATRIX_CELLS:
        raise NeymanError(
            f"{rows:,} rows x {regressors.terms:,} terms is past the limit of {MAX_MATRIX_CELLS:,}. "
            "Use fewer covariates, or a sample of the rows."
        )
    matrix = regressors.at(slice(None), rows)
    for line in matrix:
        line[:] = within_blocks(line, block)
    return whitening(matrix @ matrix.T / rows).T / math.sqrt(rows) @ matrix


def _with_tails_of_rate(arm: PilotArm) -> PilotArm:
    variance = arm.mean * (1 - arm.mean)
    if not variance > 0:
        return arm
    return arm._replace(kurtosis=max(1 / variance - 3, 3.0))


def _groups(table: Log | PotentialOutcomes) -> list[Ints | None]:
    """The blocks and the clusters, numbered without gaps."""
    return [np.unique(each.codes, return_inverse=True)[1] if each else None for each in (table.block, table.cluster)]


def _is_structured(table: PotentialOutcomes) -> bool:
    return bool(table.block or table.cluster or table.covariates or table.balance or table.seen_arm is not None)


def _of_every_outcome(table: PotentialOutcomes) -> Pilot:
    weights = np.ones(table.values.shape[1])
    samples = {arm: (values, weights) for arm, values in zip(table.arms, table.values, strict=True)}
    return Pilot([_pilot_arm(arm, *sample) for arm, sample in samples.items()], is_binary(table.values), samples)


def _one_arm_each(table: PotentialOutcomes) -> Observed:
    """What a trial shows of the table: the outcomes that were really seen, and else an arm for each unit in turn."""
    if table.copy is not None:
        table = table.take(np.flatnonzero(table.copy == table.copy.min()))
    block, cluster = _groups(table)
    rows = np.arange(table.values.shape[1])
    arm = (rows if cluster is None else cluster) % len(table.arms) if table.seen_arm is None else table.seen_arm
    covariates = {**table.covariates, **table.balance}
    return Observed(table.arms, arm, table.values[arm, rows], np.ones(len(rows)), block, cluster, covariates)


def _summarise(seen: Observed, missing: float) -> Pilot:
    members = zip(seen.arms, rows_by(seen.arm, len(seen.arms)), strict=True)
    samples = {name: (seen.outcome[rows], seen.weight[rows]) for name, rows in members}
    arms = [_pilot_arm(name, *sample) for name, sample in samples.items()]
    binary, scale = is_binary(seen.outcome), max(arm.sd for arm in arms)
    if not scale or (seen.block is seen.cluster is None and not seen.covariates):
        return Pilot(arms, binary, samples, missing)

    centred = (seen.outcome - np.array([arm.mean for arm in arms])[seen.arm]) / scale
    plain = best = _residuals(centred, seen._replace(block=None, covariates={}))
    useful, notes, terms = set[str](), [], 0.0
    for part in ("block",) * (seen.block is not None) + ("covariates",) * bool(seen.covariates):
        block = seen.block if part == "block" or "block" in useful else None
        tried = _residuals(centred, seen._replace(block=block, covariates=seen.covariates if part != "block" else {}))
        tested = _between_clusters(plain, seen) if part == "block" else None
        if _predicts(best, tested or tried, len(arms)) and tried.squares < best.squares:
            terms = float(tried.leverage.sum() - best.leverage.sum()) if part == "covariates" else 0.0
            useful, best = useful | {part}, tried
        else:
            what = "blocks" if part == "block" else part
            notes.append(f"The {what} predict the outcome no better than chance would, so no saving is counted on.")

    values, before = _scaled_up(best), _scaled_up(plain)
    shared = 1 if seen.clusters_are_whole else len(arms)
    left = [_pilot_arm(name, *sample) for name, sample in _by_arm(seen, scale * values).items()]
    arms = [new._replace(n=new.n / shared, mean=old.mean, sd=old.sd) for old, new in zip(arms, left, strict=True)]
    clustering = None
    if seen.cluster is not None:
        clustering, sizes = _clustering(seen.cluster, float(np.nanvar(values)), best), np.bincount(seen.cluster)
    # A plan allows for the clusters' sizes by formula, so the shapes leave them out.
    samples = _by_arm(seen, values / np.sqrt(sizes * (1 + clustering.icc * (sizes - 1))) if clustering else values)
    explained = 1 - float(np.nanmean(values**2) / np.mean(before**2)) if useful else 0.0
    return Pilot(arms, binary, samples, missing, clustering, frozenset(useful), explained, terms, notes)


def _residuals(centred: Floats, seen: Observed) -> _Residuals:
    """From common slopes within blocks. A cluster's is its total over the mean size, which is its part in a mean."""
    rows = len(centred)
    block = np.zeros(rows, np.intp) if seen.block is None else seen.block
    # The arms are fitted with the slopes, since their means hold whatever imbalance the covariates had.
    columns = {**seen.covariates, "": Labels(seen.arm, seen.arms)} if seen.covariates else {}
    sizes, normal = np.bincount(block), covariate_basis(columns, block, rows)
    counted = (len(seen.arms) - 1) * bool(columns)  # the arms' own spreads allow for their means
    values = within_blocks(centred, block) - (normal @ centred) @ normal
    by_blocks = 1 / sizes[block] - 1 / rows
    variance = float(values @ values) / max(rows - len(sizes) - len(normal), 1)
    if seen.cluster is None:
        return _Residuals(values, by_blocks + np.einsum("ij,ij->j", normal, normal) - counted / rows, variance)
    members = np.bincount(seen.cluster)
    by_slopes = sum((np.bincount(seen.cluster, line) ** 2 / members for line in normal), np.zeros(len(members)))
    totals = np.bincount(seen.cluster, values) / members.mean()
    return _Residuals(totals, np.bincount(seen.cluster, by_blocks) + by_slopes - counted / len(members), variance)


def _between_clusters(plain: _Residuals, seen: Observed) -> _Residuals | None:
    """The clusters' totals less their block's mean total, where blocks hold whole clusters.

    Taking the units' means out of unequal clusters is no projection of their totals. An F test on that finds a third
    of useless blockings useful.
    """
    if seen.cluster is None or seen.block is None:
        return None
    block = one_for_each(seen.cluster, len(plain.values), seen.block)
    if not np.array_equal(block[seen.cluster], seen.block):
        return None
    leverage = 1 / np.bincount(block)[block] - 1 / len(block)
    return plain._replace(values=within_blocks(plain.values, block), leverage=leverage)


def _predicts(without: _Residuals, with_it: _Residuals, arms: int) -> bool:
    """The F test, on clusters where there are any."""
    from scipy.special import fdtrc

    spent = float(with_it.leverage.sum() - without.leverage.sum())
    left = len(with_it.values) - arms - float(with_it.leverage.sum())
    gain = without.squares - with_it.squares
    if spent < FITTED_EXACTLY or left < 2 or gain <= 0:
        return False
    spent = max(spent, 1.0)
    return not with_it.squares or bool(fdtrc(spent, left, gain / spent / (with_it.squares / left)) < LEVEL)


def _scaled_up(residuals: _Residuals) -> Floats:
    """A fit follows the rows that it was made on, so their residuals are smaller than a new trial's will be."""
    free = 1 - residuals.leverage
    return residuals.values / np.sqrt(np.where(free > FITTED_EXACTLY, free, np.nan))


def _by_arm(seen: Observed, residuals: Floats) -> dict[str, tuple[Floats, Floats]]:
    """With their weights. Where clusters hold several arms, every arm gets all of them."""
    arm, weight = seen.arm, seen.weight
    if seen.cluster is not None:
        arm, weight = (one_for_each(seen.cluster, len(residuals), each) for each in (arm, weight))
    kept, mixed = ~np.isnan(residuals), not seen.clusters_are_whole
    rows = (kept & ((arm == index) | mixed) for index in range(len(seen.arms)))
    return {name: (residuals[own], weight[own]) for name, own in zip(seen.arms, rows, strict=True)}


def _clustering(cluster: Ints, variance: float, residuals: _Residuals) -> Clustering:
    """With the correlation under which clusters of the pilot's sizes have the variance that they show."""
    members = np.bincount(cluster)
    size, cv = float(members.mean()), float(members.std() / members.mean())
    excess = variance * len(members) / max(len(members) - 1, 1) / (residuals.unit_variance or 1.0) - 1 / size
    return Clustering(size, cv, min(max(excess / (1 + cv**2 - 1 / size), 0.0), 1.0) if size > 1 else 0.0)


def _pilot_arm(arm: str, values: Floats, weights: Floats) -> PilotArm:
    if len(values) < 2:
        return PilotArm(arm, len(values), float(values[0]) if len(values) else math.nan, 0.0, 0.0)
    shares = weights / weights.sum()
    n = round(1.0 / float(shares @ shares), 6)
    offsets = values - values[0]
    centre, scale = float(shares @ offsets), float(np.abs(offsets).max())
    if not scale or n < 2:
        return PilotArm(arm, n, float(values[0]), 0.0, 0.0)
    variance = float(shares @ np.square((offsets - centre) / scale))
    # Around the median, as the mean follows the large outcomes and hides how heavy a small sample's tail is.
    fourth = float(shares @ np.square(np.square((offsets - np.median(offsets)) / scale)))
    sd = scale * math.sqrt(variance * n / (n - 1))
    return PilotArm(arm, n, float(values[0]) + centre, sd, sd, max(fourth / variance**2, 3.0))
