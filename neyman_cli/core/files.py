"""Writing users' files so that a failure loses nothing."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.sources import Data, as_file

Destination = str | os.PathLike[str]

PLAN_FILE = "experiment.toml"
ASSIGNMENTS_FILE = "assignments.csv"
OUTCOMES_FILE = "outcomes.csv"
LOSSES_FILE = "losses.csv"
EXPERIMENT_FILES = (PLAN_FILE, ASSIGNMENTS_FILE, OUTCOMES_FILE, LOSSES_FILE)


@contextmanager
def atomic_output(destination: Destination) -> Iterator[Path]:
    """Yield a path to write to. The destination gets its whole content on success, and is untouched otherwise."""
    import shutil
    import tempfile

    target = Path(destination).resolve()
    try:
        if target.exists() and not target.is_file():
            raise NeymanError(f"Cannot write {destination}: it is not an ordinary file.")
        with tempfile.TemporaryDirectory(prefix=".neyman-", dir=target.parent) as folder:
            draft = Path(folder, Path(destination).name)
            yield draft
            with open(draft, "rb+") as written:  # Windows syncs only what is open for writing
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
            sync_folder(target.parent)
    except OSError as error:
        raise NeymanError(f"Cannot write {destination}: {error.strerror or error}.") from None


def sync_folder(folder: Path) -> None:
    """Make a new name last through a power cut. Windows and some network drives cannot, and need not, do this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def check_destination(destination: Destination | None, inputs: Iterable[Data | None]) -> None:
    """Refuse, before any work is done, an output that has no folder or that would replace an input or a record."""
    if destination is None:
        return
    target = Path(destination).resolve()
    if not target.parent.is_dir():
        raise NeymanError(f"Cannot write {destination}: the folder {Path(destination).parent} does not exist.")
    if target.name in EXPERIMENT_FILES and target.with_name(PLAN_FILE).exists():
        raise NeymanError(f"Writing {destination} would overwrite an experiment's record. Choose another name.")
    for file in (as_file(data) for data in inputs if data is not None):
        if file and target.exists() and _is_read_from(target, str(file)):
            raise NeymanError(f"Writing {destination} would overwrite an input. Choose another name.")


def _is_read_from(target: Path, source: str) -> bool:
    if source == "-":
        return os.path.samestat(target.stat(), os.fstat(0))
    return os.path.exists(source) and target.samefile(source)
