"""`init`: check the plan and make the folder."""

import json
import math
import os
import secrets
from collections.abc import Sequence
from pathlib import Path

from neyman_cli.designs import configure_design, parse_design
from neyman_cli.designs.problem import Problem
from neyman_cli.errors import NeymanError, check_range
from neyman_cli.files import EXPERIMENT_FILES
from neyman_cli.live.arms import check_arms, control_first
from neyman_cli.live.disk import create_file, sync_folder
from neyman_cli.live.folder import FolderName
from neyman_cli.live.inputs import check_text
from neyman_cli.live.limits import MAX_BATCHES, MAX_PLANNED_UNITS, MAX_SEED_LENGTH
from neyman_cli.live.logfile import as_line
from neyman_cli.live.plan import MAX_PLAN_BYTES, PLAN_FILE, Plan, plan_text, this_release
from neyman_cli.live.rows import ASSIGNMENTS_FILE, OUTCOMES_FILE, OUTCOMES_HEADER, assignments_header
from neyman_cli.results import Result
from neyman_cli.specs import Spec

# The default floor reserves this part of each batch for equal shares, and more if an arm would get too few units.
RESERVED_SHARE = 0.1
MOST_RESERVED_SHARE = 0.5
LEAST_EXPECTED_UNITS = 2
GUESSABLE_SEED_LENGTH = 16


def init(
    folder: FolderName,
    *,
    arms: Sequence[str],
    units: int | None = None,
    batch_sizes: Sequence[int] = (),
    design: str | None = None,
    policy: str | None = None,
    split: Sequence[float] = (),
    floor: float | None = None,
    objective: str | None = None,
    control: str | None = None,
    minimize: bool = False,
    seed: int | str | None = None,
) -> Result:
    """Make an experiment folder for `units` units, or for batches of `batch_sizes`.

    With no `design`, `policy` or `split`, batches use rho-plus, two arms use guarded, and more get equal shares.
    The seed is a fresh secret unless one is given.
    """
    notes: list[str] = []
    labels = check_arms(arms)
    order = control_first(labels, control, notes)
    sizes = tuple(_whole("--batch-sizes", size) for size in batch_sizes)
    plan = Plan(tuple(labels[arm] for arm in order), _planned_units(units, sizes), sizes, minimize=bool(minimize))
    if sum(map(bool, (design, policy, len(split)))) > 1:
        raise NeymanError("Give only one of --design, --policy and --split.")
    if policy or (sizes and not design and not len(split)):
        plan = _with_policy(plan, policy or "rho-plus", floor, objective or "simple")
    elif floor is not None or objective:
        raise NeymanError("--floor and --objective belong to a batch policy. Give --batch-sizes, or leave them out.")
    elif design or (len(labels) == 2 and not len(split)):
        plan = _with_design(plan, design or "guarded")
    else:
        plan = plan._replace(split=_shares(split if len(split) else [1] * len(labels), order))
    _create(Path(folder), plan._replace(made_with=this_release()), _seed_text(seed, notes))
    options = {"folder": str(folder), **plan.public(), "control": plan.arms[0]}
    del options["made_with"]
    rows = [{"arm": arm, "control": index == 0} for index, arm in enumerate(plan.arms)]
    return Result("init", options, {"arms": rows}, notes)


def default_floor(arms: int, batch_sizes: Sequence[int]) -> float:
    """The least share of any arm. The first batch is split equally, so its size does not matter."""
    needed = LEAST_EXPECTED_UNITS / min(batch_sizes[1:] or batch_sizes)
    return min(max(RESERVED_SHARE / arms, needed), MOST_RESERVED_SHARE / arms)


def _whole(option: str, value: int) -> int:
    check_range(option, value, 1, MAX_PLANNED_UNITS)
    if value != int(value):
        raise NeymanError(f"{option} must be whole, not {value}.")
    return int(value)


def _planned_units(units: int | None, sizes: tuple[int, ...]) -> int:
    if not sizes:
        if units is None:
            raise NeymanError("Give the planned size, with --units or --batch-sizes. `neyman plan` helps to choose it.")
        return _whole("--units", units)
    check_range("The number of batches", len(sizes), 1, MAX_BATCHES)
    if units not in (None, sum(sizes)):
        raise NeymanError(f"--units is {units:,}, but the batches hold {sum(sizes):,}. Leave --units out.")
    return sum(sizes)


def _with_design(plan: Plan, design: str) -> Plan:
    spec = parse_design(design)
    if len(plan.arms) != 2:
        raise NeymanError(
            f"The design {spec.name} is for two arms, not {len(plan.arms)}. "
            "Give fixed shares with --split, or --batch-sizes for a policy that seeks the best arm."
        )
    configure_design(spec, Problem(plan.units))
    return plan._replace(design=_spelled_out(spec))


def _with_policy(plan: Plan, policy: str, floor: float | None, objective: str) -> Plan:
    from neyman_cli.live.batches import check_policy

    if not plan.batch_sizes:
        raise NeymanError("A policy splits batches. Give --batch-sizes, or --split for fixed shares.")
    floor = default_floor(len(plan.arms), plan.batch_sizes) if floor is None else float(floor)
    plan = plan._replace(policy=policy, floor=floor, objective=objective)
    spec = check_policy(plan)
    if file := spec.values.pop("file", None):
        plan = plan._replace(trained_policy=json.dumps(json.loads(Path(file).read_bytes())))
    return plan._replace(policy=_spelled_out(spec))


def _spelled_out(spec: Spec) -> str:
    """With its defaults, so that a later release with other defaults still replays the experiment."""
    settings = ",".join(f"{name}={value}" for name, value in spec.values.items() if value is not None)
    return f"{spec.name}:{settings}" if settings else spec.name


def _shares(split: Sequence[float], order: list[int]) -> tuple[float, ...]:
    if len(split) != len(order):
        raise NeymanError(f"--split has {len(split)} shares for {len(order)} arms. Give one for each, as in --arms.")
    for share in split:
        check_range("Each share of --split", share, 0, 1e15)
    total = math.fsum(split)
    if sum(share > 0 for share in split) < 2:
        raise NeymanError("--split must give a share above 0 to at least two arms.")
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
