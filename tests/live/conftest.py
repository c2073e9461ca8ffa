import shutil

import numpy as np
import pytest

import neyman_cli as api
from neyman_cli.live import folder as folders
from neyman_cli.live.cells import assignments_layout, header_line, outcomes_layout
from neyman_cli.live.plan import plan_text, read_plan

SEED = "a seed for the tests"


def start(folder, form=2, **options):
    api.init(folder, **({"arms": ["control", "treatment"], "units": 100_000, "seed": SEED} | options))
    if form == 1:
        plan = read_plan(folder)[0]._replace(format=1)
        (folder / "experiment.toml").write_text(plan_text(plan, SEED))
        (folder / "assignments.csv").write_text(header_line(assignments_layout(plan)))
        (folder / "outcomes.csv").write_text(header_line(outcomes_layout(plan)))
    return folder


@pytest.fixture(name="start")
def start_fixture():
    return start


@pytest.fixture(scope="session", params=[1, 2], ids=["format 1", "format 2"])
def form(request):
    return request.param


@pytest.fixture
def trial(tmp_path):
    """An empty two-arm experiment."""
    return start(tmp_path / "trial")


@pytest.fixture(scope="session")
def original(tmp_path_factory, form):
    folder, rng, waiting = start(tmp_path_factory.mktemp("original"), form), np.random.default_rng(0), []
    for wave in range(8):
        for row in waiting:
            api.record(folder, row["unit"], round(rng.normal(10, 3 if row["arm"] == "treatment" else 1), 2))
        if wave == 5:
            api.record(folder, "003", 11.5, correct=True)
        waiting = api.assign(folder, *(f"{5 * wave + unit:03}" for unit in range(5))).rows
    return folder


@pytest.fixture
def running(original, tmp_path):
    """40 units, assigned in fives, of which the last five are pending and one has been corrected. In each format."""
    folder = shutil.copytree(original, tmp_path / "trial")
    api.assign(folder, "000")  # which brings the copy's index up to date
    return folder


class Clock:
    now = 1_700_000_000

    def wait(self, days):
        self.now += int(days * 86400)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(folders, "clock", lambda: clock.now)
    return clock
