import json

import numpy as np
import pytest
from pytest import approx

from neyman_cli import train
from neyman_cli.policies import network
from neyman_cli.policies.beliefs import Beliefs
from neyman_cli.policies.network import value_and_gradient
from neyman_cli.policies.problem import Objective, Problem

from command_line import error_of

SCENARIO = ["--scenario", "gaussian", "--arms", 5, "--batches", 4, "--batch-size", 50]


@pytest.mark.parametrize(("objective", "floor"), [(Objective(), 0), (Objective(k=2), 0.05), (Objective(weight=2), 0)])
def test_the_gradient_matches_finite_differences(objective, floor):
    rng = np.random.default_rng(0)
    problem = Problem(4, (3, 5, 2), floor, objective, Beliefs(*rng.uniform(0.5, 2, (3, 1, 4))))
    weights = [part + rng.normal(0, 0.2, part.shape) for part in network.initial_weights(rng)]
    episodes = rng.normal(size=(3, 6, 4)), rng.random((6, 4))
    for index, slope in enumerate(value_and_gradient(weights, problem, *episodes)[1]):
        step = 1e-6 * rng.normal(size=slope.shape)
        up, down = (
            value_and_gradient([*weights[:index], moved, *weights[index + 1 :]], problem, *episodes)[0]
            for moved in (weights[index] + step, weights[index] - step)
        )
        assert (up - down) / 2 == approx((slope * step).sum(), rel=1e-4, abs=1e-13)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    file = tmp_path_factory.mktemp("policy") / "policy.json"
    return file, train(scenario="gaussian", arms=5, batches=4, batch_size=50, steps=150, output=file)


def test_training_beats_thompson_on_fresh_runs(trained):
    _, thompson, _, learnt = (row["vs_uniform"] for row in trained[1].rows)
    assert learnt < thompson < 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (["--arms", 6], "5 arms, not 6"),
        (["--batches", 5], "4 batches of 50"),
        (["--floor", 0.1], "floor of 0"),
        (["--noise-var", 9], "prior sds"),
        (["--objective", "top-k"], "objective simple"),
    ],
)
def test_another_problem_is_refused(trained, change, cause):
    options = dict(zip(SCENARIO[::2], SCENARIO[1::2], strict=True)) | dict([change])
    words = [word for pair in options.items() for word in pair]
    assert cause in error_of("simulate", *words, "--policy", f"pg:file={trained[0]}")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "Upgrade"),
        ({"weights": [[1]]}, "damaged"),
        ({"problem": 3}, "damaged"),
        ({"format": "x"}, "not a"),
    ],
)
def test_a_bad_file_is_refused(trained, tmp_path, change, cause):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads(trained[0].read_text()) | change))
    assert cause in error_of("simulate", *SCENARIO, "--policy", f"pg:file={tmp_path / 'bad.json'}")
