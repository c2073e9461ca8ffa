import shutil
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import neyman_cli as api

from command_line import SAMPLES

FORMAT_1 = Path(__file__).parent / "format_1"
FORMAT_2 = FORMAT_1.with_name("format_2")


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


@pytest.mark.parametrize(
    ("name", "traits", "units", "next_arms"),
    [
        ("window", [], 32, "co tr tr co co tr tr tr co co co tr"),
        ("sites", ["site"], 14, "co tr co tr co co co co tr co co co"),
        ("balanced", ["site", "income"], 14, "co lo ca lo ca co ca lo ca lo co co"),
        ("villages", ["region", "village", "income"], 36, "lo co ca lo co lo"),
        ("policy", [], 24, "ca lo lo co co ca co co co lo ca ca"),
    ],
)
def test_format_2_replays_and_goes_on_with_the_same_draws(tmp_path, name, traits, units, next_arms):
    """Six units come in a roster, and then, unless the shares allow only rosters, six one at a time."""
    folder = shutil.copytree(FORMAT_2 / name, tmp_path / name)
    assert (api.audit(folder).failures, api.status(folder)["assigned"]) == ([], units)
    columns = {"unit": list("abcdefghijkl"), "site": "a", "region": "north", "village": range(50, 62)}
    new = pd.DataFrame(columns | {"income": [400 + 7 * row**2 % 90 for row in range(12)]})
    rows = api.assign(folder, from_=new[:6]).rows
    for _, unit in new[6:].iterrows() if name != "villages" else ():
        rows += api.assign(folder, unit["unit"], set=unit[traits].to_dict(), without_outcomes=True).rows
    assert " ".join(row["arm"][:2] for row in rows) == next_arms
    assert not api.audit(folder).failures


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
