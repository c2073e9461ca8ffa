"""Summaries under the names that dashboards give them, and running totals."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from neyman_cli import NeymanError
from neyman_cli.model.data import Log
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.experiments import read_experiment


def read(frame, **options):
    return read_experiment(pd.DataFrame(frame), Columns(**options))


def daily(sizes, seed=0, totals=False, fading=0.0):
    rng, day = np.random.default_rng(seed), np.arange(len(sizes))
    n = rng.multinomial(sizes, [0.5, 0.5])
    successes = rng.binomial(n, 0.1 + 0.003 * day[:, None] + fading * np.outer(0.5**day, [0, 1]))
    n, successes = (each.cumsum(axis=0) if totals else each for each in (n, successes))
    dates = np.repeat(pd.date_range("2026-01-01", periods=len(day)).strftime("%Y-%m-%d"), 2)
    return pd.DataFrame({"date": dates, "variant": [0, 1] * len(day), "users": n.flat, "conversions": successes.flat})


@pytest.mark.parametrize(
    ("figures", "options"),
    [
        ({"Visitors": 100, "Conversions": [10, 20]}, {}),
        ({"impressions": 100, "clicks": [10, 20], "conversions": 1}, {"outcome": "clicks"}),
        ({"num_users": 100, "sessions": 300, "total_signups": [10, 20]}, {}),
        ({"reach": 100, "sales": [10, 20]}, {"n": "reach", "successes": "sales"}),
        ({"count": 100, "avg": [0.1, 0.2], "variance": [9 / 99, 16 / 99]}, {}),
        ({"n": 100, "mean_a": 0, "sd_a": 1, "mean_b": [0.1, 0.2], "sd_b": [3, 4] / np.sqrt(99)}, {"outcome": "mean_b"}),
    ],
)
def test_usual_names(figures, options):
    summary = read({"variant": ["control", "new"], **figures}, **options)
    assert (summary.n.tolist(), summary.mean, summary.sd**2) == (
        [100, 100],
        approx([0.1, 0.2]),
        approx([9 / 99, 16 / 99]),
    )


def test_a_log_with_such_names_stays_a_log():
    events = {"arm": [0, 1] * 10, "impressions": range(20, 40), "clicks": range(20)}
    assert isinstance(read(events, outcome="clicks"), Log)
    pairs = {"pair": np.arange(20) // 2, "arm": [0, 1] * 10, "visits": 3, "clicks": 1, "y": 0.5}
    assert isinstance(read(pairs), Log)
    assert isinstance(read(pairs, outcome="clicks"), Log)
    stamps = pd.date_range("2026-01-01", periods=600, freq="min")[np.r_[0:600:2, 1:600:2]]
    assert isinstance(read({"timestamp": stamps, "arm": np.arange(600) // 300, "sessions": 3, "y": 1}), Log)
    assert isinstance(read(daily([99] * 5), outcome="conversions:per=users"), Log)
    assert isinstance(read(daily([99] * 5), outcome="conversions", n="none"), Log)


def test_sums_are_not_units():
    with pytest.raises(NeymanError, match=r"--successes.*--n none"):
        read(daily([99] * 5).assign(revenue=3.5), outcome="revenue")


def test_segments_and_metrics():
    frame = {"kind": ["x", "x", "y", "y"], "arm": [0, 1] * 2, "sessions": [10, 20, 30, 40], "clicks": 5}
    with pytest.raises(NeymanError, match="--block kind"):
        read(frame, outcome="clicks")
    assert read(frame, block="kind").batch.names == ("x", "y")
    with pytest.raises(NeymanError, match="--where 'kind!=All'"):
        read(frame | {"kind": ["x", "x", "All", "All"]}, block="kind")
    assert read(frame, where="kind==y").n.tolist() == [30, 40]
    by_metric = pd.DataFrame(frame).rename(columns={"kind": "metric"})
    with pytest.raises(NeymanError, match="--outcome: x, y"):
        read(by_metric)
    assert read(by_metric.rename(columns={"metric": "outcome"}), outcome="x").n.tolist() == [10, 20]
    chosen = read(by_metric, outcome="Y:better=lower")
    assert (chosen.n.tolist(), chosen.asked[0].text) == ([30, 40], "y:better=lower")


def test_running_totals_count_once():
    frame = daily([2000] * 14, totals=True)
    summary = read(frame.sample(frac=1, random_state=0))
    assert (sorted(summary.n), summary.batch) == (sorted(frame["users"][-2:]), None)
    assert read(frame, cumulative=False).n.sum() == frame["users"].sum()


def test_what_the_figures_leave_open_is_asked():
    frame = daily([1000, 1000], totals=True)
    with pytest.raises(NeymanError, match=r"--cumulative.*--no-cumulative"):
        read(frame)
    assert read(frame, cumulative=True).n.sum() == read(frame.rename(columns={"users": "cum_users"})).n.sum() == 2000
    with pytest.raises(NeymanError, match="--cumulative has no effect"):
        read(frame[:2], cumulative=True)


@pytest.mark.parametrize("sizes", [[2000] * 2, [2000] * 5, [2_000_000] * 7, [500, 500, 1000, 1000], [900, 600, 300]])
def test_totals_are_never_added_up_and_plain_batches_are_not_doubted(sizes):
    for seed in range(10):
        assert read(daily(sizes, seed, fading=0.03)).n.sum() == sum(sizes)
        totals = daily(sizes, seed, totals=True, fading=0.03)
        try:
            summary = read(totals)
        except NeymanError:
            summary = read(totals, cumulative=True)
        assert summary.n.sum() == sum(sizes)
