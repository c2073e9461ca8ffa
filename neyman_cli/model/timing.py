"""Batches from dates and timestamps, and the test of whether the arms' shares changed over them."""

from itertools import pairwise

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.model.data import Labels, Log, rows_of
from neyman_cli.model.groups import blocks, compact, cross, least_by, one_for_each, sum_by
from neyman_cli.model.randomization import Randomization

DAY = 86_400
WIDTHS = (DAY, 3600, 600, 60, 1)  # of batches, in seconds
RAMP_LEVEL = 0.004
DRIFT_LEVEL = 1e-4
UNEVEN_LEVEL = 0.001
CUT_LEVEL = 0.002  # small, because every step of every period is tried
FEW_PERIODS = 4
STEPS = 120  # of a period, at which it can be cut
MAX_CELLS = 5_000_000  # steps x arms
MAX_STAMPS = 1000  # so few different timestamps mark the starts of batches
SAMPLE = 5000
ROWS_PER_ARM = 10  # in a stretch of merged periods
MAX_STRETCHES = 100

When = Labels | Floats  # periods in order, or seconds since 1970


def as_batches(when: When, arm: Ints, arms: int, least: int) -> Labels:
    """Batches that hold `least` rows on average. Rows without a time or an arm get none."""
    dated = ~undated(when) & (arm >= 0)
    rows = slice(None) if dated.all() else np.flatnonzero(dated)
    if not dated.any():
        return Labels(np.full(len(arm), -1, np.int32), ())
    batch = when.take(rows) if isinstance(when, Labels) else _periods(when[rows], arm[rows], arms, least)
    if _can_merge(len(batch.codes), arms) and len(batch.codes) < least * len(batch.names):
        batch = _merged(batch, arms)
    if isinstance(rows, slice):
        return batch
    codes = np.full(len(arm), -1, np.int32)
    codes[rows] = batch.codes
    return batch._replace(codes=codes)


def tested_batches(log: Log, when: When) -> tuple[Labels, float]:
    """The batches, and the p-value of steady shares. A cluster counts once, when it first appears."""
    design = Randomization(arms=log.arms, rows=len(log.arm), arm=log.arm, cluster=log.cluster)
    cluster = log.cluster if design.whole_clusters else None
    arms, arm, block = len(log.arms), log.arm, log.block.codes if log.block else None
    if cluster:
        codes, size = cluster.codes, len(cluster.names)
        arm, block = one_for_each(codes, size, arm), None if block is None else one_for_each(codes, size, block)
        if isinstance(when, Labels):
            first = least_by(codes, size, np.where(when.codes < 0, np.nan, when.codes))
            when = when._replace(codes=np.nan_to_num(first, nan=-1).astype(np.int32))
        else:
            when = least_by(codes, size, when)
    batch = as_batches(when, arm, arms, ROWS_PER_ARM * arms // 2)
    dated = slice(None) if batch.codes.min() >= 0 else np.flatnonzero(batch.codes >= 0)
    p_value = p_of_steady_shares(batch.codes[dated], arm[dated], arms, rows_of(block, dated)) if batch.names else 1.0
    return batch._replace(codes=batch.codes[cluster.codes]) if cluster else batch, p_value


def ends_even(log: Log) -> bool:
    """Whether the arms have equal sizes in all, as under a fixed split. A ramp seldom ends so."""
    from scipy.special import chdtrc

    design = Randomization(arms=log.arms, rows=len(log.arm), arm=log.arm, cluster=log.cluster)
    counts = sum_by(log.arm[design.draws], len(log.arms))
    return bool(chdtrc(len(counts) - 1, counts.var() * len(counts) / counts.mean()) > UNEVEN_LEVEL)


def undated(when: When) -> Mask:
    return when.codes < 0 if isinstance(when, Labels) else np.isnan(when)


def p_of_steady_shares(batch: Ints, arm: Ints, arms: int, within: Ints | None = None) -> float:
    """Pearson's test with a test for a trend, which is the stronger against a slow ramp.

    Shares may differ between the groups of `within`.
    """
    from scipy.special import chdtrc, ndtr

    count = int(batch.max()) + 1
    seen = _table(batch, count, arm, arms)
    sizes, present = seen.sum(axis=1), np.flatnonzero(seen.sum(axis=0))
    if within is None:
        due = np.outer(sizes, seen.sum(axis=0) / len(arm))
    else:
        groups = _table(within, int(within.max()) + 1, arm, arms)
        shares = groups / np.maximum(groups.sum(axis=1, keepdims=True), 1)
        cell, keys = cross(within, batch, count)
        (group, period), rows = np.divmod(keys, count), sum_by(cell, len(keys))
        due = np.array([sum_by(period, count, rows * share[group]) for share in shares.T]).T
    freedom = (np.count_nonzero(sizes) - 1) * (len(present) - 1)
    if freedom < 1:
        return 1.0
    gap, due = (seen - due)[:, present], np.maximum(due[:, present], 1e-12)
    position = np.cumsum(sizes) - sizes / 2 - len(arm) / 2
    variance = position**2 @ (due * (1 - due / np.maximum(sizes, 1)[:, None]))
    trend = 2 * ndtr(-np.max(abs(position @ gap) / np.sqrt(np.maximum(variance, 1e-12))))
    pearson = chdtrc(freedom, np.sum(gap**2 / due))
    return min(2 * float(min(pearson, trend * (len(present) if len(present) > 2 else 1))), 1.0)


def drifts(values: Floats, batch: Labels) -> bool:
    """Whether the values' mean plainly differs between the batches."""
    from scipy.special import chdtrc

    seen = ~np.isnan(values) & (batch.codes >= 0)
    codes, values = batch.codes[seen], values[seen]
    if not len(values) or not values.var():
        return False
    n, sums = sum_by(codes, len(batch.names)), sum_by(codes, len(batch.names), values - values.mean())
    return bool(chdtrc(np.count_nonzero(n) - 1, np.sum(sums**2 / np.maximum(n, 1)) / values.var()) < DRIFT_LEVEL)


def _table(group: Ints, groups: int, arm: Ints, arms: int) -> Floats:
    cells = (group[part] * np.intp(arms) + arm[part] for part in blocks(len(arm), max(groups * arms, 2**16)))
    return sum((sum_by(each, groups * arms) for each in cells), np.zeros(1)).reshape(groups, arms)


def _periods(seconds: Floats, arm: Ints, arms: int, least: int) -> Labels:
    """Days, or shorter periods where the days are few. Under a ramp they are also cut where the shares change."""
    sample = np.unique(seconds[:: len(seconds) // SAMPLE + 1])
    has_clock = (sample % DAY).any()
    if has_clock and len(sample) <= min(MAX_STAMPS, len(seconds) / max(least, 4)):
        return _named(*_binned(seconds, 1))
    if not (has_clock and _can_merge(len(arm), arms)):
        return _named(*_binned(seconds, DAY))
    for width in WIDTHS:
        codes, starts = _binned(seconds, width)
        if len(starts) >= FEW_PERIODS:
            break
    if len(arm) < ROWS_PER_ARM * arms * len(starts):
        return _named(codes, starts) if width == DAY else _merged(_named(codes, starts), arms)
    if len(starts) * STEPS * arms > MAX_CELLS or p_of_steady_shares(codes, arm, arms) > RAMP_LEVEL:
        return _named(codes, starts)
    steps, times = _binned(seconds, max(width // STEPS, 1))
    counts, opens = _table(steps, len(times), arm, arms), np.diff(times // width, prepend=-np.inf) > 0
    for first, end in pairwise([*np.flatnonzero(opens), len(times)]):
        times[first] -= times[first] % width
        opens[[first + cut for cut in _changes(counts[first:end], CUT_LEVEL / len(starts))]] = True
    return _named((np.cumsum(opens, dtype=np.int32) - 1)[steps], times[opens])


def _changes(counts: Floats, level: float) -> list[int]:
    """The steps at which the shares change: the cut with the largest Pearson statistic, and so on in both parts."""
    from scipy.special import chdtrc

    counts = counts[:, counts.any(axis=0)]
    before, total = np.cumsum(counts, axis=0), counts.sum(axis=0)
    size, rest = before.sum(axis=1), total.sum() - before.sum(axis=1)
    misfit = ((before - np.outer(size, total / total.sum())) ** 2 / total).sum(axis=1) * total.sum() ** 2
    statistic = misfit / np.maximum(size * rest, 1) * (np.minimum(size, rest) >= ROWS_PER_ARM * len(total))
    cut = int(statistic.argmax()) + 1
    if not statistic.max() or chdtrc(len(total) - 1, statistic.max()) > level:
        return []
    return [*_changes(counts[:cut], level), cut, *(cut + each for each in _changes(counts[cut:], level))]


def _binned(seconds: Floats, width: int) -> tuple[Ints, Ints]:
    """Each row's period, and the second at which each period starts."""
    first, last = int(seconds.min() // width), int(seconds.max() // width)
    if last - first > len(seconds):
        starts, ranks = np.unique(np.floor(seconds / width), return_inverse=True)
        return ranks, starts.astype(np.int64) * width
    steps = np.empty(len(seconds), np.int32)
    for part in blocks(len(seconds)):
        steps[part] = (seconds[part] - first * width) / width
    codes, kept = compact(steps, int(steps.max()) + 1)
    return codes, (kept + first) * width


def _named(codes: Ints, starts: Ints) -> Labels:
    names = np.datetime_as_string(starts.astype("datetime64[s]"), "s" if (starts % DAY).any() else "D")
    return Labels(codes, tuple(name.replace("T", " ") for name in names.tolist()))


def _can_merge(rows: int, arms: int) -> bool:
    return rows >= 2 * ROWS_PER_ARM * arms


def _merged(batch: Labels, arms: int) -> Labels:
    """Neighbouring periods joined into stretches of about equal size."""
    sizes = sum_by(batch.codes, len(batch.names))
    count = min(len(batch.codes) // (ROWS_PER_ARM * arms), MAX_STRETCHES)
    stretch, _ = compact(((np.cumsum(sizes) - sizes / 2) * count / len(batch.codes)).astype(np.int32), count)
    firsts = np.flatnonzero(np.diff(stretch, prepend=-1))
    return Labels(stretch[batch.codes], tuple(f"from {batch.names[first]}" for first in firsts))
