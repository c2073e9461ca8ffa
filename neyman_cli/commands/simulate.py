"""The entry to simulations: read the data, and hand it to the goal that the options ask for."""

from typing import Any

from msgspec.structs import replace

from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.options import Options
from neyman_cli.core.sources import source_options
from neyman_cli.model.data import ArmSummary, Log, PotentialOutcomes
from neyman_cli.model.inferring import pooled
from neyman_cli.options.simulate import BestArmOptions, EffectOptions, SimulateOptions
from neyman_cli.results.result import Result
from neyman_cli.simulation.chunks import Runs
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_experiment
from neyman_cli.tables.writing import check_table_suffix

GOAL_OPTIONS: dict[str, type[Options]] = {"effect": EffectOptions, "best-arm": BestArmOptions}


@command(SimulateOptions)
def simulate(options: SimulateOptions) -> Result:
    """Compare designs that estimate an effect, or batch policies that find the best arm, on the user's data.

    Example:
        neyman.simulate("trial.csv", design="guarded")["recommendation"]
    """
    runs = Runs(options.reps, options.seed, options.threads, options.scheduler)
    goal = _asked_goal(options)
    if options.log_out is not None:
        check_table_suffix(options.log_out)
    if options.data is None and (goal == "effect" or (options.scenario is None and options.beliefs is None)):
        raise NeymanError("Name a data file, as in `neyman simulate trial.csv`, or a --scenario for batch policies.")
    shapes = (Log, ArmSummary, PotentialOutcomes)
    table: Any = None if options.data is None else read_experiment(options.data, Columns.of(options), shapes)

    if (goal or ("effect" if len(table.arms) == 2 else "best-arm")) == "effect":
        from neyman_cli.simulation.effect.comparison import simulate_effect

        table = pooled(table)
        result: Result = simulate_effect(table, runs, options)
    else:
        from neyman_cli.simulation.best_arm.comparison import compare_policies

        result = compare_policies(table, runs, options)
    if table is None:
        return result
    recorded = {**source_options(options.data), **table.columns, **result.options}
    recorded.pop("unit", None)  # ids play no part here
    return replace(result, options=recorded, notes=table.notes + result.notes)


def _asked_goal(options: SimulateOptions) -> str | None:
    reasons = {goal: flags[0] for goal, kind in GOAL_OPTIONS.items() if (flags := options.given(*kind.declared))}
    if options.goal:
        reasons[options.goal] = f"--goal {options.goal}"
    if len(reasons) > 1:
        raise NeymanError(
            f"{reasons['effect']} is for estimating an effect, and {reasons['best-arm']} for finding the best arm. "
            "Simulate one goal at a time."
        )
    return next(iter(reasons), None)
