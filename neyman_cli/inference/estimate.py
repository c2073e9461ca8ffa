"""What is asked of an estimator, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Protocol

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask

MIN_DF = 0.5  # below this, one unit carries nearly all of an arm's weight
ROUNDING = 1e-10  # a standard error this far below the usual one is rounding error
LEAN = 0.5  # which makes the far side of a rate's interval Wilson's
MAX_STRETCH = 1 + 2**0.5  # of an interval's longer side over its shorter

# Too few units or no variance give NaN, which callers report with its cause.
undefined_is_nan = np.errstate(divide="ignore", invalid="ignore", over="ignore")


class Contrasts(NamedTuple):
    """Weighted sums of arms, shaped (contrasts, sides). The weights of each sum to 0."""

    arms: Ints
    weights: Floats

    @classmethod
    def pairs(cls, pairs: Sequence[tuple[int, int]] | Ints) -> "Contrasts":
        """Each is an arm and its control."""
        arms = np.asarray(pairs, np.intp).reshape(-1, 2)
        return cls(arms, np.broadcast_to([1.0, -1.0], arms.shape))

    @classmethod
    def against_control(cls, arms: int) -> "Contrasts":
        return cls.pairs([(arm, 0) for arm in range(1, arms)])

    @classmethod
    def of_matrix(cls, matrix: Floats) -> "Contrasts":
        """From weights shaped (contrasts, arms), where every contrast involves equally many arms."""
        contrast, arm = np.nonzero(matrix)
        return cls(arm.reshape(len(matrix), -1), matrix[contrast, arm].reshape(len(matrix), -1))

    def take(self, chosen: slice | Ints | Mask) -> "Contrasts":
        return Contrasts(self.arms[chosen], self.weights[chosen])

    def each(self) -> list["Contrasts"]:
        return [self.take(slice(index, index + 1)) for index in range(len(self.arms))]


class Pivot(Protocol):
    """Turns a critical value, such as Student's t, into an interval, and back."""

    def ends(self, critical: Floats) -> tuple[Floats, Floats]: ...

    def distance(self) -> Floats:
        """The critical value at which the interval just reaches 0."""


class Estimate(NamedTuple):
    """As a pivot, it reaches further towards its skew: the side on which rare outcomes may not have been seen."""

    estimate: Floats
    std_error: Floats
    df: Floats
    skew: Floats | float = 0.0

    def ends(self, critical: Floats) -> tuple[Floats, Floats]:
        reach, lean = critical * np.where(self.std_error > 0, self.std_error, np.nan), critical * self.skew
        return self.estimate - reach * stretch(-lean), self.estimate + reach * stretch(lean)

    def distance(self) -> Floats:
        plain = np.abs(self.estimate) / np.where(self.std_error > 0, self.std_error, np.nan)
        towards_zero = np.maximum(-np.sign(self.estimate) * self.skew, 0.0)
        return plain / np.minimum(np.sqrt(1 + 2 * LEAN * towards_zero * plain), MAX_STRETCH)


def stretch(lean: Floats) -> Floats:
    """How much further a side reaches, given the critical value times the skew towards it. The form is Wilson's."""
    lean = np.clip(LEAN * lean, 0.0, 1.0)
    return lean + np.sqrt(1 + lean**2)


@dataclass(frozen=True, kw_only=True)
class Fit:
    """What one estimator makes of one column. Arrays have an entry for each contrast."""

    effect: Estimate  # with the error that is safe for an interval
    means: Floats  # of each side, as that contrast measures it
    variances: Floats  # of those means
    units: Floats
    scores: Callable[[], Floats]  # the draws' influence values, summed in buckets; their products give covariances
    loadings: Callable[[], Floats] | None = None  # the like from sums alone, which holds among these contrasts only
    textbook: Estimate | None = None  # what other software prints, where that has a name
    pivot: Pivot | None = None  # where the interval does not follow from `effect`
    shares: Callable[[], Floats | None] = lambda: None  # each row's weight in its arm's mean, unless all are equal
    clusters: Floats | None = None
    batches: Floats | None = None  # that hold every side
    information: Floats | None = None  # in units, where a contrast need not have run for the whole experiment
    has_lift: bool = True
    causes: list[tuple[Mask, str]] = field(default_factory=list)  # of contrasts that have no interval
    extras: dict[str, Floats] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class _Pivots(NamedTuple):
    each: Sequence[Pivot]

    def ends(self, critical: Floats) -> tuple[Floats, Floats]:
        low, high = np.hstack([pivot.ends(one) for pivot, one in zip(self.each, critical[:, None], strict=True)])
        return low, high

    def distance(self) -> Floats:
        return np.hstack([pivot.distance() for pivot in self.each])


def joined(fits: Sequence[Fit]) -> Fit:
    """Fits of one contrast each, as one."""
    if len(fits) == 1:
        return fits[0]

    def estimates(found: list[Estimate]) -> Estimate:
        return Estimate._make(np.hstack(each) for each in zip(*found, strict=True))

    first = fits[0]
    names = [each.name for each in fields(first) if isinstance(getattr(first, each.name), np.ndarray)]
    arrays: dict[str, Any] = {name: np.concatenate([getattr(fit, name) for fit in fits]) for name in names}
    place = np.arange(len(fits))
    return Fit(
        **arrays,
        effect=estimates([fit.effect for fit in fits]),
        textbook=first.textbook and estimates([fit.textbook or fit.effect for fit in fits]),
        pivot=first.pivot and _Pivots([fit.pivot or fit.effect for fit in fits]),
        scores=lambda: np.concatenate([fit.scores() for fit in fits]),
        has_lift=first.has_lift,
        causes=[(place == index, cause) for index, fit in enumerate(fits) for where, cause in fit.causes if where[0]],
        extras={name: np.concatenate([fit.extras[name] for fit in fits]) for name in first.extras},
        notes=list(dict.fromkeys(note for fit in fits for note in fit.notes)),
    )


@undefined_is_nan
def mean_of_scores(n: Floats | float, total: Floats, squares: Floats) -> Estimate:
    """The mean of `n` scores, from their sum and their sum of squares."""
    mean = total / n
    return Estimate(mean, np.sqrt(np.maximum(squares - total * mean, 0.0) / n / (n - 1.0)), n - 1.0 + 0.0 * mean)


def satterthwaite(variances: Floats, df: Floats) -> Floats:
    """The degrees of freedom of a sum, over the last axis, of independent variance estimates."""
    share = variances / variances.sum(axis=-1, keepdims=True)
    return 1 / np.where(share == 0, 0.0, share**2 / df).sum(axis=-1)
