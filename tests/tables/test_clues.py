"""Columns that change the answer are recognised, and innocent ones change nothing."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from neyman_cli import DataFile, NeymanError, analyze
from neyman_cli.model.data import Dropped, Log, PotentialOutcomes, Repeats
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_experiment, read_log

RNG = np.random.default_rng(0)
ROWS = 4000
SECONDS = RNG.integers(0, 8 * 86_400, ROWS)
WHEN = pd.Timestamp("2026-03-10") + pd.to_timedelta(SECONDS, unit="s")
DAY = SECONDS // 86_400
RAMP = 1 * (RNG.random(ROWS) < np.where(DAY < 4, 0.1, 0.5))
COIN = RNG.integers(0, 2, ROWS)
USER = RNG.permutation(np.arange(ROWS) // 10)
NOISE = RNG.normal(size=ROWS)


@pytest.fixture
def read(tmp_path):
    def read(cells, arm=COIN, **options):
        pd.DataFrame({**cells, "arm": arm, "y": NOISE[: len(arm)]}).to_csv(tmp_path / "log.csv", index=False)
        return read_experiment(tmp_path / "log.csv", Columns(**options))

    return read


def same_groups(labels, truth):
    return len(labels.names) == len(set(truth)) == len(set(zip(labels.codes, truth, strict=True)))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("date", WHEN.date),
        ("timestamp", WHEN),
        ("assignedAt", (WHEN + pd.Timedelta(hours=2)).strftime("%Y-%m-%dT%H:%M:%S.123+02:00")),
        ("Time", WHEN.strftime("%m/%d/%Y %I:%M:%S %p")),
        ("Datum", WHEN.strftime("%d.%m.%Y %H:%M")),
        ("Enrolment date", WHEN.strftime("%d %b %Y")),
        ("exposed", (WHEN - pd.Timedelta(hours=5, minutes=30)).strftime("%d %b %Y %H:%M -05:30")),
        ("event_time", WHEN.strftime("%a %b %d %H:%M:%S PST %Y")),
        ("ts", WHEN.strftime("%Y-%m-%d %H:%M:%S America/New_York")),
        ("ts", 1000 * (1_773_100_800 + SECONDS)),
        ("day", DAY + 1),
    ],
)
def test_a_ramp_makes_days_into_batches_in_any_order(read, name, cells):
    for options in {}, {"batch": name}:
        assert read({name: cells}, RAMP, **options).batch.codes.tolist() == DAY.tolist()


@pytest.mark.parametrize(
    ("other", "control"),
    [("new_page", "old_page"), ("exposed", "unexposed"), ("Drug", "Sham"), ("ad", "psa"), ("old age pension", "cash")],
)
def test_labels_that_hint_at_the_control(read, other, control):
    assert read({}, np.where(COIN, other, control)).arms == (control, other)


def test_a_ramp_with_a_trend_is_no_effect():
    log = pd.DataFrame({"timestamp": WHEN, "arm": RAMP, "y": DAY + NOISE}).sort_values("arm")
    assert analyze(log).rows[0]["estimate"] == approx(0, abs=0.12)
    assert analyze(log, batch="none").rows[0]["estimate"] > 1


def test_a_doubtful_ramp_counts_only_where_the_outcome_drifts():
    day = np.arange(4000) // 500
    log = pd.DataFrame({"day": day, "arm": np.arange(4000) % 500 < 235 + 4.5 * day, "y": NOISE})
    assert read_log(log, Columns()).batch is None
    assert read_log(log.assign(y=NOISE + day), Columns()).found == {"batch": "day"}


def test_a_day_is_cut_where_the_ramp_falls(read):
    arm = 1 * (RNG.random(ROWS) < np.where(SECONDS < 3.5 * 86_400, 0.02, 0.98))
    log = read({"timestamp": WHEN}, arm)
    assert ((log.batch.codes >= 4) == (SECONDS >= 3.5 * 86_400)).all()
    assert len(log.batch.names) <= 10
    assert log.batch.names[3:6] == ("2026-03-13 00:00:00", "2026-03-13 12:00:00", "2026-03-14 00:00:00")


def test_a_short_experiment_has_hours(read):
    assert same_groups(read({"ts": 1_773_100_800 + SECONDS // 24}, RAMP).batch, DAY)


def test_thin_days_are_joined_in_order(read):
    rank = SECONDS[:300] // 2000
    log = read({"enrolled": pd.Timestamp("2024-01-01") + pd.to_timedelta(rank, unit="D")}, RAMP[:300])
    assert len(log.batch.names) == 15
    assert (np.diff(log.batch.codes[np.argsort(rank)]) >= 0).all()


def test_a_date_that_the_treatment_can_move_is_no_batch(read):
    assert read({"payment_date": WHEN, "last_seen": WHEN}, RAMP).batch is None
    with pytest.raises(NeymanError, match=r"--batch wedding.*--batch none"):
        read({"wedding": WHEN}, RAMP)
    with pytest.raises(NeymanError, match="--batch none"):
        read({"date": WHEN.where(NOISE > 0)}, RAMP)
    assert read({"wedding": WHEN}, RAMP, batch="none").batch is None


def test_returning_more_often_is_no_ramp(read):
    first = pd.Series(SECONDS).groupby(USER).transform("min").to_numpy()
    kept = (USER % 2 == 1) | (first == SECONDS)
    log = read({"user_id": USER[kept], "timestamp": WHEN[kept]}, USER[kept] % 2)
    assert log.found == {"cluster": "user_id"}


def test_unclear_dates_matter_only_under_a_ramp(read, tmp_path):
    cells = {"date": np.where(DAY < 4, "01/02/2024", "02/01/2024")}
    assert read(cells).batch is None
    with pytest.raises(NeymanError, match="--dates day-first"):
        read(cells, RAMP)
    read({})
    with pytest.raises(NeymanError, match="--dates has no effect"):
        read_log(DataFile(tmp_path / "log.csv", dates="day-first"), Columns())


def test_logged_probabilities_put_rows_in_time_order(read):
    log = read({"timestamp": WHEN, "p": np.where(DAY < 4, 0.1, 0.5)}, RAMP)
    assert log.batch is None
    assert log.outcome == approx(NOISE[np.argsort(SECONDS, kind="stable")])


@pytest.mark.parametrize(
    "name",
    ["user_id", "UserID", "Customer ID", "hhid", "participant", "id", "user_email", "msisdn", "ID_hogar", "village"],
)
def test_repeated_ids_and_whole_places_are_clusters(read, name):
    log = read({name: USER}, USER % 2)
    assert log.found == {"cluster": name}
    assert same_groups(log.cluster, USER)
    assert read({name: USER}, USER % 2, cluster="none").cluster is None


def test_units_in_two_arms_are_counted(read):
    arm = USER % 2
    arm[[np.argmax(user == USER) for user in (3, 4, 5)]] ^= 1
    assert read({"user_id": USER}, arm).repeats == Repeats(3600, "3", in_two_arms=3, units=400)


def test_the_largest_whole_groups_win(read):
    village = USER // 20
    log = read({"hhid": USER % 20, "village": village, "district": village // 4}, village % 2)
    assert same_groups(log.cluster, village)
    assert (log.repeats.units, log.repeats.in_two_arms) == (400, 0)


def test_blank_ids_are_not_one_unit(read):
    log = read({"user_id": np.where(USER < 10, None, USER)}, USER % 2)
    assert (len(log.arm), len(log.cluster.names)) == (ROWS, 390 + 100)


def test_a_placeholder_is_no_unit(read):
    log = read({"user_id": np.where(USER < 100, 0, np.arange(ROWS) + 1)})
    assert (log.cluster, log.repeats) == (None, None)


def test_metrics_in_long_form_are_not_pooled(read):
    with pytest.raises(NeymanError, match="--where 'metric==latency'"):
        read({"metric": np.where(DAY < 4, "revenue", "latency")})


def test_the_date_of_the_export_hides_no_ramp(read):
    assert read({"report_date": "2026-04-01", "signup_date": WHEN}, RAMP).found == {"batch": "signup_date"}


def test_arms_that_take_turns_by_day(read):
    with pytest.raises(NeymanError, match="--cluster date"):
        read({"date": WHEN.date}, DAY % 2)
    assert read({"date": WHEN.date}, DAY % 2, cluster="date").batch is None


def test_other_dates_hide_no_ramp(read):
    old = pd.Timestamp("2020-01-01") + pd.to_timedelta(USER, unit="D")
    assert read({"first_seen": old, "date": WHEN}, RAMP).found == {"batch": "date"}
    assert read({"day": WHEN.strftime("%a"), "created_at": WHEN}, RAMP).found == {"batch": "created_at"}
    with pytest.raises(NeymanError, match="--batch date"):
        read({"enrolled": old, "date": WHEN}, RAMP)


def test_columns_named_for_the_design(read):
    log = read({"Stratum": np.where(DAY == 0, None, DAY), "block_id": USER % 2})
    assert same_groups(log.block, 2 * DAY + USER % 2)
    assert read({"stratum": DAY}, block="none").block is None
    assert read({"block": USER}, USER % 2).found == {"cluster": "block"}
    assert read({"subject": USER, "block": DAY}, USER % 2).found == {"cluster": "subject"}
    with pytest.raises(NeymanError, match=r"--block cluster.*--cluster cluster"):
        read({"cluster": DAY})


def test_innocent_columns_change_nothing(read):
    log = read(
        {
            "id": np.arange(ROWS),
            "signup_date": WHEN,
            "country": USER % 5,
            "visitor": np.where(DAY < 2, "new", "returning"),
            "device": USER % 3,
            "variant_id": COIN,
            "creative_id": 2 * (USER % 30) + COIN,
            "site": np.where(COIN, "new", "old"),
            "order_id": np.where(NOISE > 0, USER, None),
            "users": USER,
            "year": 2020 + USER % 2,
        }
    )
    assert isinstance(log, Log)
    assert (log.found, log.notes, log.dropped, log.repeats) == ({}, [], [], None)


@pytest.mark.parametrize("name", ["wave", "round", "post"])
def test_survey_rounds_are_not_pooled(read, name):
    household = np.arange(800) // 2
    cells = {"hhid": household, name: np.arange(800) % 2}
    for options in {}, {"cluster": "hhid"}:
        with pytest.raises(NeymanError, match=f"--where '{name}==1'"):
            read(cells, household % 2, **options)
    endline = read(cells, household % 2, where=f"{name}==1")
    assert (endline.outcome.tolist(), endline.cluster) == (approx(NOISE[1:800:2].tolist()), None)
    answered = (np.arange(800) % 2 == 1) | (household % 2 == 0) | (household > 200)
    pooled = read({key: each[answered] for key, each in cells.items()}, household[answered] % 2, rollup="mean")
    assert (pooled.batch, len(pooled.arm)) == (None, 400)
    by_round = read(cells, household % 2, by=name)
    assert (by_round.batch, len(by_round.cluster.names)) == (None, 400)


def test_waves_of_new_households_are_batches(read):
    assert same_groups(read({"hhid": USER, "wave": USER // 100}, USER % 2).batch, USER // 100)


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("day==3", DAY == 3),
        (" day = 3.0", DAY == 3),
        ("day>=3,day<5", (DAY >= 3) & (DAY < 5)),
        ('Place == "a, b"', DAY < 2),
        ("place!=C", DAY < 2),
        ("place==NA", DAY > 5),
        ("seen<=2026-03-12", DAY <= 2),
        ("seen>2026-03-12 12:00", SECONDS > 2.5 * 86_400),
    ],
)
def test_where(read, condition, kept):
    log = read({"day": DAY, "place": np.select([DAY < 2, DAY < 6], ["a, b", "c"], ""), "seen": WHEN}, where=condition)
    assert log.outcome == approx(NOISE[kept])
    assert log.dropped == [Dropped("value outside --where", str(arm), (~kept & (arm == COIN)).sum()) for arm in (0, 1)]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("day==99", "none of its 4,000 rows"),
        ("y>0", "the treatment can move"),
        ("y!=0", "the treatment can move"),
        ("night==1", "no such column"),
        ("place==z", "It has: a"),
        ("place<b", "compares numbers"),
        ("day==1 & day==2", "Repeat it"),
        ("print(1)", "such as 'round==1'"),
    ],
)
def test_where_names_the_cause(read, condition, cause):
    with pytest.raises(NeymanError, match=cause):
        read({"day": DAY, "place": "a"}, where=condition)


def test_where_comes_before_arms_and_cells_are_judged(tmp_path):
    (tmp_path / "log.csv").write_text("arm,y\nc,oops\na,1\nb,2\nb,bad\n")
    with pytest.raises(NeymanError, match="line 5"):
        read_log(tmp_path / "log.csv", Columns(where="arm!=c"))
    assert read_log(tmp_path / "log.csv", Columns(where=["arm!=c", "y!=bad"])).arms == ("a", "b")


@pytest.mark.parametrize("how", ["sum", "mean", "max"])
def test_rollup_agrees_with_pandas(how):
    events = pd.DataFrame({"user_id": USER, "arm": USER % 2, "y": np.where(NOISE > -1, NOISE, np.nan), "k": DAY})
    events = events.assign(before=USER / 2, region=np.where(USER < 99, "n", "s"))
    log = read_log(events, Columns(outcome="y:per=k,baseline=before", covariates="region", rollup=how))
    users = events.groupby("user_id", sort=False)
    assert (log.outcomes["y"], log.numbers["k"]) == (approx(users["y"].agg(how)), approx(users["k"].agg(how)))
    assert (log.numbers["before"], log.arm) == (approx(users["before"].first()), approx(users["arm"].first()))
    assert (log.cluster, log.repeats, len(log.covariates["region"].codes)) == (None, None, 400)


def test_rollup_keeps_the_units_that_never_bought():
    events = pd.DataFrame({"user": [1, 1, 2, 2, 3, 4], "arm": [0, 0, 1, 1, 0, 1], "y": [None, 5, None, None, 2, None]})
    assert read_log(events, Columns(rollup="sum")).outcome.tolist() == [5, 0, 2, 0]
    assert np.isnan(read_log(events.fillna({"y": pd.Series({0: 1})}), Columns(rollup="sum")).outcome[1])
    with pytest.raises(NeymanError, match="units without any"):
        read_log(
            events.assign(event=np.where(events["y"] > 0, "buy", "view")), Columns(rollup="sum", where="event==buy")
        )


def test_where_on_single_precision_and_on_signs():
    frame = pd.DataFrame({"arm": [0, 1] * 2, "y": 1, "f": np.float32([0.3, 0.3, 0.4, 0.4]), "pay": [">5"] * 3 + ["<5"]})
    assert len(read_log(frame, Columns(where="f<=0.3")).arm) == 2
    assert len(read_log(frame, Columns(where="pay=='>5'")).arm) == 3


def test_rollup_names_the_cause(read):
    with pytest.raises(NeymanError, match="'k' differs"):
        read({"user_id": USER, "k": DAY}, USER % 2, covariates="k", rollup="sum")
    with pytest.raises(NeymanError, match="--unit"):
        read({}, rollup="sum")
    with pytest.raises(NeymanError, match="no effect"):
        read({"id": np.arange(ROWS)}, rollup="sum")


def test_several_arm_columns():
    frame = pd.DataFrame({"cash": ["N", "Y"] * 6, "dose": np.repeat(["none", "low", "high"], 4), "y": 1})
    log = read_log(frame, Columns(arm=["cash", "dose"]))
    assert log.arms == ("control", "cash", "dose=high", "dose=low", "cash+dose=high", "cash+dose=low")
    assert log.arm.tolist() == [0, 1, 0, 1, 3, 5, 3, 5, 2, 4, 2, 4]
    assert log.factors["cash"] == (None, "cash", None, None, "cash", "cash")
    one_hot = pd.get_dummies(pd.Series(["loan", "control", "cash"] * 2)).assign(y=1)
    assert read_log(one_hot, Columns(arm="cash,control,loan")).arm.tolist() == [2, 0, 1] * 2
    with pytest.raises(NeymanError, match="without its treatment"):
        read_log(frame.assign(dose=[1, 2, 3] * 4), Columns(arm="cash,dose"))


def test_lists_of_columns(read):
    log = read({"a,b": NOISE, "a": DAY, "b": USER % 3}, covariates=["a,b", "b:as=category"], block="a, b")
    assert (list(log.covariates), log.covariates["b"].names) == (["a,b", "b"], ("0", "1", "2"))
    assert same_groups(log.block, 3 * DAY + USER % 3)
    assert (log.columns["block"], log.columns["covariates"]) == (["a", "b"], ["a,b", "b:as=category"])
    with pytest.raises(NeymanError, match="as=category"):
        read({"a": DAY}, covariates="a:as=text")


def test_weights_take_up_and_outcomes_that_are_too_recent(read):
    cells = {"w": [1, None, 2, 3], "got": ["old", "new", "old", "new"], "y_too_recent": [0, 0, 0, 1]}
    log = read(cells, ["old", "new", "new", "new"], weights="w", received="got")
    assert (log.weights.tolist(), log.received.tolist(), log.unfinished) == ([1, 2], [0, 0], True)
    assert log.dropped == [Dropped("missing weight", "new", 1), Dropped("outcome too recent to count", "new", 1)]
    both = read(cells, [0, 1, 1, 1], outcome="y,w")
    assert np.isnan(both.outcomes["y"]).tolist() == [False, False, False, True]
    with pytest.raises(NeymanError, match=r"line 3.*negative"):
        read({"w": [1, -1]}, [0, 1], weights="w")


def test_tables_without_arms_or_outcomes():
    frame = pd.DataFrame({"y": NOISE, "village": USER, "stratum": USER // 100})
    survey = read_experiment(frame, Columns(cluster="village"), survey=True)
    assert (survey.is_survey, len(survey.cluster.names), len(survey.block.names)) == (True, 400, 4)
    assert read_log(frame.assign(arm=COIN), Columns(covariates="village"), outcomes=False).outcomes == {}


def test_factual_columns_are_not_arms():
    frame = pd.DataFrame({"treat": [1, 0], "y_factual": [14, 11], "y_cfactual": [10, 15], "x": [3, 4]})
    table = read_experiment(frame, Columns(covariates="x"), [PotentialOutcomes])
    assert (table.values.tolist(), table.covariates["x"].tolist()) == ([[10, 11], [14, 15]], [3, 4])
    with pytest.raises(NeymanError, match="are not arms"):
        read_experiment(frame.drop(columns="treat"), Columns(), [PotentialOutcomes])
    with pytest.raises(NeymanError, match="no arm column"):
        read_experiment(pd.DataFrame({"y_pre": [1], "y_post": [2]}), Columns(), [Log, PotentialOutcomes])
