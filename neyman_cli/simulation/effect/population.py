"""Every arm's outcome for every unit, with the units' blocks, clusters and covariates, and the closed forms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.designs.arithmetic import neyman_shares, neyman_split
from neyman_cli.model.data import Labels, rows_of
from neyman_cli.model.randomization import Randomization
from neyman_cli.results.effect import PopulationRow
from neyman_cli.results.result import finite

Baseline = Mapping[str, Floats | Labels]


@dataclass(frozen=True)
class Population:
    arms: tuple[str, ...]
    values: Floats  # arms x units
    block: Labels | None = None
    cluster: Labels | None = None
    covariates: Baseline = field(default_factory=dict)  # what `lin` adjusts for
    balance: Baseline = field(default_factory=dict)  # what `balanced` makes alike

    @property
    def units(self) -> int:
        return self.values.shape[1]

    @property
    def design(self) -> Randomization:
        """With all that the units offer a design."""
        return Randomization(
            arms=self.arms, rows=self.units, block=self.block, cluster=self.cluster, balance=self.balance
        )

    def take(self, rows: Ints | slice) -> "Population":
        return replace(
            self,
            values=self.values[:, rows],
            block=self.block and compact(self.block.codes[rows]),
            cluster=self.cluster and compact(self.cluster.codes[rows]),
            covariates={name: rows_of(column, rows) for name, column in self.covariates.items()},
            balance={name: rows_of(column, rows) for name, column in self.balance.items()},
        )

    @cached_property
    def means(self) -> tuple[float, ...]:
        return tuple((self.values[:, 0] + (self.values - self.values[:, :1]).mean(axis=1)).tolist())

    @cached_property
    def effects(self) -> Floats:
        """Of each arm but the control."""
        return np.mean(self.values[1:] - self.values[0], axis=1)

    @property
    def ate(self) -> float:
        return float(self.effects.mean())

    @cached_property
    def plain_t_vars(self) -> tuple[float, float]:
        """Units x variance under a fair coin and a difference in means, summed over the contrasts with the control.

        The first holds the table fixed. The second adds the variance of the units' effects, as sampling them would.
        """
        parts = self.values - np.array(self.means)[:, None]
        if self.cluster:
            parts = np.array([np.bincount(self.cluster.codes, each) for each in parts])
        arms, draws = parts.shape
        squares = np.square(parts).sum(axis=1) / self.units
        # A coin gives the arms unequal sizes, which costs a little over exact counts.
        sampled = float(arms * ((arms - 1) * squares[0] + squares[1:].sum()) * (1 + arms / draws))
        return sampled - float(np.square(parts[1:] - parts[0]).sum()) / self.units, sampled

    def spreads(self, estimator: str = "hajek", centred: bool = True) -> PopulationRow:
        """`s1`, `rho` and the two variances are for the first arm after the control."""
        values = self.values - np.array(self.means)[:, None] * centred
        squares = [float(np.mean(each * each)) for each in values]
        sds, (y0, y1) = list(map(math.sqrt, squares)), values[:2]
        tails = [ratio(float(np.mean(np.square(y * y))), square**2) for y, square in zip(values, squares, strict=True)]
        s0, s1 = sds[:2]
        return PopulationRow(
            estimator=estimator,
            units=self.units,
            best_p=neyman_split(*squares) if len(sds) == 2 else 1 - neyman_shares(sds)[0],
            s0=s0,
            s1=s1,
            rho=min(max(float(np.mean(y0 * y1)) / (s0 * s1), -1.0), 1.0) if s0 * s1 else None,
            kurtosis0=tails[0],
            kurtosis1=tails[1],
            coin_t_var=float(np.mean(np.square(y0 + y1))),
            oracle_t_var=float(np.mean(np.square(y0 * s1 + y1 * s0))) / (s0 * s1) if s0 * s1 else 0.0,
            sd=sds,
            kurtosis=tails,
        )


def compact(codes: Ints) -> Labels:
    """The codes numbered without gaps, and named by their numbers."""
    distinct, numbers = np.unique(codes, return_inverse=True)
    return Labels(numbers, tuple(map(str, range(1, len(distinct) + 1))))


def ratio(top: float, bottom: float | None) -> float | None:
    return finite(top / bottom) if bottom else None
