"""A design that draws a whole roster, or one wave of it at a time, as a job. The intervals are `analyze`'s own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.specs import Spec
from neyman_cli.core.streams import child_key
from neyman_cli.designs.lottery import Lottery, coin_draws
from neyman_cli.designs.registry import ROSTER_DESIGNS
from neyman_cli.designs.waves import next_shares
from neyman_cli.estimators.runs import over_runs
from neyman_cli.model.data import Labels
from neyman_cli.model.groups import one_for_each, rows_by
from neyman_cli.model.randomization import Randomization
from neyman_cli.results.effect import PopulationRow
from neyman_cli.simulation.effect.jobs import Tallied, interval_figures
from neyman_cli.simulation.effect.population import Population
from neyman_cli.tables.writing import log_columns

# Besides the roster designs: a toss for each draw, the best fixed split, and waves that learn it.
COIN, BEST_SPLIT, WAVES = "bernoulli", "oracle", "guarded"
ROSTER_ESTIMATORS = ("hajek", "lin")
LEAST_IN_WAVE = 2  # draws for each arm


class DrawnArms(NamedTuple):
    arm: Ints  # runs x rows
    shares: Floats | None = None  # runs x waves x blocks x arms, where they adapt


class Drawer(Protocol):
    def __call__(self, keys: Any) -> DrawnArms: ...


@dataclass(frozen=True)
class Coin:
    design: Randomization

    def __call__(self, keys: Any) -> DrawnArms:
        return DrawnArms(coin_draws(self.design, keys))


@dataclass(frozen=True)
class AtOnce:
    lottery: Lottery

    def __call__(self, keys: Any) -> DrawnArms:
        return DrawnArms(self.lottery.draws(keys))


@dataclass(frozen=True)
class InWaves:
    """Each wave's split follows the spreads of the waves before it."""

    population: Population
    rows: list[Ints]
    lotteries: list[Lottery]

    @classmethod
    def of(cls, population: Population, batch: Labels) -> "InWaves":
        rows, design = rows_by(batch.codes, len(batch.names)), population.design
        return cls(population, rows, [Lottery.of(design.take(each), in_waves=bool(n)) for n, each in enumerate(rows)])

    def __call__(self, keys: Any) -> DrawnArms:
        population = self.population
        arms, blocks = len(population.arms), len(population.block.names) if population.block else 1
        arm = np.zeros((len(keys), population.units), np.int16)
        shares = np.full((len(keys), len(self.rows), blocks, arms), 1 / arms)
        for wave, (rows, lottery) in enumerate(zip(self.rows, self.lotteries, strict=True)):
            if wave:
                shares[:, wave] = self._learnt(arm, np.concatenate(self.rows[:wave]), blocks)
            arm[:, rows] = lottery.draws(child_key(keys, np.array([wave])), shares[:, wave] if wave else None)
        return DrawnArms(arm, shares)

    def _learnt(self, arm: Ints, seen: Ints, blocks: int) -> Floats:
        population = self.population
        values = population.values[:, seen]
        if population.cluster:
            _, first, codes, sizes = np.unique(population.cluster.codes[seen], True, True, True)
            values, seen = np.array([np.bincount(codes, each) / sizes for each in values]), seen[first]
        outcome = values[arm[:, seen], np.arange(len(seen))]
        block = population.block.codes[seen] if population.block else None
        return next_shares(arm[:, seen], outcome, len(values), block, blocks)


@dataclass(frozen=True)
class FromRoster:
    label: str
    population: Population
    yardsticks: Sequence[PopulationRow]
    design: Randomization  # as `analyze` is told it
    draw: Drawer
    minimize: bool

    @classmethod
    def of(
        cls,
        spec: Spec,
        yardsticks: Sequence[PopulationRow],
        population: Population,
        shares: Sequence[float] | None,
        waves: int,
        minimize: bool,
    ) -> "FromRoster":
        given = None if shares is None else np.array(shares)
        design = replace(population.design, shares=given, batch=_waves_of(population, waves))
        draw: Drawer
        if spec.name == COIN:
            design = replace(design, block=None, batch=None, balance={})
            draw = Coin(design)
        elif spec.name == WAVES:
            assert design.batch
            draw = InWaves.of(population, design.batch)
        else:
            design = ROSTER_DESIGNS[spec.name].narrowed(design) if spec.name in ROSTER_DESIGNS else design
            draw = AtOnce(Lottery.of(design))
        return cls(spec.text, population, yardsticks, design, draw, minimize)

    @property
    def shares(self) -> list[float] | None:
        return None if self.design.shares is None else self.design.shares.tolist()

    def run(self, keys: Any, alpha: float) -> list[Tallied]:
        population, (arm, shares) = self.population, self.draw(keys)
        outcome = self._outcomes(arm)
        p_drawn = None if shares is None else shares[np.arange(len(keys))[:, None], *self._wave_and_block(), arm]
        sign = -1 if self.minimize else 1
        regret = population.units * (max(sign * mean for mean in population.means) - sign * outcome.mean(axis=1))
        tallies = []
        for yardstick in self.yardsticks:
            covariates = population.covariates if yardstick.estimator == "lin" else {}
            found = over_runs(self.design, arm, outcome, covariates, p_drawn, alpha)
            error, low, high = (each - population.effects for each in found)
            error = np.where(np.isnan(error), -population.effects, error)  # an empty arm counts as finding no effect
            figures = {
                "t_var": population.units * np.square(error).sum(axis=1),
                "outcome_regret": regret,
                **interval_figures(error, low, high, population.effects),
                "mean_p": np.count_nonzero(arm, axis=1) / population.units,
            }
            tallies.append(Tallied.of(figures))
        return tallies

    def log(self, key: Any) -> dict[str, Any]:
        design, (arm, shares) = self.design, self.draw(np.array([key]))
        arms = len(design.arms)
        if shares is None:
            probabilities = np.broadcast_to(self.shares or [1 / arms] * arms, (design.rows, arms))
        else:
            probabilities = shares[0][self._wave_and_block()]
        columns = log_columns(design.arms, arm[0], self._outcomes(arm)[0], probabilities, design.batch)
        columns |= {name: each for name, each in {"block": design.block, "cluster": design.cluster}.items() if each}
        return columns | {f"x_{name}" if name in columns else name: x for name, x in self.population.covariates.items()}

    def _outcomes(self, arm: Ints) -> Floats:
        return self.population.values.take(arm * np.intp(self.population.units) + np.arange(self.population.units))

    def _wave_and_block(self) -> tuple[Ints, Ints | int]:
        assert self.design.batch
        return self.design.batch.codes, self.design.block.codes if self.design.block else 0


def _waves_of(population: Population, waves: int) -> Labels | None:
    """Equal numbers of units or clusters, in their order."""
    if waves < 2:
        return None
    draw = np.arange(population.units)
    if cluster := population.cluster:
        first = one_for_each(cluster.codes[::-1], len(cluster.names), draw[::-1])
        draw = np.unique(first[cluster.codes], return_inverse=True)[1]
    draws, least = int(draw.max()) + 1, LEAST_IN_WAVE * len(population.arms)
    if draws < least * waves:
        what = "clusters" if cluster else "units"
        raise NeymanError(f"Each wave needs {least} {what}, and {draws:,} make too few for {waves:,}. Lower --batches.")
    return Labels(draw * waves // draws, tuple(map(str, range(1, waves + 1))))
