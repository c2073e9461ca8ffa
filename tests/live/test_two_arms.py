import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import neyman_cli as api
from neyman_cli.designs.registry import DESIGNS, needs_truth
from neyman_cli.live import format_1, ledger

from command_line import SAMPLES, error_of, json_of, neyman, save_columns

LIVE_DESIGNS = [name for name in DESIGNS if not needs_truth(name)]


def record_all(folder, ids, outcomes, **options):
    return api.record(folder, from_=pd.DataFrame({"unit": list(ids), "outcome": list(outcomes)}), **options)


def p_treatment(folder, unit):
    (row,) = api.assign(folder, unit).rows
    return row["p_drawn"] if row["arm"] == "treatment" else 1 - row["p_drawn"]


def test_the_output_suits_a_shell_script(trial, tmp_path):
    arm = neyman("assign", trial, "u1").stdout
    assert arm in ("control\n", "treatment\n")
    assert neyman("assign", trial, "--from", save_columns(tmp_path / "one.csv", unit=["u1"])).stdout == f"u1\t{arm}"
    assert neyman("assign", trial, "u1", "u1").stdout == f"u1\t{arm}" * 2


def test_single_calls_load_no_heavy_library(trial):
    script = (
        "import sys; from neyman_cli.cli.main import main\n"
        "for words in (['assign', sys.argv[1], 'u'], ['record', sys.argv[1], 'u', '-1']):\n"
        "    sys.argv[1:] = words\n"
        "    try: main()\n"
        "    except SystemExit as exit: assert not exit.code\n"
        "assert not {'numpy', 'pyarrow', 'rich.console'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, trial], check=True, capture_output=True)


def test_reruns_leave_the_files_as_they_are(running):
    before = [(running / name).read_bytes() for name in ("assignments.csv", "outcomes.csv")]
    assert api.assign(running, "003", " 004 ")["new"] == 0
    assert api.record(running, "003", "11.50").rows == [{"new": 0, "corrected": 0, "missing": 0, "unchanged": 1}]
    assert "--correct" in error_of("record", running, "003", 12)
    assert [(running / name).read_bytes() for name in ("assignments.csv", "outcomes.csv")] == before


def test_ids_are_text_and_stay_text(trial):
    ids = ["007", "7", "NA", "=1+1", "'=1+1", "-5", 'a,"b"', "José", "x123456789abc"]
    first = api.assign(trial, *ids).rows
    shutil.rmtree(trial / ".index")
    assert api.assign(trial, *ids).rows == first
    assert [row["unit"] for row in first] == ids
    assert api.assign(trial, "Jose\N{COMBINING ACUTE ACCENT}", 7)["new"] == 0
    assert ",=" not in (trial / "assignments.csv").read_text()


@pytest.mark.parametrize("unit", ["", " ", "a\nb", "a\x1b[2Jb", "a\udcffb", "x" * 501, 1.5])
def test_a_bad_id_assigns_nothing(trial, unit):
    with pytest.raises(api.NeymanError, match="unit id"):
        api.assign(trial, "fine", unit)
    assert api.audit(trial).rows[0]["assignments"] == 0


@pytest.mark.parametrize(("text", "value"), [("-2.5", -2.5), ("-1e3", -1000), ("Yes", 1), ("false", 0), (".5", 0.5)])
def test_outcomes_as_typed(trial, text, value):
    api.assign(trial, "u")
    json_of("record", trial, "u", text)
    assert api.export(trial).to_frame()["outcome"].tolist() == [value]


@pytest.mark.parametrize("text", ["", "nan", "inf", "1e999", "1e61", "1,5", "1_000", "5%"])
def test_a_bad_outcome_is_refused(trial, text):
    api.assign(trial, "u")
    assert "outcome" in error_of("record", trial, "u", text)


def test_the_largest_outcome_can_be_exported_and_read_back(trial, tmp_path):
    api.assign(trial, *range(20))
    record_all(trial, range(1, 20), range(1, 20))
    api.record(trial, 0, "1e60")
    api.export(trial, tmp_path / "log.csv")
    assert max(row["mean"] for row in api.analyze(tmp_path / "log.csv")["arms"]) > 1e58


@pytest.mark.parametrize(
    ("ids", "outcomes", "cause"),
    [
        (["039", "nobody"], [1, 2], "nobody"),
        (["039", "003"], [1, 2], "--correct"),
        (["039", "038", "038"], [1, 2, 3], "two outcomes"),
        (["039", "038"], [1, "oops"], "oops"),
    ],
)
def test_a_file_is_taken_whole_or_not_at_all(running, tmp_path, ids, outcomes, cause):
    before = (running / "outcomes.csv").read_bytes()
    assert cause in error_of("record", running, "--from", save_columns(tmp_path / "s.csv", unit=ids, outcome=outcomes))
    assert (running / "outcomes.csv").read_bytes() == before


def test_blank_and_repeated_rows_are_counted(running, tmp_path):
    file = save_columns(tmp_path / "s.csv", who=["039", "039", "038", "003"], got=[1, 1, "", "NA"])
    result = json_of("record", running, "--from", file, "--unit", "who", "--outcome", "got")
    assert result["outcomes"][0]["new"] == 1
    assert "without an outcome: 2" in result["notes"][-2]
    assert "earlier one: 1" in result["notes"][-1]


def test_going_past_the_plan_needs_the_option(tmp_path):
    api.init(tmp_path, arms=["a", "b"], units=2)
    assert "--beyond-plan" in error_of("assign", tmp_path, 1, 2, 3)
    assert json_of("assign", tmp_path, 1, 2)["new"] == 2
    assert json_of("assign", tmp_path, 1, 2, 3, "--beyond-plan")["new"] == 1
    assert json_of("assign", tmp_path, 3)["new"] == 0


def test_only_recorded_outcomes_count_and_they_give_the_neyman_split(trial):
    frame = api.assign(trial, *range(400)).to_frame()
    assert p_treatment(trial, "before") == 0.5
    treated = (frame["arm"] == "treatment").to_numpy()
    outcomes = np.random.default_rng(1).uniform(-1, 1, 400) * np.where(treated, 3, 1) + 50
    record_all(trial, frame["unit"][::-1], outcomes[::-1])
    spreads = outcomes[~treated].std(), outcomes[treated].std()
    assert p_treatment(trial, "after") == pytest.approx(spreads[1] / sum(spreads), rel=1e-9)


@pytest.mark.parametrize("design", LIVE_DESIGNS)
def test_a_design_gives_the_probabilities_that_its_rule_gives(tmp_path, design):
    """With each outcome recorded before the next unit, as in a simulation."""
    from neyman_cli.designs.problem import TwoArmProblem
    from neyman_cli.designs.registry import configure_design, parse_design

    table = pd.read_csv(SAMPLES / "outcomes.csv")[["y0", "y1"]].to_numpy()[:25]
    table = table / np.abs(table).max()
    api.init(tmp_path, arms=["control", "treatment"], units=25, design=design, seed=2)
    configured = configure_design(parse_design(design), TwoArmProblem(25))
    rule, settings, state = configured.rule, configured.settings, configured.rule.init()
    for t, outcomes in enumerate(table.tolist(), start=1):
        (row,) = api.assign(tmp_path, t).rows
        treated, p = row["arm"] == "treatment", rule.probability(state, settings, t)
        assert row["p_drawn"] == (p if treated else 1 - p)
        api.record(tmp_path, t, outcomes[treated])
        state = rule.update(state, settings, t, treated, outcomes[treated], p)
    assert not api.audit(tmp_path).failures


@pytest.mark.parametrize("design", ["guarded", "clip-ogd-auto"])
def test_any_order_of_calls_replays_and_the_index_changes_nothing(tmp_path, monkeypatch, start, form, clock, design):
    monkeypatch.setattr(format_1, "SNAPSHOT_EVERY", 4)
    for name in ("kept", "deleted"):
        folder, rng, units = tmp_path / name, np.random.default_rng(3), 0
        start(folder, form, units=500, design=design)
        for _ in range(45):
            if not units or rng.random() < 0.35:
                units = api.assign(folder, *range(units, units + 2))["assigned"]
            else:
                api.record(
                    folder, rng.integers(min(units, 8)), "NA" if rng.random() < 0.1 else rng.random(), correct=True
                )
            if name == "deleted":
                shutil.rmtree(folder / ".index")
        assert not api.audit(folder).failures
    assert (tmp_path / "kept/assignments.csv").read_bytes() == (tmp_path / "deleted/assignments.csv").read_bytes()


@pytest.mark.parametrize("design", ["guarded", "clip-smt", "clip-ogd-auto"])
def test_a_corrected_typo_leaves_no_trace_in_later_probabilities(tmp_path, monkeypatch, start, form, design):
    monkeypatch.setattr(format_1, "SNAPSHOT_EVERY", 8)
    outcomes = np.random.default_rng(4).normal(size=60)
    for name, value in {"clean": outcomes[21], "typo": 1e30}.items():
        start(tmp_path / name, form, units=99, design=design)
        api.assign(tmp_path / name, *range(60))
        record_all(tmp_path / name, range(60), [*outcomes[:21], value, *outcomes[22:]])
        api.assign(tmp_path / name, "between")
        api.record(tmp_path / name, 21, outcomes[21], correct=True)
    assert p_treatment(tmp_path / "typo", "next") == p_treatment(tmp_path / "clean", "next")
    assert "1e+30" in (tmp_path / "typo/outcomes.csv").read_text()
    assert not api.audit(tmp_path / "typo").failures


@pytest.mark.parametrize(("origin", "scale"), [(1e12, 1), (0, 2**-40)])
def test_large_and_tiny_outcomes_keep_their_precision(tmp_path, origin, scale):
    noise = np.random.default_rng(5).integers(-2048, 2048, 200) / 1024  # exact in a float near 1e12
    results = []
    for name, (shift, factor) in {"plain": (0, 1), "extreme": (origin, scale)}.items():
        api.init(tmp_path / name, arms=["control", "treatment"], units=300, seed=5)
        treated = api.assign(tmp_path / name, *range(200)).to_frame()["arm"] == "treatment"
        outcomes = (noise * np.where(treated, 2, 1) * factor + shift).tolist()
        record_all(tmp_path / name, range(200), outcomes)
        shutil.rmtree(tmp_path / name / ".index")
        assert api.export(tmp_path / name).to_frame()["outcome"].tolist() == outcomes
        (effect,) = api.status(tmp_path / name)["estimates"]
        results.append([p_treatment(tmp_path / name, "next"), effect["estimate"] / factor, effect["ci_low"] / factor])
    assert results[1] == pytest.approx(results[0], rel=1e-6)


def test_the_keywords_unit_and_outcome_record_one_unit(trial):
    api.assign(trial, 1, 2)
    api.record(trial, unit=1, outcome=1.5)
    api.record(trial, 2, outcome=-2)
    assert api.export(trial).to_frame()["outcome"].tolist() == [1.5, -2]


def test_an_id_that_looks_like_a_flag_is_recorded(trial):
    api.assign(trial, "-Nxh9Qz")
    assert json_of("record", trial, "-Nxh9Qz", 5)["outcomes"][0]["new"] == 1


def test_endless_corrections_cost_a_bounded_amount_of_relearning(trial, monkeypatch):
    monkeypatch.setattr(ledger, "FREE_RELEARNING", 0)
    api.assign(trial, *range(50))
    record_all(trial, range(50), np.random.default_rng(0).normal(size=50))
    for turn in range(20):
        api.assign(trial, f"new {turn}")
        api.record(trial, 0, turn, correct=True)
    updates, update = [], DESIGNS["guarded"].update
    monkeypatch.setattr(DESIGNS["guarded"], "update", lambda *given: updates.append(1) or update(*given))
    assert not api.audit(trial).failures
    assert 100 <= len(updates) <= 50 + 2 * 70
