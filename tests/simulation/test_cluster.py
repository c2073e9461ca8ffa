"""A real Dask scheduler and workers, on loopback."""

import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client

import neyman_cli
from neyman_cli import NeymanError, simulate
from neyman_cli.simulation import cluster

from command_line import SAMPLES

EFFECT = {"data": SAMPLES / "outcomes.csv", "design": "guarded", "estimator": "ht"}


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        file = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", 0, "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def start(self, *arguments, **environment):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *map(str, arguments), *local]
        process = subprocess.Popen(command, cwd=self.folder, env=os.environ | environment, stderr=subprocess.DEVNULL)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def add_workers(self, count, **environment):
        workers = [
            self.start("worker", self.address, "--nthreads", 1, "--no-nanny", **environment) for _ in range(count)
        ]
        self.client.wait_for_workers(count, timeout=60)
        return workers


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def dask(tmp_path):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack)


def test_results_equal_local_ones_even_when_a_worker_dies(dask):
    best_arm = {"data": SAMPLES / "batches.csv", "policy": ["uniform", "thompson"], "reps": 600}
    local = [simulate(**options).to_json() for options in (best_arm, EFFECT | {"reps": 60_000})]
    workers = dask.add_workers(2)
    assert simulate(**best_arm, scheduler=dask.address).to_json() == local[0]
    waves = {"data": SAMPLES / "trial.csv", "design": "guarded", "batches": 2, "covariates": "baseline", "reps": 8}
    assert simulate(**waves, scheduler=dask.address).to_json() == simulate(**waves).to_json()
    wait_until(lambda: not any(dask.client.has_what().values()))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(simulate, **EFFECT, reps=60_000, scheduler=dask.address)
        wait_until(lambda: min(map(len, dask.client.has_what().values())) > 1)
        workers[0].kill()
        assert not running.done()
        assert running.result(timeout=120).to_json() == local[1]


def test_no_workers_then_a_worker_on_another_version(dask, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_WAIT_SECONDS", 1)
    with pytest.raises(NeymanError, match="has no workers"):
        simulate(**EFFECT, scheduler=dask.address)
    copy = tmp_path / "other" / "neyman_cli"
    shutil.copytree(Path(neyman_cli.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "core" / "version.py").write_text('__version__ = "0.0.1"\n')
    dask.add_workers(1, PYTHONPATH=str(copy.parent))
    with pytest.raises(NeymanError, match=r"A worker has neyman 0\.0\.1"):
        simulate(**EFFECT, scheduler=dask.address)


def test_a_scheduler_that_dies(dask, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(simulate, **EFFECT, scheduler=dask.address)
        wait_until(lambda: dask.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        dask.client.close()
        dask.scheduler.kill()
        with pytest.raises(NeymanError, match="must stay up"):
            running.result(timeout=60)
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


def test_no_scheduler_and_no_dask(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(NeymanError, match="No Dask scheduler answers"):
            simulate(**EFFECT, scheduler=address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(NeymanError, match=r"\[cluster\]"):
        simulate(**EFFECT, scheduler=address)
