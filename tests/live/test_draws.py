import hashlib

import numpy as np
import pytest

import neyman_cli as api
from neyman_cli.live.secret import Secret, pick_arm

from command_line import json_of, neyman


def test_a_draw_follows_the_documented_recipe():
    key = hashlib.blake2b(b"open sesame", digest_size=32).digest()
    for position in range(1, 200):
        digest = hashlib.blake2b(str(position).encode(), key=key, digest_size=8, person=b"draw").digest()
        uniform = (int.from_bytes(digest, "big") >> 11) / 2**53
        assert Secret("open sesame").draw(position, (0.25, 0.5, 0.25)) == (uniform >= 0.25) + (uniform >= 0.75)


def test_draws_have_their_probabilities_and_no_memory():
    secret, shares = Secret("0"), np.array([0.1, 0.0, 0.6, 0.3])
    arms = np.array([secret.draw(position, shares.tolist()) for position in range(1, 40_001)])
    counts = np.bincount(arms, minlength=4)
    assert np.all(np.abs(counts - len(arms) * shares) <= 4 * np.sqrt(len(arms) * shares * (1 - shares)))
    assert abs(np.corrcoef(arms[1:], arms[:-1])[0, 1]) < 4 / np.sqrt(len(arms))


@pytest.mark.parametrize("uniform", [0.0, 0.1, 0.5, 1 - 2**-53])
@pytest.mark.parametrize("shares", [(0, 1), (1, 0), (0.5, 0, 0.5), (0, *[0.1] * 10, 0)])
def test_an_arm_at_probability_zero_is_never_picked(uniform, shares):
    assert shares[pick_arm(uniform, shares)] > 0


def test_each_experiment_gets_its_own_secret(tmp_path):
    for name in "ab":
        api.init(tmp_path / name, arms=["a", "b"], units=100)
    assert api.assign(tmp_path / "a", *range(100)).rows != api.assign(tmp_path / "b", *range(100)).rows


def test_several_ids_get_the_same_arms_as_single_calls(tmp_path, start, form):
    for name in "ab":
        start(tmp_path / name, form, arms=["a", "b"])
        for unit in api.assign(tmp_path / name, *range(12)).rows:
            api.record(tmp_path / name, unit["unit"], int(unit["unit"]) * (unit["arm"] == "b"))
    api.assign(tmp_path / "a", *range(30))
    for unit in range(30):
        api.assign(tmp_path / "b", unit)
    assert api.export(tmp_path / "a").to_frame().equals(api.export(tmp_path / "b").to_frame())


def test_the_seed_is_only_in_a_private_file(tmp_path):
    folder, seed = tmp_path / "trial", "918273645546372819"
    said = [str(json_of("init", folder, "--arms", "a,b", "--units", 9, "--seed", seed))]
    calls = [
        ("assign", "u1", "u2"),
        ("record", "u1", 3),
        ("record", "u2", 1),
        ("status",),
        ("audit",),
        ("export",),
        ("analyze",),
    ]
    for form in ("table", "json", "csv", "markdown"):
        said += [neyman(command, folder, *rest, "--format", form).output for command, *rest in calls]
    plan = folder / "experiment.toml"
    assert plan.stat().st_mode & 0o777 == 0o600
    assert [file for file in folder.rglob("*") if file.is_file() and seed.encode() in file.read_bytes()] == [plan]
    plan.write_text(plan.read_text() + f"[{seed}]\n[{seed}]\n")
    said.append(neyman("status", folder).output)
    assert "not valid TOML" in said[-1]
    assert seed not in "".join(said)
