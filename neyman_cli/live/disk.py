"""Getting bytes onto the disk, not just into its cache."""

import os
from pathlib import Path
from typing import IO


def sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Make the creation or removal of a file last. Windows cannot open a folder, and needs no such step."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def create_file(path: Path, text: str, mode: int = 0o666) -> None:
    """Write a file that must not exist yet. It has its permissions from the first byte on."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        try:
            file.write(text.encode())
            sync(file)
        except OSError:
            path.unlink()
            raise
    sync_folder(path.parent)
