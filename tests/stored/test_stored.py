import shutil
from pathlib import Path

import pytest
from pytest import approx

import neyman_cli as api

from command_line import SAMPLES

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.mark.parametrize(
    ("name", "next_arms", "estimate"),
    [
        ("two_arms", "control control treatment treatment treatment control", -1.0308619739787162),
        ("batches", "sms sms control email email email", -0.43485900422540835),
    ],
)
def test_an_experiment_replays_and_goes_on_with_the_same_draws(tmp_path, name, next_arms, estimate):
    folder = shutil.copytree(FORMAT_1 / name, tmp_path / name)
    assert api.audit(folder).failures == []
    assert [row["arm"] for row in api.assign(folder, *"abcdef").rows] == next_arms.split()
    api.record(folder, rest_missing=True)
    assert api.analyze(folder).rows[0]["estimate"] == approx(estimate)


def test_a_policy_gives_the_same_split():
    policy = f"pg:file={FORMAT_1 / 'policy.json'}"
    rows = api.allocate(beliefs=SAMPLES / "beliefs.csv", batches_left=3, batch_size=400, policy=policy).rows
    assert [row["share"] for row in rows] == approx([0.279365, 0.278455, 0.000940, 0.173492, 0.267748], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "figure"),
    [
        ("analyze", "+0.085"),
        ("allocate", "179"),
        ("plan", "2,264"),
        ("effect", "40 units"),
        ("best_arm", "84%"),
        ("status", "30 of 40"),
    ],
)
def test_a_result_opens_whole(name, figure):
    assert figure in api.render(api.report(FORMAT_1 / "results" / f"{name}.json"), "html")
