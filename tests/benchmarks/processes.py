"""Time whole processes. This imports no numerical library, since a child's peak memory starts from its parent's."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
NEYMAN = Path(sys.executable).with_name("neyman")


class Cost(NamedTuple):
    seconds: float
    mebibytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.mebibytes:,.0f} MiB"


def run_once(command, **environment):
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.DEVNULL, stderr=errors, env=os.environ | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read().decode()}")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def best_of(*commands, rounds=5, patience=15):
    """Each command's fastest round. They take turns, so a busy spell hits all; slow ones get fewer rounds."""
    costs = [[] for _ in commands]
    for _ in range(rounds):
        for command, so_far in zip(commands, costs, strict=True):
            if sum(cost.seconds for cost in so_far) < patience:
                so_far.append(run_once(command))
    return [min(so_far) for so_far in costs]
