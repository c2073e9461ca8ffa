"""`experiment.toml`: what was decided before the first unit, and the secret seed."""

import json
import os
import sys
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.files import PLAN_FILE
from neyman_cli.core.specs import Spec
from neyman_cli.core.version import __version__
from neyman_cli.live.secret import Secret
from neyman_cli.results.result import Check

FORMAT = 2
MAX_PLAN_BYTES = 2**22
MAX_ARMS = 1000
MAX_BATCHES_OPENED = 2000  # with those past the plan
MAX_UNITS = 10_000_000
MAX_PROBABILITIES = 100_000_000  # units x arms, since each row holds every arm's probability

PREAMBLE = """\
# Keep this file private and backed up. Its seed tells every future assignment, and the experiment needs it.
# Do not edit it: `check` signs the settings.
"""

Shares = tuple[float, ...]


class DamageError(NeymanError):
    """A file is not as it was written. `audit` reports that as its finding; every other command refuses to go on."""

    def __init__(self, path: Path, line: int | None, cause: str, way_out: str = "Undo the edit") -> None:
        place = f"{path}, line {line}" if line else path
        super().__init__(f"{place}: {cause}. {way_out}, or restore the file from a backup.")
        self.path, self.line, self.cause = path, line, cause


class LivePlan(NamedTuple):
    """Exactly one of `design`, `policy` and `split` is set. The defaults are those of a format 1 folder."""

    arms: tuple[str, ...]  # the control first
    units: int
    format: int = FORMAT
    batch_sizes: tuple[int, ...] = ()
    design: str | None = None
    policy: str | None = None
    split: Shares = ()
    # Columns that each unit brings when it is assigned
    block: tuple[str, ...] = ()
    cluster: str | None = None
    balance: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()  # those of `balance` that hold labels, even if they look like numbers
    baselines: tuple[str, ...] = ()
    # Columns that are recorded later. The first drives the rule.
    measures: tuple[str, ...] = ("outcome",)
    outcomes: tuple[str, ...] = ("outcome",)  # what is estimated from them, as `analyze` takes it
    minimize: bool = False
    window: int | None = None  # in seconds
    defaults: tuple[list[Any], ...] = ()  # a measure, and its value for a unit that stays silent past the window
    # A policy's settings
    floor: float | None = None
    control_known: bool = False
    control_share: float | None = None  # None leaves it to the policy
    objective: str | None = None
    prior: tuple[list[float], ...] = ()  # each arm's mean, sd and noise sd
    trained_policy: str | None = None  # the content of the file that `pg` was given
    binary: bool = False  # whether the policy takes only outcomes of 0 and 1
    made_with: str = ""

    @property
    def grouped_by(self) -> tuple[str, ...]:
        """The columns that bear on the draw."""
        return tuple(dict.fromkeys([*self.block, *filter(None, [self.cluster]), *self.balance]))

    @property
    def traits(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.grouped_by, *self.baselines]))

    @property
    def learns_by_unit(self) -> bool:
        """Whether a two-arm rule is fed each outcome. Any other design works out each batch's split afresh."""
        return bool(self.design) and len(self.arms) == 2 and not self.grouped_by

    @property
    def share_columns(self) -> list[str]:
        return [f"p_{arm}" for arm in self.arms]

    @property
    def most_units(self) -> int:
        return min(MAX_UNITS, MAX_PROBABILITIES // len(self.arms))

    def default(self, measure: str) -> float | None:
        return next((value for name, value in self.defaults if name == measure), None)

    def batch_size(self, batch: int) -> int:
        """Of a batch counted from 1. Those past the plan are as large as the last planned one."""
        return self.batch_sizes[min(batch, len(self.batch_sizes)) - 1]


def spelled_out(spec: Spec) -> str:
    """With its defaults, so that a later release with other defaults still replays the experiment."""
    settings = ",".join(f"{name}={value}" for name, value in spec.values.items() if value is not None)
    return f"{spec.name}:{settings}" if settings else spec.name


def this_release() -> str:
    import platform

    return f"neyman {__version__} on {platform.system()} {platform.machine()}"


def plan_text(plan: LivePlan, seed: str) -> str:
    chosen = {name: value for name, value in plan._asdict().items() if value is not False and value not in (None, ())}
    settings = {"format": plan.format} | chosen
    entries = {**settings, "seed": seed, "check": _check(settings, Secret(seed))}
    # JSON spells these texts, numbers and lists as TOML does.
    return PREAMBLE + "".join(f"{name} = {json.dumps(v, ensure_ascii=False)}\n" for name, v in entries.items())


def read_plan(folder: str | os.PathLike[str]) -> tuple[LivePlan, Secret]:
    path = Path(folder, PLAN_FILE)
    settings = _parse(path)
    version = settings.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise NeymanError(f"{path} has format {version}, which is newer than this release reads. Upgrade neyman.")
    seed, check = settings.pop("seed", None), settings.pop("check", None)
    secret = Secret(str(seed))
    if check != _check(settings, secret):
        raise DamageError(path, None, "its settings or seed are not those that `neyman init` wrote")
    fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in settings.items()}
    if version == 1:
        fields["binary"] = fields.get("policy", "").startswith("oracle-")
    return LivePlan(**fields), secret


def seed_check(folder: Path) -> Check:
    """Copying, unzipping or cloning a folder can widen the permissions."""
    path = folder / PLAN_FILE
    if sys.platform == "win32":  # where a file's mode says nothing about who can read it
        command = f'icacls "{path}" /inheritance:r /grant:r "%USERNAME%":F'
        return Check("seed", "skipped", f"Whoever can read the folder can read the seed. To keep it private: {command}")
    if path.stat().st_mode & 0o044:
        return Check("seed", "warn", f"Others can read the seed, and foresee every assignment. Run: chmod 600 {path}")
    return Check("seed", "ok", f"Keep {path.name} private: it holds the secret seed.")


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PLAN_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        cause = f"{path.parent} is not an experiment: it has no {PLAN_FILE}"
        raise NeymanError(f"{cause}. Make one with `neyman init`.") from None
    except OSError as error:
        raise NeymanError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_PLAN_BYTES:
        raise DamageError(path, None, "it is far too large")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError):  # the parser's own message could quote the seed
        raise DamageError(path, None, "it is not valid TOML in UTF-8") from None


def _check(settings: dict[str, Any], secret: Secret) -> str:
    return secret.check(json.dumps(settings, sort_keys=True, default=str))
