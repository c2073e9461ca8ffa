"""`init`: check the plan and make the folder."""

import os
import secrets
from pathlib import Path

import msgspec

from neyman_cli.commands.command import command
from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.core.files import ASSIGNMENTS_FILE, EXPERIMENT_FILES, OUTCOMES_FILE, PLAN_FILE, sync_folder
from neyman_cli.live.cells import assignments_layout, header_line, outcomes_layout
from neyman_cli.live.disk import create_file
from neyman_cli.live.files import ACKNOWLEDGED_FILE
from neyman_cli.live.folder import open_folder
from neyman_cli.live.inputs import check_text
from neyman_cli.live.plan import MAX_PLAN_BYTES, LivePlan, plan_text
from neyman_cli.live.planning import make_plan
from neyman_cli.options.live import InitOptions
from neyman_cli.results.live import InitArm, InitResult, PlanShown

GUESSABLE_SEED_LENGTH = 16
MAX_SEED_LENGTH = 1000


@command(InitOptions)
def init(options: InitOptions) -> InitResult:
    """Make an experiment folder for `units` units, or for batches of `batch_sizes`.

    With no `design`, `policy` or `split`, batches use rho-plus, and two arms use guarded unless they have blocks,
    clusters or balanced columns. Any other plan gets equal shares. The seed is a fresh secret unless one is given.

    Example:
        neyman.init("trial", arms=["control", "treatment"], units=2000, block=["region"])
    """
    notes: list[str] = []
    plan = make_plan(options, notes)
    _create(Path(options.folder), plan, _seed_text(options.seed, notes))
    with open_folder(options.folder) as folder:
        folder.whole()  # which starts the index
    notes += [folder.seed.detail] * (folder.seed.status != "ok")
    shown = msgspec.to_builtins(msgspec.convert(plan._asdict(), PlanShown))
    recorded = options.recorded("folder", "beliefs") | shown | {"control": plan.arms[0]}
    return InitResult(options=recorded, arms=[InitArm(arm, arm == plan.arms[0]) for arm in plan.arms], notes=notes)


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


def _create(folder: Path, plan: LivePlan, seed: str) -> None:
    """The plan comes last, since it is what makes the folder an experiment."""
    contents = {
        ASSIGNMENTS_FILE: header_line(assignments_layout(plan)),
        OUTCOMES_FILE: header_line(outcomes_layout(plan)),
        PLAN_FILE: plan_text(plan, seed),
    }
    check_range("The plan's size in bytes", len(contents[PLAN_FILE].encode()), high=MAX_PLAN_BYTES)
    made = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        present = [name for name in EXPERIMENT_FILES if os.path.lexists(folder / name)]
        if taken := [name for name in present if not _is_unfinished(folder / name, contents.get(name, ""))]:
            raise NeymanError(f"{folder} has {taken[0]} already, and init overwrites nothing. Choose another folder.")
        for name in (*present, ACKNOWLEDGED_FILE):
            (folder / name).unlink(missing_ok=True)
        for name, text in contents.items():
            create_file(folder / name, text, 0o600 if name == PLAN_FILE else 0o666)
            made.append(folder / name)
        sync_folder(folder.resolve().parent)
    except OSError as error:
        for path in made:
            path.unlink()
        raise NeymanError(f"Cannot make {error.filename or folder}: {error.strerror}.") from None


def _is_unfinished(path: Path, header: str) -> bool:
    """Whether it holds no more than the header that an `init` which was killed may have left."""
    if path.name == PLAN_FILE or path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return header.encode().startswith(file.read(len(header.encode()) + 1))
