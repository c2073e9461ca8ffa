"""The entry to simulations: read the data, and hand it to the goal that the options ask for."""

from typing import Any

from msgspec.structs import replace

from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.sources import source_options
from neyman_cli.model.data import ArmSummary, Log, PotentialOutcomes
from neyman_cli.model.inferring import pooled
from neyman_cli.options.simulate import BestArmOptions, EffectOptions, SimulateOptions
from neyman_cli.results.result import Result
from neyman_cli.simulation.chunks import Runs
from neyman_cli.simulation.pilots import as_assigned
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_experiment
from neyman_cli.tables.writing import check_table_suffix

SHARED = ("batches", "arms")  # by both goals; alone, they mean the search for the best arm
GOAL_OPTIONS = {
    "effect": [*EffectOptions.declared],
    "best-arm": [n for n in BestArmOptions.declared if n not in SHARED],
}


@command(SimulateOptions)
def simulate(options: SimulateOptions) -> Result:
    """Compare designs that estimate an effect, or batch policies that find the best arm, on the user's data.

    Example:
        neyman.simulate("trial.csv", covariates=["age", "baseline"])["recommendation"]
    """
    runs = Runs(options.reps, options.seed, options.threads, options.scheduler)
    goal = _asked_goal(options)
    if options.log_out is not None:
        check_table_suffix(options.log_out)
    if options.data is None and (goal == "effect" or (options.scenario is None and options.beliefs is None)):
        raise NeymanError("Name a data file, as in `neyman simulate trial.csv`, or a --scenario for batch policies.")
    table: Any = None
    if options.data is not None:
        survey = goal == "effect" and bool(options.given("goal", "covariates", "balance", "block", "cluster"))
        survey |= goal != "best-arm" and bool(options.given("arms"))
        table = read_experiment(options.data, Columns.of(options), (Log, ArmSummary, PotentialOutcomes), survey=survey)
        goal = "effect" if isinstance(table, Log) and table.is_survey else goal
    two_arms = table is not None and len(table.arms) == 2

    result: Result[Any]
    if goal == "effect" or (goal is None and two_arms and not options.given(*SHARED)):
        from neyman_cli.simulation.effect.comparison import simulate_effect

        in_field = options.given("covariates", "balance", "cluster", "batches") or "blocked" in options.design
        table = as_assigned(pooled(table), with_found_blocks=bool(in_field or not two_arms))
        result = simulate_effect(table, runs, options)
    else:
        from neyman_cli.simulation.best_arm.comparison import compare_policies

        result = compare_policies(table, runs, options)
        if goal is None and two_arms:
            result.notes.append(
                "With --batches, the goal was taken to be finding the better arm. To estimate its effect in waves, "
                "add --goal effect."
            )
    if table is None:
        return result
    recorded = {**source_options(options.data), **result.options}
    recorded |= {name: column for name, column in table.columns.items() if name != "unit"}  # ids play no part here
    return replace(result, options=recorded, notes=table.notes + result.notes)


def _asked_goal(options: SimulateOptions) -> str | None:
    reasons = {goal: flags[0] for goal, names in GOAL_OPTIONS.items() if (flags := options.given(*names))}
    if options.goal:
        reasons[options.goal] = f"--goal {options.goal}"
    if len(reasons) > 1:
        raise NeymanError(
            f"{reasons['effect']} is for estimating an effect, and {reasons['best-arm']} for finding the best arm. "
            "Simulate one goal at a time."
        )
    grouped = {*options.block, options.cluster} - {None, "none"}
    return next(iter(reasons), "effect" if grouped else None)
