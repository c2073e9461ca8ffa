"""Chunks of runs on a Dask cluster. Dask places them, and runs again those of a worker that dies."""

import hashlib
import logging
import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.version import __version__

CONNECT_SECONDS = 5
WORKER_WAIT_SECONDS = 20
CHUNKS_IN_FLIGHT = 2048


def map_on_cluster(work: Callable[[range], Any], chunks: Sequence[range], address: str) -> Generator[Any]:
    with _connect(address) as client:
        # A task, not scattered data: the scheduler can then make it again if the worker that held it dies.
        payload = client.submit(bytes, pickle.dumps(work), pure=False)
        pending: deque[Any] = deque()
        for chunk in chunks:
            pending.append(client.submit(_run_chunk, _build(), payload, chunk, pure=False))
            if len(pending) > CHUNKS_IN_FLIGHT:
                yield _result(client, pending.popleft(), address)
        while pending:
            yield _result(client, pending.popleft(), address)


def _run_chunk(build: str, payload: bytes, chunk: range) -> Any:
    """Runs on a worker. Every chunk checks the version, since a worker may join at any time."""
    if build != _build():
        raise NeymanError(f"A worker has neyman {_build()}, and this is {build}. Install the same version everywhere.")
    return pickle.loads(payload)(chunk)


@cache
def _build() -> str:
    """The version, with a digest of the source that tells two checkouts of one version apart."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    digest = hashlib.sha256("".join(path.read_text(encoding="utf-8") for path in sources).encode())
    return f"{__version__} ({digest.hexdigest()[:8]})"


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise NeymanError('--scheduler needs Dask. In a copy of the project, run: pip install ".[cluster]"') from None
    try:
        with _quiet_dask():
            try:
                client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise NeymanError(
                    f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
                ) from None
            with client:
                yield client
    except NeymanError:
        raise
    except Exception as error:  # whatever a worker or the network raised
        lost = "scheduler-connection-lost" in str(error)
        cause = "its scheduler went away." if lost else f"{type(error).__name__}: {str(error)[:300]}"
        raise NeymanError(
            f"The cluster at {address} failed: {cause}\n"
            f"The scheduler and every worker need neyman {__version__}, and must stay up."
        ) from None


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs tracebacks for faults that are reported here in a line. Some of its loggers have their own level."""
    names = [name for name in list(logging.root.manager.loggerDict) if name.split(".")[0] == "distributed"]
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    try:
        for logger in levels:
            logger.setLevel(logging.CRITICAL + 1)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _result(client: Any, future: Any, address: str) -> Any:
    """Wait for as long as the cluster has workers."""
    last_worker_seen = time.monotonic()
    while True:
        try:
            return future.result(timeout=1)
        except TimeoutError:
            if client.nthreads(callback_timeout=WORKER_WAIT_SECONDS):
                last_worker_seen = time.monotonic()
        if time.monotonic() - last_worker_seen > WORKER_WAIT_SECONDS:
            raise NeymanError(f"The scheduler at {address} has no workers. Start some with `dask worker {address}`.")
