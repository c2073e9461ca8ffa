"""Spread chunks of runs over threads or a cluster, and hand their results back in order."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

from neyman_cli.core.errors import check_range
from neyman_cli.core.progress import progress_bar
from neyman_cli.core.seeds import check_seed

MAX_RUNS = 100_000_000
MAX_THREADS = 1024

Part = TypeVar("Part")


@dataclass(frozen=True)
class Runs:
    """The options that both goals share. `reps` of None lets the goal choose."""

    reps: int | None = None
    seed: int = 0
    threads: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if self.reps is not None:
            check_range("--reps", self.reps, 2, MAX_RUNS)
        if self.threads is not None:
            check_range("--threads", self.threads, 1, MAX_THREADS)

    def map(self, work: Callable[[range], Part], reps: int, chunk_size: int) -> Iterator[Part]:
        """Call `work`, which must pickle, on each chunk. Chunks never depend on the threads, so neither do sums."""
        chunks = [range(start, min(start + chunk_size, reps)) for start in range(0, reps, chunk_size)]
        if self.scheduler:
            from neyman_cli.simulation.cluster import map_on_cluster

            parts = map_on_cluster(work, chunks, self.scheduler)
        else:
            parts = _map_on_threads(work, chunks, self.threads or os.cpu_count() or 1)
        with closing(parts), progress_bar("Simulating", reps) as advance:
            for chunk, part in zip(chunks, parts, strict=True):
                advance(len(chunk))
                yield part


def _map_on_threads(work: Callable[[range], Part], chunks: Sequence[range], threads: int) -> Generator[Part]:
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Part]] = deque()
    try:
        for chunk in chunks:
            pending.append(pool.submit(work, chunk))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
