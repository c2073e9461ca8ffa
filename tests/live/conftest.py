import shutil

import numpy as np
import pytest

import neyman_cli as api


def start(folder):
    api.init(folder, arms=["control", "treatment"], units=100_000, seed="a seed for the tests")
    return folder


@pytest.fixture
def trial(tmp_path):
    """An empty two-arm experiment."""
    return start(tmp_path / "trial")


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    folder, rng, waiting = start(tmp_path_factory.mktemp("original")), np.random.default_rng(0), []
    for wave in range(8):
        for row in waiting:
            api.record(folder, row["unit"], round(rng.normal(10, 3 if row["arm"] == "treatment" else 1), 2))
        if wave == 5:
            api.record(folder, "003", 11.5, correct=True)
        waiting = api.assign(folder, *(f"{5 * wave + unit:03}" for unit in range(5))).rows
    return folder


@pytest.fixture
def running(original, tmp_path):
    """40 units, assigned in fives, of which the last five are pending and one has been corrected."""
    folder = shutil.copytree(original, tmp_path / "trial")
    api.assign(folder, "000")  # which brings the copy's index up to date
    return folder
