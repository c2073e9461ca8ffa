"""Getting bytes onto the disk, not just into its cache, and keeping other callers out meanwhile."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from neyman_cli.core.files import sync_folder

READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


def write_all(file: IO[bytes], content: bytes) -> None:
    """To an unbuffered file, which may take only a part at a time."""
    rest = memoryview(content)
    while rest:
        rest = rest[os.write(file.fileno(), rest) :]


def sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def create_file(path: Path, text: str, mode: int = 0o666) -> None:
    """Write a file that must not exist yet. It has its permissions from the first byte on. A failure leaves none."""
    file = open(path, "xb", buffering=0, opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    try:
        with file:
            write_all(file, text.encode())
            sync(file)
    except OSError:
        path.unlink()
        raise
    sync_folder(path.parent)


def overwrite(path: Path, text: str) -> None:
    """In place, so that a full disk does not stop it, and no moment leaves the file empty."""
    with open(path, "r+b", opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o666)) as file:
        file.write(text.encode())
        file.truncate()


_held: set[IO[bytes]] = set()


@contextmanager
def locked(path: Path) -> Iterator[bool]:
    """Wait for other processes and threads. Yields False, without a lock, if the file cannot be written."""
    try:
        file = path.open("ab", buffering=0)
    except OSError as error:
        if error.errno not in READ_ONLY:
            raise
        file = None
    if file is None:
        yield False
        return
    _held.add(file)
    try:
        with file, _lock(file):
            yield True
    finally:
        _held.discard(file)


if sys.platform == "win32":
    import locket

    def _lock(file: IO[bytes]) -> locket.Lock:
        return locket.lock_file(file.name)

else:
    import fcntl

    @contextmanager
    def _lock(file: IO[bytes]) -> Iterator[None]:
        """Each caller opens the file anew, so this shuts out threads too, and a forked child inherits no mutex."""
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            with suppress(ValueError):  # closed by a fork
                fcntl.flock(file, fcntl.LOCK_UN)

    def _let_go() -> None:
        """A child's copy of the descriptor would keep the lock alive after its parent's death."""
        while _held:
            _held.pop().close()

    os.register_at_fork(after_in_child=_let_go)
