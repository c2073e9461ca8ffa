"""What a design asks of its analysis: within which strata arms are compared, with what weights, and how often."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.core.errors import NeymanError
from neyman_cli.inference.estimate import Contrasts, Fit, undefined_is_nan
from neyman_cli.inference.intervals import MAX_POCOCK_LOOKS, AnyTime, Boundary, PlannedLooks
from neyman_cli.inference.layout import Buckets
from neyman_cli.inference.strata import Grid, Pooling, weigh
from neyman_cli.model.data import Labels
from neyman_cli.model.groups import cross, least_by, one_for_each, sum_by
from neyman_cli.model.randomization import Randomization

DEFAULT_PLANNED_UNITS = 5000  # any fixed number keeps an interval valid; it is narrowest near this one
SMALL_PROBABILITY = 0.02 - 1e-9
WORTH_BATCHING = 0.8  # of the weighted means' variance; for less gain, their plainer meaning is kept
STEADY_LEVEL = 0.05  # shares are steady where a test at this level sees no change
DRAWS_PER_ARM = 16  # steady batches are merged until they have about so many
STRAY_BATCH = 0.05  # of the mean size; that a smaller batch lacks an arm means nothing
GROWTH = 1.25  # of a batch over the mean of the earlier ones
LEAST_GROUPS = 20  # fewer matched groups leave too few degrees of freedom to be worth using
MAX_MATCHED = 100_000  # draws; matching more again would take longer than the rest of the analysis
PAIRLIKE = 2  # strata with fewer draws of an arm, on average, show their variance only as wholes


class Assigned(Enum):
    """The ways of assigning that an estimator can allow for."""

    SIMPLY = auto()
    BY_PROBABILITY = auto()
    IN_BATCHES = auto()
    IN_GROUPS = auto()  # blocks or clusters


class Looks(NamedTuple):
    sequential: bool = False
    planned_units: float | None = None
    planned_batches: int | None = None


@dataclass(frozen=True, eq=False)
class Scheme:
    strata: Labels | None = None
    pooling: Pooling = Pooling()  # noqa: RUF009
    weighted: bool = False  # by the inverse of each row's probability


UNWEIGHTED, WEIGHTED = Scheme(), Scheme(weighted=True)


@dataclass(frozen=True, eq=False)
class Trial:
    """Nothing here depends on an outcome, so no choice made here can flatter one."""

    design: Randomization
    weights: Floats | None = None  # for sampling
    target: Literal["population", "trial"] = "population"
    looks: Looks = Looks()  # noqa: RUF009
    alpha: float = 0.05

    def __post_init__(self) -> None:
        if self.weights is not None and (self.weights < 0).any():
            raise NeymanError(f"A sampling weight is negative: {np.nanmin(self.weights):g}. Weights must be 0 or more.")
        if self.weights is not None and self.target == "trial":
            raise NeymanError("--weights stand for a population, so --target trial cannot go with them. Drop one.")

    @cached_property
    def assigned(self) -> tuple[Assigned, ...]:
        """The ways that describe this design validly; the first gives the narrowest intervals."""
        design = self.design
        if design.block or design.cluster:
            return (Assigned.IN_GROUPS,)
        if design.p_drawn is None and design.batch:
            return (Assigned.IN_BATCHES, Assigned.IN_GROUPS) if self._steady else (Assigned.IN_BATCHES,)
        if not design.adaptive:
            return (Assigned.SIMPLY,)
        if design.batch and design.smallest < SMALL_PROBABILITY:
            return (Assigned.IN_BATCHES,)
        if design.batch is None or design.varies_within(design.batch.codes):
            return (Assigned.BY_PROBABILITY,)
        both = Assigned.BY_PROBABILITY, Assigned.IN_BATCHES
        return both[::-1] if self._gain_of_batches() < WORTH_BATCHING else both

    @undefined_is_nan
    def _gain_of_batches(self) -> float:
        """The contrasts' summed variance within batches over that of the weighted means, at one spread."""
        design, (batch, arm, _), arms = self.design, self.design.by_batch, len(self.design.arms)
        assert design.p_drawn is not None
        assert design.batch is not None
        cell, keys = cross(design.batch.codes, design.arm, arms)
        chance = one_for_each(cell, len(keys), design.p_drawn)[np.searchsorted(keys, batch * arms + arm)]
        sizes, contrasts = design.batch_sizes[batch], Contrasts.against_control(arms)
        n, weighted = sizes * chance, sum_by(arm, arms, sizes / chance) / design.units**2  # as due, not as drawn
        weighing = weigh(Grid(batch, arm, n, n, n), contrasts, Pooling(np.arange(design.batches)))
        batched = weighing.total(weighing.share**2 * (1 / n[weighing.cell]).sum(axis=1))
        drawn = (design.counts[contrasts.arms] > 0).all(axis=1)
        return float(np.where(batched > 0, batched, np.inf)[drawn].sum() / weighted[contrasts.arms[drawn]].sum())

    @property
    def reason(self) -> str:
        """Why the default estimator is what it is."""
        design, way = self.design, self.assigned[0]
        if way is Assigned.IN_GROUPS:
            within = " within blocks" if self.scheme.strata and design.block else ""
            drawn = "Whole clusters" if design.whole_clusters else "Units"
            shared = "what a cluster's units share" if design.cluster and not design.whole_clusters else "that"
            return f"{drawn} were assigned{within}, and the interval allows for {shared}."
        if way is Assigned.BY_PROBABILITY:
            return "The probabilities differ between units, so each unit is weighted by its own."
        if way is Assigned.SIMPLY:
            if design.p_drawn is None:
                return "No probabilities or batches are logged, so the split is taken as fixed."
            return "The logged probabilities are the same for all units."
        if design.p_drawn is None:
            return "Shares may have changed between batches, so arms are compared within each batch."
        if Assigned.BY_PROBABILITY in self.assigned:
            return "The shares changed so much that comparing within batches is more precise than weighting."
        return "Some probabilities are too small to weight by, so arms are compared within batches."

    @cached_property
    def scheme(self) -> Scheme:
        """How the default estimator compares the arms."""
        design, way = self.design, self.assigned[0]
        if way is not Assigned.IN_GROUPS:
            return self.batched if way is Assigned.IN_BATCHES else self.pooled
        scheme = self.batched if self._batches_matter else Scheme(design.block, Pooling(blocked=bool(design.block)))
        if not design.adaptive or (scheme.strata and not design.varies_within(scheme.strata.codes)):
            return scheme
        return scheme if scheme.pooling.batch is not None and design.smallest < SMALL_PROBABILITY else WEIGHTED

    @property
    def pooled(self) -> Scheme:
        return WEIGHTED if self.design.adaptive else UNWEIGHTED

    @cached_property
    def batched(self) -> Scheme:
        design, strata = self.design, self.design.strata
        if design.batch is None or strata is None:
            return UNWEIGHTED
        if self._merges:
            sizes = sum_by(strata.codes[design.draws], design.batches, design.n)
            _, first, merged = np.unique(
                (sizes.cumsum() - sizes) // (DRAWS_PER_ARM * len(design.arms)), return_index=True, return_inverse=True
            )
            if len(first) < design.batches:
                strata = Labels(
                    merged.astype(strata.codes.dtype)[strata.codes], tuple(strata.names[each] for each in first)
                )
        batch = np.arange(len(strata.names))
        if design.block:
            batch = np.minimum(least_by(strata.codes, len(batch), design.batch.codes), design.batches - 1).astype(
                np.intp
            )
        return Scheme(strata, Pooling(batch, "precision" if self.watches_units else "root", bool(design.block)))

    @cached_property
    def _steady(self) -> bool:
        design = self.design
        if design.p_drawn is not None:
            return not design.adaptive
        if design.whole_clusters and design.batch:  # few clusters that came in waves cannot show a change
            return design.straddler(design.batch.codes) is not None and not design.shares_shift
        return design.by_batch.p_of_same_shares > STEADY_LEVEL

    @property
    def _merges(self) -> bool:
        """Tiny batches waste the units of those that lack an arm. Where shares are steady, neighbours can be joined."""
        return self._steady and not self.design.block and (self.watches_units or not self.looks.sequential)

    @property
    def _batches_matter(self) -> bool:
        """Whether batches have to serve as strata beside blocks or clusters, because shares changed between them."""
        design = self.design
        if design.batch is None:
            return False
        if design.p_drawn is None:
            return design.shares_shift or not design.block
        return design.varies_within(design.block.codes) if design.block else design.adaptive

    @property
    def notes(self) -> list[str]:
        design, notes = self.design, []
        if self.assigned[0] is Assigned.IN_GROUPS and self.scheme.pooling.batch is not None:
            notes.append(f"Arms are compared within each batch{' of each block' if design.block else ''}.")
        if design.block and self.scheme.weighted:
            notes.append(
                "The probabilities differ within blocks, so units are weighted by them and the blocks are not used."
            )
        if self.scheme.pooling.batch is not None and design.shares_shift:
            notes.append(
                "A batch counts for less than its size where its split was uneven. "
                "If the effect changed over time, the estimate leans towards the evenly split batches."
            )
        if self.watches_units and not self.looks.planned_units:
            notes.append(
                f"The any-time interval is narrowest near {DEFAULT_PLANNED_UNITS:,} units. "
                "Give --planned-units to fit it to your experiment, and keep that number at every look."
            )
        return notes

    @property
    def stratum(self) -> Ints | None:
        return self.scheme.strata.codes if self.scheme.strata else None

    @cached_property
    def row_weights(self) -> Floats | None:
        """What makes each arm's rows stand for the population."""
        if self.design.p_drawn is None or not self.design.adaptive:
            return self.weights
        return (1.0 if self.weights is None else self.weights) / self.design.p_drawn

    @property
    def _pairlike(self) -> bool:
        design, scheme = self.design, self.scheme
        draws = len(design.cluster.names) if design.cluster else design.rows
        return scheme.pooling.blocked and draws < PAIRLIKE * len(design.arms) * len(
            scheme.strata.names if scheme.strata else ()
        )

    @cached_property
    def matched(self) -> Ints | None:
        """Each row's group of like units, as a balanced design forms them from the columns that it balances.

        What a group's units share beyond a straight line cancels between the arms, and the error should not count it.
        Any grouping gives a valid error, so it does no harm if the design's own groups were other ones.
        """
        design = self.design
        if not design.balance or design.replay or design.adaptive or (design.cluster and not design.whole_clusters):
            return None
        counts = np.bincount(design.arm[design.draws], minlength=len(design.arms))
        if not 2 * LEAST_GROUPS <= counts.sum() <= MAX_MATCHED or self._pairlike:
            return None
        from neyman_cli.designs.lottery import Lottery
        from neyman_cli.designs.redrawing import planned_shares

        lottery = Lottery.of(replace(design, shares=planned_shares(design, counts)))
        assert lottery.matched
        return lottery.matched.group[lottery.place] if lottery.matched.group.max() + 1 >= LEAST_GROUPS else None

    @cached_property
    def buckets(self) -> Buckets:
        """Of the smallest parts whose errors are independent."""
        design, whole = self.design, self.matched
        if self._pairlike and self.stratum is not None and design.straddler(self.stratum) is None:
            whole = self.stratum
        if whole is None and design.cluster:
            whole = design.cluster.codes
        return Buckets.of(whole, design.rows if whole is None else int(whole.max()) + 1)

    @property
    def watches_units(self) -> bool:
        """Whether a look may come at any unit, rather than only after each of the planned batches."""
        sequential, units, batches = self.looks
        return sequential and bool(units or self.design.batches > (batches or 0))

    @property
    def looks_words(self) -> Literal["once", "any time", "after each batch"]:
        return "any time" if self.watches_units else "after each batch" if self.looks.sequential else "once"

    @property
    def _planned_looks(self) -> int:
        return max(self.looks.planned_batches or 0, self.design.batches)

    def boundary(self, fit: Fit) -> Boundary:
        """For the contrasts that were watched, or cut short."""
        looks, sizes = self._planned_looks, self.design.batch_sizes
        if self.watches_units:
            seen = self.design.units if fit.information is None else fit.information
            return AnyTime(seen / (self.looks.planned_units or DEFAULT_PLANNED_UNITS))
        if fit.batches is None or looks > MAX_POCOCK_LOOKS:
            return AnyTime((self.design.batches if fit.batches is None else fit.batches) / looks)
        return PlannedLooks(looks, bool((sizes[1:] > GROWTH * sizes.cumsum()[:-1] / np.arange(1, len(sizes))).any()))

    def cut_short(self, fit: Fit, sizes: Floats) -> Mask:
        """The contrasts that missed a batch, as they would if stopped early. `sizes` are the batches' outcomes."""
        if fit.batches is None:
            return np.zeros(len(fit.units), bool)
        due = self._planned_looks - np.count_nonzero(sizes < STRAY_BATCH * sizes.mean())
        missed = due > (self.design.batches if self._merges else fit.batches)
        return missed & (fit.batches > 0)
