"""A two-arm rule that assigns units one at a time, as a job for the compiled kernel."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from neyman_cli.core.specs import Spec
from neyman_cli.designs.problem import Truth, TwoArmProblem
from neyman_cli.designs.registry import Design, configure_design
from neyman_cli.results.effect import PopulationRow
from neyman_cli.simulation.effect.jobs import Tallied, interval_figures
from neyman_cli.simulation.effect.kernel import replay_run, run_block
from neyman_cli.simulation.effect.population import Population
from neyman_cli.simulation.effect.tallies import TALLIES
from neyman_cli.tables.writing import log_columns


class OneByOne(NamedTuple):
    label: str
    design: Design
    population: Population
    yardsticks: Sequence[PopulationRow]  # one, since the rule itself depends on the estimator
    minimize: bool
    shares: None = None

    @classmethod
    def of(cls, spec: Spec, yardstick: PopulationRow, population: Population, minimize: bool) -> "OneByOne":
        worst, best = sorted(map(float, (population.values.min(), population.values.max())), reverse=minimize)
        problem = TwoArmProblem(
            population.units, TALLIES[yardstick.estimator].centred, Truth(yardstick.best_p, worst, best)
        )
        return cls(spec.text, configure_design(spec, problem), population, [yardstick], minimize)

    def run(self, keys: Any, alpha: float) -> list[Tallied]:
        population, (yardstick,) = self.population, self.yardsticks
        tally, sign = TALLIES[yardstick.estimator], -1 if self.minimize else 1
        block = run_block(self.design, tally, population.values, tally.origins(population.means), keys)
        measured = tally.measure(block.sums, population, alpha)
        error, low, high = (each[:, None] for each in (measured.error, *measured.ends))
        figures = {
            "t_var": measured.t_var,
            "neyman_regret": block.sums.variance - population.units * yardstick.oracle_t_var,
            "outcome_regret": max(sign * population.units * population.ate, 0) - sign * block.totals.gain,
            **interval_figures(error, low, high, population.effects),
            "mean_p": block.totals.p / population.units,
            **measured.extras,
        }
        return [Tallied.of(figures, block.path)]

    def log(self, key: Any) -> dict[str, Any]:
        values = self.population.values
        arm, p = replay_run(self.design, values, key)
        return log_columns(self.population.arms, arm, np.choose(arm, values), np.column_stack([1 - p, p]))
