"""`allocate`: read the outcomes or beliefs, and report the next batch's split."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from neyman_cli.commands.command import command
from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.sources import source_options
from neyman_cli.model.data import ArmSummary, Log, left_out
from neyman_cli.options.allocate import AllocateOptions
from neyman_cli.options.train import TrainOptions
from neyman_cli.policies.beliefs import Beliefs, Posterior
from neyman_cli.policies.chances import chance_of_best
from neyman_cli.policies.evidence import Evidence, Frame, arm_names, find_control, from_table, independent_rows, places
from neyman_cli.policies.problem import MAX_BATCH_SIZE, batch_plan, describe_plan, parse_objective, plan_options
from neyman_cli.policies.ranking import calibrated
from neyman_cli.policies.split import Request, advise, decide, least_shares, no_evidence, whole_units
from neyman_cli.results.allocate import AllocateResult, AllocateState, AllocationRow
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_beliefs, read_experiment

USUAL_BATCHES_LEFT, USUAL_BATCH_SIZE = 3, 1000


@command(AllocateOptions)
def allocate(options: AllocateOptions) -> AllocateResult:
    """Split the next batch among the arms, from a log, per-batch summaries, beliefs, or just the arms' names.

    The section `advice` says whether the remaining batches are worth running.

    Example:
        neyman.allocate("batches.csv", batches_left=2, batch_size=400).rows
    """
    if options.data is None and options.beliefs is None and not options.arms:
        raise NeymanError("Name a log, a --beliefs file or, for a first batch, the --arms.")
    table = read_outcomes(options, min_arms=1)
    prior = None if options.beliefs is None else read_beliefs(options.beliefs)
    names, prior = arm_names(options.arms, table, prior)
    frame, control = Frame(len(names), options.minimize, prior), find_control(names, options.control)
    evidence = from_table(table, places(table, names), frame) if table else no_evidence(frame)
    default = USUAL_BATCHES_LEFT, _usual_size(evidence)
    sizes = batch_plan(options.batches_left, options.batch_size, options.batch_sizes, default, "--batches-left")
    floor, control_share = least_shares(options.policy, len(names), sizes, options.floor, options.control_share)
    request = Request(
        arms=names,
        batch_sizes=sizes,
        policy=options.policy,
        floor=floor,
        objective=options.objective,
        minimize=options.minimize,
        seed=options.seed,
        prior=prior,
        control=control,
        control_share=control_share,
    )
    shares, posterior = decide(request, evidence)

    notes = [*(table.notes if table else []), *(prior.notes if prior else [])]
    notes += _data_notes(table, names, evidence, posterior) if table else []
    if control is None:  # the reader falls back on the first arm, and a split does not
        notes = [note for note in notes if "as the control" not in note]
    if control is None and control_share is None:
        notes.append("No arm is marked as the control. To show that the winner beats one, name it with --control.")
    if not options.batch_sizes and None in (options.batches_left, options.batch_size):
        notes.append(f"Assumed {describe_plan(sizes)} still to run. Set them with --batches-left and --batch-size.")
    recorded = recorded_options(options, table, "policy", "control_share", "objective", "beliefs", "minimize", "seed")
    recorded |= {**plan_options(sizes, "batches_left"), "floor": floor, "arms": list(names) if options.arms else None}
    recorded["control"] = None if control is None else names[control]
    kind: Any = "given" if prior else "learned" if posterior.informed[0] else "none"
    return AllocateResult(
        options=recorded,
        notes=notes,
        allocation=_rows(request, evidence, shares, posterior),
        state=AllocateState(list(sizes), evidence.history.batches, int(evidence.history.units.sum()), kind),
        advice=advise(request, evidence, posterior),
    )


def read_outcomes(options: AllocateOptions | TrainOptions, min_arms: int = 2) -> Log | ArmSummary | None:
    if options.data is None:
        options.without_data()
        return None
    return independent_rows(read_experiment(options.data, Columns.of(options), (Log, ArmSummary), min_arms))


def recorded_options(
    options: AllocateOptions | TrainOptions, table: Log | ArmSummary | None, *names: str
) -> dict[str, Any]:
    return source_options(options.data) | (table.columns if table else {}) | options.recorded(*names)


def _usual_size(evidence: Evidence) -> int:
    """The size of the last batch that has outcomes."""
    sizes = evidence.history.n[0].sum(axis=1)
    return min(int(sizes[sizes > 0][-1]), MAX_BATCH_SIZE) if sizes.any() else USUAL_BATCH_SIZE


def _rows(request: Request, evidence: Evidence, shares: Floats, posterior: Posterior) -> list[AllocationRow]:
    scale, arms = evidence.scale, len(shares)
    informed, k = posterior.informed[0], parse_objective(request.objective, arms).k
    mixture, unknown = calibrated(posterior).likely(), np.full(arms, None)

    def among_best(count: int) -> Floats:
        beliefs = Beliefs(mixture.mean, mixture.apart, posterior.beliefs.noise)
        return mixture.average(chance_of_best(beliefs, count))[0] if informed else np.full(arms, count / arms)

    columns = {
        "arm": np.array(request.arms, dtype=object),
        "share": shares,
        "units": whole_units(shares, request.batch_sizes[0], request.floor, request.ties),
        "mean": scale.from_work(mixture.expected[0]) if informed else unknown,
        "sd": abs(scale.unit) * mixture.sd[0] if informed else unknown,
        "p_best": among_best(1),
        "noise_sd": abs(scale.unit) * np.sqrt(posterior.beliefs.noise[0]) if informed else unknown,
        "n": evidence.history.units[0].astype(np.int64),
        "p_top_k": among_best(k) if k > 1 else unknown,
    }
    return list(map(AllocationRow, *(column.tolist() for column in columns.values())))


def _data_notes(table: Log | ArmSummary, names: Sequence[str], evidence: Evidence, posterior: Posterior) -> list[str]:
    notes, units = left_out(table), evidence.history.units[0]
    if table.batch is None and evidence.prior is None:
        notes.append("With no batch column, all rows count as one batch. If shares changed over time, give --batch.")
    if posterior.informed[0] and (apart := evidence.unlinked()).any():
        notes.append(f"No shared batch links {listing(compress(names, apart))} with the other arms. Run them together.")
    if not posterior.informed[0]:
        notes.append("No batch holds two arms and outcomes that differ, so there is nothing to go by yet.")
    elif unseen := [name for name, count in zip(names, units, strict=True) if not count]:
        notes.append(f"No outcomes yet for {listing(unseen)}: the beliefs there are the prior's.")
    return notes
