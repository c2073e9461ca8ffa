"""`init`: check the plan and make the folder."""

import math
import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.core.files import ASSIGNMENTS_FILE, EXPERIMENT_FILES, OUTCOMES_FILE, PLAN_FILE
from neyman_cli.designs.problem import Problem
from neyman_cli.designs.registry import configure_design, parse_design
from neyman_cli.live.arms import check_arms, control_first
from neyman_cli.live.batches import settle_policy
from neyman_cli.live.inputs import check_text
from neyman_cli.live.logfile import as_line, create_file, sync_folder
from neyman_cli.live.plan import (
    MAX_PLAN_BYTES,
    MAX_PLANNED_UNITS,
    MAX_SEED_LENGTH,
    Plan,
    plan_text,
    spelled_out,
    this_release,
)
from neyman_cli.live.rows import OUTCOMES_HEADER, assignments_header
from neyman_cli.options.live import InitOptions
from neyman_cli.policies.schedule import batch_plan
from neyman_cli.results.live import InitArm, InitResult

GUESSABLE_SEED_LENGTH = 16


@command(InitOptions)
def init(options: InitOptions) -> InitResult:
    """Make an experiment folder for `units` units, or for batches of `batch_sizes`.

    With no `design`, `policy` or `split`, batches use rho-plus, two arms use guarded, and more get equal shares.
    The seed is a fresh secret unless one is given.

    Example:
        neyman.init("trial", arms=["control", "treatment"], units=2000)
    """
    notes: list[str] = []
    labels = check_arms(options.arms)
    order = control_first(labels, options.control, notes)
    planned, sizes = _size(options.units, options.batches, options.batch_size, options.batch_sizes)
    plan = Plan(tuple(labels[arm] for arm in order), planned, sizes, minimize=bool(options.minimize))
    if sum(map(bool, (options.design, options.policy, len(options.split)))) > 1:
        raise NeymanError("Give only one of --design, --policy and --split.")
    if sizes and not options.design and not len(options.split):
        plan = plan._replace(policy=options.policy, floor=options.floor, objective=options.objective)
        plan = settle_policy(plan, options.beliefs, notes)
    elif options.policy or options.objective or options.floor is not None or options.beliefs is not None:
        raise NeymanError(
            "--policy, --floor, --objective and --beliefs are for a batch policy. "
            "Give --batch-sizes, and no --design or --split, or leave them out."
        )
    elif options.design or (len(labels) == 2 and not len(options.split)):
        plan = _with_design(plan, options.design or "guarded")
    else:
        named = options.split
        split = [named.get(label, 0.0) for label in labels] if isinstance(named, Mapping) else named
        plan = plan._replace(split=_shares(split or [1] * len(labels), order))
    _create(Path(options.folder), plan._replace(made_with=this_release()), _seed_text(options.seed, notes))
    settings = {name: value for name, value in plan.public().items() if name not in ("made_with", "prior")}
    recorded = options.recorded("folder", "beliefs") | settings | {"control": plan.arms[0]}
    return InitResult(options=recorded, arms=[InitArm(arm, arm == plan.arms[0]) for arm in plan.arms], notes=notes)


def _size(
    units: int | None, batches: int | None, batch_size: int | None, listed: Sequence[int]
) -> tuple[int, tuple[int, ...]]:
    """The planned units, and the sizes of any batches."""
    if len(listed) or (batches, batch_size) != (None, None):
        if not len(listed) and None in (batches, batch_size):
            raise NeymanError("Give both --batches and --batch-size, or list the sizes with --batch-sizes.")
        sizes = batch_plan(batches, batch_size, listed, default=(1, 1))
        if units not in (None, sum(sizes)):
            raise NeymanError(f"--units is {units:,}, but the batches hold {sum(sizes):,}. Leave --units out.")
        return sum(sizes), sizes
    if units is None:
        raise NeymanError("Give the planned size, with --units or --batch-sizes. `neyman plan` helps to choose it.")
    check_range("--units", units, 1, MAX_PLANNED_UNITS)
    return units, ()


def _with_design(plan: Plan, design: str) -> Plan:
    spec = parse_design(design)
    if len(plan.arms) != 2:
        raise NeymanError(
            f"The design {spec.name} is for two arms, not {len(plan.arms)}. "
            "Give fixed shares with --split, or --batch-sizes for a policy that seeks the best arm."
        )
    configure_design(spec, Problem(plan.units))
    return plan._replace(design=spelled_out(spec))


def _shares(split: Sequence[float], order: list[int]) -> tuple[float, ...]:
    if len(split) != len(order):
        raise NeymanError(f"--split has {len(split)} shares for {len(order)} arms. Give one for each, as in --arms.")
    total = math.fsum(split)
    return tuple(float(split[arm]) / total for arm in order)


def _seed_text(seed: int | str | None, notes: list[str]) -> str:
    if seed is None:
        return secrets.token_hex(32)
    text = str(seed)
    try:
        check_text("The seed", text, MAX_SEED_LENGTH)
    except NeymanError:  # whose message quotes the text
        raise NeymanError(f"--seed must be one line of 1 to {MAX_SEED_LENGTH} characters.") from None
    if len(text) < GUESSABLE_SEED_LENGTH:
        notes.append("A short seed can be guessed, and with it every assignment. Leave --seed out for a real trial.")
    return text


def _create(folder: Path, plan: Plan, seed: str) -> None:
    """The plan comes last, since it is what makes the folder an experiment."""
    contents = {
        ASSIGNMENTS_FILE: as_line(assignments_header(plan)),
        OUTCOMES_FILE: as_line(OUTCOMES_HEADER),
        PLAN_FILE: plan_text(plan, seed),
    }
    check_range("The plan's size in bytes", len(contents[PLAN_FILE].encode()), high=MAX_PLAN_BYTES)
    if taken := [name for name in EXPERIMENT_FILES if os.path.lexists(folder / name)]:
        raise NeymanError(f"{folder} has {taken[0]} already, and init overwrites nothing. Choose another folder.")
    made = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in contents.items():
            create_file(folder / name, text, 0o600 if name == PLAN_FILE else 0o666)
            made.append(folder / name)
        sync_folder(folder.resolve().parent)
    except OSError as error:
        for path in made:
            path.unlink()
        raise NeymanError(f"Cannot make {error.filename or folder}: {error.strerror}.") from None
