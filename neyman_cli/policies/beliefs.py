"""The outcomes so far, and beliefs about the arms' means: from a given prior, or from the outcomes alone.

Every array has one row for each run and one column for each arm. Outcomes are in working units; see `evidence`.
"""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask


class Cells(NamedTuple):
    """Sums for one batch (runs x arms) or for several (batches x arms). An empty cell holds zeros."""

    n: Floats
    mean: Floats
    squares: Floats  # of the outcomes' distances from the cell's mean
    fourths: Floats

    @classmethod
    def of_units(cls, cell: Ints, values: Floats, shape: tuple[int, int]) -> "Cells":
        """`cell` is each unit's place in the flattened shape."""
        size = shape[0] * shape[1]
        n = np.bincount(cell, minlength=size).astype(float)
        mean = np.bincount(cell, values, size) / np.maximum(n, 1)
        mean += np.bincount(cell, values - mean[cell], size) / np.maximum(n, 1)  # so that a constant cell has no spread
        squared = np.square(values - mean[cell])
        sums = n, mean, np.bincount(cell, squared, size), np.bincount(cell, squared**2, size)
        return cls._make(part.reshape(shape) for part in sums)

    @classmethod
    def of_rates(cls, n: Floats, rate: Floats) -> "Cells":
        spread = rate * (1 - rate)
        return cls(n, rate, n * spread, n * spread * (1 - 3 * spread))


class History:
    """Totals by run and arm, and the cells' counts and means by batch, with room for `batches` of them."""

    def __init__(self, runs: int, arms: int, batches: int, binary: bool = False) -> None:
        self.batches, self.binary = 0, binary
        # Runs are adjacent in memory, here and so in all that follows, since NumPy is slow to sum short rows.
        self.units, self.sums, self.squares, self.fourths = np.zeros((4, arms, runs)).mT
        self._n, self._mean = np.empty((2, batches, arms, runs)).transpose(0, 3, 1, 2)

    @classmethod
    def of(cls, cells: Cells, binary: bool = False) -> "History":
        """The history of one experiment, from cells that are batches x arms."""
        batches, arms = cells.n.shape
        history = cls(1, arms, batches, binary)
        history.batches = batches
        history._n[0], history._mean[0] = cells.n, cells.mean
        history.units[0], history.sums[0] = cells.n.sum(axis=0), (cells.n * cells.mean).sum(axis=0)
        history.squares[0], history.fourths[0] = cells.squares.sum(axis=0), cells.fourths.sum(axis=0)
        return history

    def add(self, cells: Cells) -> None:
        self._n[:, self.batches], self._mean[:, self.batches] = cells.n, cells.mean
        self.batches += 1
        self.units += cells.n
        self.sums += cells.n * cells.mean
        self.squares += cells.squares
        self.fourths += cells.fourths

    @property
    def n(self) -> Floats:
        return self._n[:, : self.batches]

    @property
    def mean(self) -> Floats:
        return self._mean[:, : self.batches]


# The prior variance is 4^step times that of one batch's mean. A tighter one would write arms off on one batch's luck,
# and gaps so small that they call for it cost little.
PRIOR_STEPS = np.arange(2, 9)
FEW_BATCHES = 12
POOLED_FREEDOM = 10.0  # what the pooled variance counts for in an arm's own


class Beliefs(NamedTuple):
    """Independent normal beliefs about the arms' means."""

    mean: Floats
    variance: Floats
    noise: Floats  # the variance of one outcome


class Posterior(NamedTuple):
    beliefs: Beliefs
    sample_mean: Floats  # without the prior; learned ones are net of each batch's baseline
    informed: Mask  # by run: False while the outcomes say nothing about any two arms
    prior_variance: Floats
    precision: Floats | None = None  # of a learned `sample_mean`


def tiebroken_mean(beliefs: Beliefs, ties: Floats) -> Floats:
    """The means, less the best. Rounding and row order must not choose between equal arms, so the seed does."""
    mean, variance, noise = beliefs
    spread = np.sqrt(np.maximum(variance, 1e-18 * noise))
    return mean - mean.max(axis=1, keepdims=True) + 1e-9 * spread * ties


def update(prior: Beliefs | None, history: History) -> Posterior:
    return _learn(history) if prior is None else _conjugate(prior, history)


def _conjugate(prior: Beliefs, history: History) -> Posterior:
    units = history.units
    kept = 1 / (1 + prior.variance * units / prior.noise)  # the prior's weight; this form allows a variance of 0
    sample_mean = history.sums / np.maximum(units, 1e-300)
    mean = kept * prior.mean + (1 - kept) * sample_mean
    beliefs = Beliefs(mean, kept * prior.variance, np.broadcast_to(prior.noise, units.shape))
    return Posterior(beliefs, sample_mean, np.ones(len(units), dtype=bool), prior.variance)


def _learn(history: History) -> Posterior:
    """Each batch has its own unknown baseline, so only comparisons within a batch count."""
    if not history.batches:
        ones = np.ones_like(history.units)
        return Posterior(Beliefs(0 * ones, ones, ones), 0 * ones, np.zeros(len(ones), dtype=bool), ones, 0 * ones)
    filled = history.n > 0
    n = history.n * (filled.sum(axis=2, keepdims=True) > 1)
    noise, steady, pooled, informed = _noise(history, n, filled.sum(axis=1))
    weight = n / noise[:, None]
    batch_weight = weight.sum(axis=2, keepdims=True)
    batch_weight[batch_weight == 0] = 1
    centred = history.mean - (weight * history.mean).sum(axis=2, keepdims=True) / batch_weight
    score, arm_weight = (weight * centred).sum(axis=1), weight.sum(axis=1)
    links = weight / np.sqrt(batch_weight)

    batch_size = np.maximum(n.sum(axis=(1, 2)), 1) / np.maximum(n.any(axis=2).sum(axis=1), 1)
    priors = 4.0 ** PRIOR_STEPS[:, None, None] * pooled / batch_size[:, None]
    means, log_determinants = _solve(arm_weight + 1 / priors, links, score)
    fit = (means * score).sum(axis=2) - log_determinants - score.shape[1] * np.log(priors[..., 0])
    chosen = (fit / 2 - np.log(2) * PRIOR_STEPS[:, None]).argmax(axis=0), np.arange(len(score))
    mean, prior = np.asfortranarray(means[chosen]), priors[chosen]

    # An arm that filled most of its batches is known only as well as the arms that it met there.
    precision = arm_weight + 1 / prior
    compared = np.maximum(arm_weight - np.square(links).sum(axis=1), 0) + 1 / prior
    others = np.maximum(precision.sum(axis=1, keepdims=True) - precision, 1 / prior)
    variance = np.maximum(1 / precision, 1 / compared - 1 / others)

    level = (history.sums - history.units * mean).sum(axis=1) / np.maximum(history.units.sum(axis=1), 1)
    unshrunk = mean * precision / np.maximum(arm_weight, 1e-9 * precision)
    measured = np.clip(1 / variance - 1 / prior, 1e-9 * arm_weight, arm_weight) * noise / steady
    beliefs = Beliefs(mean + level[:, None], variance, noise)
    return Posterior(beliefs, unshrunk + level[:, None], informed, prior, measured)


def _noise(history: History, n: Floats, cells: Floats) -> tuple[Floats, Floats, Floats, Mask]:
    """Each arm's noise variance, a steadier one for reports, the pooled one, and whether there is anything to learn.

    Where events are rare, the arms that met them also look the noisiest. Unshrunk, that would count against the best.
    For rates, the steadier one keeps only the differences in noise that chance does not explain. For other outcomes a
    large variance marks a lucky outlier, and should count.
    """
    freedom = history.units - cells
    squares, fourths, units, all_freedom = (
        part.sum(axis=1, keepdims=True) for part in (history.squares, history.fourths, history.units, freedom)
    )
    pooled = squares / np.maximum(all_freedom, 1)
    if (pooled < 1e-26).any():  # no cell varies, so the spread between cells has to stand in
        batch_mean = (n * history.mean).sum(axis=2, keepdims=True) / np.maximum(n.sum(axis=2, keepdims=True), 1)
        between = (n * np.square(history.mean - batch_mean)).sum(axis=(1, 2))[:, None] / np.maximum(units, 1)
        pooled = np.where(pooled < 1e-26, between, pooled)
    informed = (pooled[:, 0] >= 1e-26) & n.any(axis=(1, 2))
    pooled[pooled < 1e-26] = 1
    divisor = np.maximum(squares, 1e-300)
    kurtosis = np.maximum(3.0, (squares > 0) * fourths / divisor / divisor * units)
    own, effective = history.squares / np.maximum(freedom, 1), 2 * freedom / (kurtosis - 1)
    noise = (effective * own + POOLED_FREEDOM * pooled) / (effective + POOLED_FREEDOM)
    if not history.binary:
        return noise, noise, pooled, informed
    scatter = (effective / 2 * np.square(own / pooled - 1)).sum(axis=1, keepdims=True)
    by_chance = np.count_nonzero(freedom, axis=1, keepdims=True) - 1
    return noise, noise + (pooled - noise) * np.clip(by_chance / (scatter + 1e-300), 0, 1), pooled, informed


def _solve(diagonals: Floats, links: Floats, score: Floats) -> tuple[Floats, Floats]:
    """Solve (diag(d) - links' links) x = score for each diagonal d, with the matrix's log determinant.

    The work is done among the batches where they are fewer than the arms (Woodbury's identity).
    """
    batches, arms = links.shape[1:]
    if batches <= FEW_BATCHES and len(links) > 1:
        return _solve_across_runs(diagonals, links, score)
    across = links.transpose(0, 2, 1)
    if arms <= batches:
        return _eliminate(diagonals[..., None] * np.eye(arms) - across @ links, np.broadcast_to(score, diagonals.shape))
    scaled = links / diagonals[:, :, None]
    baselines, log_determinant = _eliminate(np.eye(batches) - scaled @ across, (scaled @ score[..., None])[..., 0])
    solution = (score + (across @ baselines[..., None])[..., 0]) / diagonals
    return solution, log_determinant + np.log(diagonals).sum(axis=2)


def _solve_across_runs(diagonals: Floats, links: Floats, score: Floats) -> tuple[Floats, Floats]:
    """The same among the batches, eliminating in all runs at once: LAPACK is slow on many tiny matrices."""
    inverse, sides = np.divide(1, diagonals.mT, order="C"), np.concatenate([links.transpose(1, 2, 0), score.T[None]])
    batches = len(sides) - 1
    rows = [
        -np.einsum("pkr,bkr->bpr", inverse, sides[row] * sides[row:]) for row in range(batches)
    ]  # from the diagonal
    log_determinant = np.log(diagonals).sum(axis=2)
    for index, row in enumerate(rows):
        row[0] += 1
        log_determinant += np.log(row[0])
        for step, later in enumerate(rows[index + 1 :], 1):
            later -= row[step] / row[0] * row[step:]
    factors = np.ones((batches + 1, *log_determinant.shape))
    for index, row in reversed(list(enumerate(rows))):
        factors[index] = -(row[1:] * factors[index + 1 :]).sum(axis=0) / row[0]
    return (np.einsum("bpr,bkr->pkr", factors, sides) * inverse).mT, log_determinant


def _eliminate(matrices: Floats, sides: Floats) -> tuple[Floats, Floats]:
    return np.linalg.solve(matrices, sides[..., None])[..., 0], np.linalg.slogdet(matrices)[1]
