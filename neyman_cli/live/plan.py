"""`experiment.toml`: what was decided before the first unit, its limits, and all that follows from the secret seed."""

import json
import platform
import tomllib
from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.files import PLAN_FILE
from neyman_cli.core.specs import Spec
from neyman_cli.core.version import __version__

MAX_ARMS = 1000
MAX_LABEL_LENGTH = 200
MAX_SEED_LENGTH = 1000
MAX_BATCHES_OPENED = 2000  # with those past the plan
MAX_PLANNED_UNITS = 10**12
MAX_UNITS = 10_000_000
MAX_PROBABILITIES = 100_000_000  # units x arms


def unit_limit(arms: int) -> int:
    return min(MAX_UNITS, MAX_PROBABILITIES // arms)


class DamageError(NeymanError):
    """`audit` reports it as its finding. Every other command refuses to go on."""

    def __init__(self, path: Path, line: int | None, cause: str, way_out: str = "Undo the edit") -> None:
        place = f"{path}, line {line}" if line else path
        super().__init__(f"{place}: {cause}. {way_out}, or restore the file from a backup.")
        self.path, self.line, self.cause = path, line, cause


CHECK_LENGTH = 13


class Secret:
    """Stored experiments depend on these bytes: never change them."""

    def __init__(self, seed: str) -> None:
        self._key = blake2b(seed.encode(), digest_size=32).digest()
        self._draws = blake2b(key=self._key, digest_size=8, person=b"draw")
        self._checks = blake2b(key=self._key, digest_size=6, person=b"check")

    def draw(self, position: int, probabilities: Sequence[float]) -> int:
        """The arm of the unit at this position."""
        hasher = self._draws.copy()
        hasher.update(b"%d" % position)
        return pick_arm((int.from_bytes(hasher.digest()) >> 11) * 2.0**-53, probabilities)

    def check(self, text: str) -> str:
        """A short signature. The leading letter keeps a spreadsheet from reading it as a number."""
        hasher = self._checks.copy()
        hasher.update(text.encode())
        return "x" + hasher.hexdigest()

    def tie_seed(self, batch: int) -> int:
        """A seed for a policy's tie-breaking, which tells nothing about the draws."""
        return int.from_bytes(blake2b(b"%d" % batch, key=self._key, digest_size=8, person=b"ties").digest()) >> 1


def pick_arm(uniform: float, probabilities: Sequence[float]) -> int:
    """The first arm whose cumulative probability exceeds `uniform`, which is never one at probability 0."""
    total = 0.0
    for arm, p in enumerate(probabilities):
        total += p
        if uniform < total:
            return arm
    return max(arm for arm, p in enumerate(probabilities) if p > 0)  # the sum was rounded to just under 1


FORMAT = 1
MAX_PLAN_BYTES = 2**22

PREAMBLE = """\
# Keep this file private and backed up. Its seed tells every future assignment, and the experiment needs it.
# Do not edit it: `check` signs the settings.
"""


class Plan(NamedTuple):
    """Exactly one of `design`, `policy` and `split` is set."""

    arms: tuple[str, ...]  # the control first
    units: int
    batch_sizes: tuple[int, ...] = ()
    design: str | None = None
    policy: str | None = None
    split: tuple[float, ...] = ()
    floor: float | None = None
    objective: str | None = None
    minimize: bool = False
    prior: tuple[list[float], ...] = ()  # each arm's mean, sd and noise sd
    made_with: str = ""
    trained_policy: str | None = None  # the content of the file that `pg` was given

    def batch_size(self, batch: int) -> int:
        """Of a batch counted from 1. Those past the plan are as large as the last planned one."""
        return self.batch_sizes[min(batch, len(self.batch_sizes)) - 1]

    def public(self) -> dict[str, Any]:
        """As results show it."""
        shown = {name: list(v) if isinstance(v, tuple) else v for name, v in self._asdict().items()}
        return {name: value for name, value in shown.items() if name != "trained_policy"}


def spelled_out(spec: Spec) -> str:
    """With its defaults, so that a later release with other defaults still replays the experiment."""
    settings = ",".join(f"{name}={value}" for name, value in spec.values.items() if value is not None)
    return f"{spec.name}:{settings}" if settings else spec.name


def this_release() -> str:
    return f"neyman {__version__} on {platform.system()} {platform.machine()}"


def plan_text(plan: Plan, seed: str) -> str:
    settings = {"format": FORMAT, **{name: v for name, v in plan._asdict().items() if v not in (None, ())}}
    entries = {**settings, "seed": seed, "check": _check(settings, Secret(seed))}
    # JSON spells these texts, numbers and lists as TOML does.
    return PREAMBLE + "".join(f"{name} = {json.dumps(v, ensure_ascii=False)}\n" for name, v in entries.items())


def read_plan(folder: Path) -> tuple[Plan, Secret]:
    path = folder / PLAN_FILE
    settings = _parse(path)
    version = settings.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise NeymanError(f"{path} has format {version}, which is newer than this release reads. Upgrade neyman.")
    seed, check = settings.pop("seed", None), settings.pop("check", None)
    secret = Secret(str(seed))
    if check != _check(settings, secret):
        raise DamageError(path, None, "its settings or seed are not those that `neyman init` wrote")
    del settings["format"]
    fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in settings.items()}
    return Plan(**fields), secret


def _parse(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise NeymanError(f"{path.parent} is not an experiment: it has no {PLAN_FILE}. Make one with `neyman init`.")
    if path.stat().st_size > MAX_PLAN_BYTES:
        raise DamageError(path, None, "it is far too large")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError):  # the parser's own message could quote the seed
        raise DamageError(path, None, "it is not valid TOML in UTF-8") from None


def _check(settings: dict[str, Any], secret: Secret) -> str:
    return secret.check(json.dumps(settings, sort_keys=True, default=str))
