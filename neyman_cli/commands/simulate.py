"""The entry to simulations: read the data, and hand it to the goal that the options ask for."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from neyman_cli.core.errors import NeymanError, check_choice
from neyman_cli.core.files import Destination, check_destination
from neyman_cli.core.sources import Data, source_options
from neyman_cli.model.data import ArmSummary, Log, PotentialOutcomes
from neyman_cli.model.inferring import pooled
from neyman_cli.results.result import Result
from neyman_cli.simulation.chunks import Runs
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_experiment
from neyman_cli.tables.writing import check_table_suffix

GOAL_OPTIONS = {
    "effect": ("design", "estimator", "units", "swap_first", "shuffle", "alpha"),
    "best-arm": (
        *("policy", "batches", "batch_size", "batch_sizes", "floor", "objective", "beliefs"),
        *("scenario", "arms", "noise_var"),
    ),
}
LIST_OPTIONS = ("design", "estimator", "units", "policy", "batch_sizes")


def simulate(
    data: Data | None = None,
    *,
    goal: str | None = None,
    design: str | Sequence[str] | None = None,
    estimator: str | Sequence[str] | None = None,
    units: int | Sequence[int] | None = None,
    swap_first: int | None = None,
    shuffle: bool = False,
    alpha: float | None = None,
    policy: str | Sequence[str] | None = None,
    batches: int | None = None,
    batch_size: int | None = None,
    batch_sizes: Sequence[int] | None = None,
    floor: float | None = None,
    objective: str | None = None,
    beliefs: Data | None = None,
    scenario: str | None = None,
    arms: int | None = None,
    noise_var: float | None = None,
    minimize: bool = False,
    reps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    log_out: Destination | None = None,
    arm: str | None = None,
    outcome: str | None = None,
    outcomes: Sequence[str] = (),
    batch: str | None = None,
    control: str | None = None,
    p_treat: str | None = None,
    p_drawn: str | None = None,
) -> Result:
    """Compare designs that estimate an effect, or batch policies that find the best arm, on the user's data."""
    given = _given_by_goal(locals())
    runs = Runs(reps, seed, threads, scheduler)
    goal = _asked_goal(goal, given)
    if log_out is not None:
        check_table_suffix(log_out)
        check_destination(log_out, [data, beliefs])
    if data is None and (goal == "effect" or (scenario is None and beliefs is None)):
        raise NeymanError("Name a data file, as in `neyman simulate trial.csv`, or a --scenario for batch policies.")
    columns = Columns(arm, outcome or (), None, batch, control, p_treat, p_drawn, outcomes=outcomes)
    table: Any = None if data is None else read_experiment(data, columns, (Log, ArmSummary, PotentialOutcomes))

    if (goal or ("effect" if len(table.arms) == 2 else "best-arm")) == "effect":
        from neyman_cli.simulation.effect.comparison import simulate_effect

        table = pooled(table)
        result = simulate_effect(table, runs, minimize=minimize, log_out=log_out, **given["effect"])
    else:
        from neyman_cli.simulation.best_arm.comparison import simulate_best_arm

        result = simulate_best_arm(table, runs, minimize=minimize, log_out=log_out, **given["best-arm"])
    if table is None:
        return result
    options = {**source_options(data), **table.columns, **result.options}
    options.pop("unit", None)  # ids play no part here
    return replace(result, options=options, notes=table.notes + result.notes)


def _given_by_goal(arguments: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The options that the caller set, under the goal that each belongs to."""
    options = dict(arguments)
    for name in LIST_OPTIONS:
        value = options[name]
        options[name] = None if value is None else [value] if isinstance(value, str | int) else list(value) or None
    return {
        goal: {name: options[name] for name in names if options[name] is not None and options[name] is not False}
        for goal, names in GOAL_OPTIONS.items()
    }


def _asked_goal(goal: str | None, given: dict[str, dict[str, Any]]) -> str | None:
    reasons = {name: "--" + next(iter(options)).replace("_", "-") for name, options in given.items() if options}
    if goal is not None:
        check_choice("--goal", goal, GOAL_OPTIONS)
        reasons[goal] = f"--goal {goal}"
    if len(reasons) > 1:
        raise NeymanError(
            f"{reasons['effect']} is for estimating an effect, and {reasons['best-arm']} for finding the best arm. "
            "Simulate one goal at a time."
        )
    return next(iter(reasons), None)
