"""`allocate`: read the outcomes or beliefs, and report the next batch's split."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neyman_cli.commands.command import command
from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.sources import Data, source_options
from neyman_cli.model.data import ArmSummary, Log, left_out
from neyman_cli.model.inferring import in_batches
from neyman_cli.options.allocate import AllocateOptions
from neyman_cli.options.groups import LogColumns
from neyman_cli.options.train import TrainOptions
from neyman_cli.policies.beliefs import Posterior
from neyman_cli.policies.chances import chance_of_best
from neyman_cli.policies.evidence import Evidence, arm_names, from_table, places
from neyman_cli.policies.problem import MAX_BATCH_SIZE, batch_plan, describe_plan, parse_objective, plan_options
from neyman_cli.policies.split import Request, decide, no_evidence, whole_units
from neyman_cli.results.allocate import AllocateResult, AllocateState, AllocationRow
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_beliefs, read_experiment

USUAL_BATCHES_LEFT, USUAL_BATCH_SIZE = 3, 1000


@command(AllocateOptions)
def allocate(options: AllocateOptions) -> AllocateResult:
    """Split the next batch among the arms, from a log, per-batch summaries, beliefs, or just the arms' names.

    Example:
        neyman.allocate("batches.csv", batches_left=2, batch_size=400).rows
    """
    if options.data is None and options.beliefs is None and not options.arms:
        raise NeymanError("Name a log, a --beliefs file or, for a first batch, the --arms.")
    table = None if options.data is None else read_outcomes(options.data, options, min_arms=1)
    prior = None if options.beliefs is None else read_beliefs(options.beliefs)
    names, prior = arm_names(options.arms, table, prior)
    floor = options.floor or 0.0
    request = Request(names, (), options.policy, floor, options.objective, options.minimize, options.seed, prior)
    evidence = from_table(table, places(table, names), request.frame) if table else no_evidence(request)
    default = USUAL_BATCHES_LEFT, _usual_size(evidence)
    sizes = batch_plan(options.batches_left, options.batch_size, options.batch_sizes, default, "--batches-left")
    request = replace(request, batch_sizes=sizes)
    shares, posterior = decide(request, evidence)

    notes = [*(table.notes if table else []), *(prior.notes if prior else [])]
    notes += _data_notes(table, names, evidence, posterior) if table else []
    if not len(options.batch_sizes) and None in (options.batches_left, options.batch_size):
        notes.append(f"Assumed {describe_plan(sizes)} still to run. Set them with --batches-left and --batch-size.")
    recorded = recorded_options(options, table, "policy", "objective", "beliefs", "minimize", "seed")
    recorded |= {**plan_options(sizes, "batches_left"), "floor": floor, "arms": list(names) if options.arms else None}
    history, rows = evidence.history, _rows(request, evidence, shares, posterior)
    kind: Any = "given" if prior else "learned" if posterior.informed[0] else "none"
    state = AllocateState(list(sizes), history.batches, int(history.units.sum()), kind)
    return AllocateResult(options=recorded, notes=notes, allocation=rows, state=state)


def read_outcomes(data: Data, options: LogColumns, min_arms: int = 2) -> Log | ArmSummary:
    return in_batches(read_experiment(data, Columns.of(options), (Log, ArmSummary), min_arms))


def recorded_options(
    options: AllocateOptions | TrainOptions, table: Log | ArmSummary | None, *names: str
) -> dict[str, Any]:
    columns = {name: value for name, value in (table.columns if table else {}).items() if name != "unit"}
    return source_options(options.data) | columns | options.recorded(*names)


def _usual_size(evidence: Evidence) -> int:
    """The size of the last batch that has outcomes."""
    sizes = evidence.history.n[0].sum(axis=1)
    return min(int(sizes[sizes > 0][-1]), MAX_BATCH_SIZE) if sizes.any() else USUAL_BATCH_SIZE


def _rows(request: Request, evidence: Evidence, shares: Floats, posterior: Posterior) -> list[AllocationRow]:
    beliefs, scale, arms = posterior.beliefs, evidence.scale, len(shares)
    informed, k = posterior.informed[0], parse_objective(request.objective, arms).k
    unknown = np.full(arms, None)
    columns = {
        "arm": np.array(request.arms, dtype=object),
        "share": shares,
        "units": whole_units(shares, request.batch_sizes[0], request.floor, request.ties),
        "mean": scale.from_work(beliefs.mean[0]) if informed else unknown,
        "sd": abs(scale.unit) * np.sqrt(beliefs.variance[0]) if informed else unknown,
        "p_best": chance_of_best(beliefs)[0] if informed else np.full(arms, 1 / arms),
        "noise_sd": abs(scale.unit) * np.sqrt(beliefs.noise[0]) if informed else unknown,
        "n": evidence.history.units[0].astype(np.int64),
    }
    if k > 1:
        columns["p_top_k"] = chance_of_best(beliefs, k)[0] if informed else np.full(arms, k / arms)
    return list(map(AllocationRow, *(column.tolist() for column in columns.values())))


def _data_notes(table: Log | ArmSummary, names: Sequence[str], evidence: Evidence, posterior: Posterior) -> list[str]:
    notes, units = left_out(table), evidence.history.units[0]
    if table.batch is None and evidence.prior is None:
        notes.append("With no batch column, all rows count as one batch. If shares changed over time, give --batch.")
    if not posterior.informed[0]:
        notes.append("No batch holds two arms and outcomes that differ, so there is nothing to go by yet.")
    elif unseen := [name for name, count in zip(names, units, strict=True) if not count]:
        notes.append(f"No outcomes yet for {listing(unseen)}: the beliefs there are the prior's.")
    return notes
