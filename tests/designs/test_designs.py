"""One suite over every design."""

import itertools
import math
import random

import numpy as np
import pytest
from pytest import approx

from neyman_cli import NeymanError
from neyman_cli.core.streams import run_keys
from neyman_cli.designs.problem import Truth, TwoArmProblem
from neyman_cli.designs.registry import DESIGNS, configure_design, parse_design
from neyman_cli.simulation.effect.kernel import path_units, replay_run, run_block
from neyman_cli.simulation.effect.tallies import TALLIES

from enumeration import every_path

every_design = pytest.mark.parametrize("name", DESIGNS)


def design_for(text, values, centred=False):
    truth = Truth(0.7, float(values.min()), float(values.max()))
    return configure_design(parse_design(text), TwoArmProblem(values.shape[1], centred, truth))


def chances_after(text, seen, units=1000, centred=False):
    """The probability of the next unit, after these (treated, outcome) pairs."""
    design = design_for(text, np.array([[0.0] * units, [1.0] * units]), centred)
    rule, state = design.rule, design.rule.init()
    for t, (treated, outcome) in enumerate(seen, 1):
        state = rule.update(state, design.settings, t, treated, outcome, rule.probability(state, design.settings, t))
    return rule.probability(state, design.settings, len(seen) + 1)


@every_design
@pytest.mark.parametrize("scale", [0, 1e-50, 1, 1e50])
def test_probabilities_stay_inside_the_unit_interval(name, scale):
    rng = np.random.default_rng(1)
    for values in rng.standard_cauchy((2, 300)), np.array([np.zeros(300), rng.random(300) < 0.02]):
        for centred in False, True:
            _, p = replay_run(design_for(name, scale * values, centred), scale * values, np.uint64(5))
            assert 0 < p.min() <= p.max() < 1


@every_design
def test_horvitz_thompson_is_exactly_unbiased(name):
    values = np.random.default_rng(2).normal([[0.2], [0.6]], [[0.1], [0.5]], (2, 9))
    chance, arm, q = every_path(design_for(name, values), values)
    estimates = np.mean(np.where(arm, values[1], -values[0]) / q, axis=1)
    assert chance.sum() == approx(1, abs=1e-12)
    assert chance @ estimates == approx(np.mean(values[1] - values[0]), abs=1e-12)


@every_design
def test_the_compiled_run_equals_the_plain_one(name):
    values = np.random.default_rng(3).lognormal([[-2], [-1]], 1, (2, 301))
    design, keys = design_for(name, values, centred=True), run_keys(7, range(253))
    block = run_block(design, TALLIES["ht"], values, (0.0, 0.0), keys)
    for run in 0, 3, 247, 252:
        arm, p = replay_run(design, values, keys[run])
        assert block.path[:, run].tolist() == p[np.array(path_units(301)) - 1].tolist()
        assert block.sums.score[run] == approx(np.sum(np.where(arm, values[1] / p, -values[0] / (1 - p))), rel=1e-9)


def test_published_rules_by_hand():
    assert chances_after("clip-ogd", [(True, 0.1)], units=100) == approx(0.5 + 0.1 * 0.01 / 0.5**3)
    assert chances_after("clip-ogd:scale=10", [(False, 1.0)], units=100) == approx(0.5 - 0.1 * 0.01 / 0.5**3)
    assert chances_after("clip-ogd:alpha=2", [(True, 9.0)]) == approx(1 - 2**-0.5 / 2)
    assert chances_after("clip-ogd-sc:c=2", [(True, 0.1)]) == approx(0.5 + 0.01 / 0.5**3 / (2 * 2**2 * 2))
    assert chances_after("clip-smt", [(True, 3.0), (False, 2.0)] * 50) == approx(0.6)
    assert chances_after("etc", [(True, 3.0), (False, 1.0)], units=27) == 0.5
    committed = 1 / (1 + math.sqrt((1 + 2 / 3) / (1 + 36 / 3)))
    assert chances_after("etc", [(True, 3.0), (False, 1.0), (True, 3.0), (False, 99.0)], units=27) == approx(committed)
    assert chances_after("exp3", [(True, 0.0)], units=2) == approx(1 / (1 + math.exp(2 * math.sqrt(math.log(2) / 4))))


def test_guarded_pads_a_lone_large_outcome():
    seen = [(True, 10.0), *[(True, 0.0)] * 49, *[(False, 0.0)] * 50]
    pad = 2 * (10**4 / 100 - 3 * 100 / 50)
    assert chances_after("guarded", seen) == approx(1 / (1 + math.sqrt(pad / (100 + pad))))
    assert chances_after("clip-smt", seen) == approx(1 - 101 ** (-1 / 3) / 2)


@pytest.mark.parametrize(("scale", "origin"), [(1e-12, 0), (1, 1e12)])
def test_guarded_ignores_the_unit_and_origin_of_outcomes(scale, origin):
    values = np.round(np.random.default_rng(4).normal(0, [[1], [3]], (2, 20_000)) * 1024) / 1024
    plain, moved = (
        replay_run(design_for("guarded", y, True), y, np.uint64(1))[1] for y in (values, scale * values + origin)
    )
    assert moved == approx(plain, rel=1e-9)
    assert plain[-1] == approx(0.75, abs=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("clipogd", "Choose from: bernoulli"),
        ("clip-ogd:speed=2", "It takes: step, alpha, scale"),
        ("guarded:p=1", "It takes none"),
        ("bernoulli:p=1", "below"),
        ("bernoulli:p=nan", "not nan"),
        ("bernoulli:p=0.2,p=0.3", "exactly one value"),
        ("etc:explore=2.5", "whole number"),
        ("oracle", "only a simulation knows"),
    ],
)
def test_bad_designs_are_named(text, cause):
    with pytest.raises(NeymanError, match=cause):
        configure_design(parse_design(text), TwoArmProblem(100))


def test_any_design_string_runs_or_is_refused():
    rng, values = random.Random(0), np.array([[1e-9, 3.0, 0.0, 1e9], [2.0, 0.0, -5.0, 1.0]])
    numbers = ["0", "-1", "0.3", "7", "1e-300", "1e300", "1e-59", "inf", "nan", "", "٣", "9" * 400, "1_0", "=", ":"]
    ran = 0
    for name, _ in itertools.product(DESIGNS, range(300)):
        keys = [*DESIGNS[name].PARAMETERS, "", "x"]
        settings = rng.choice([",", ",", ";", ", "]).join(
            f"{rng.choice(keys)}={rng.choice(numbers)}" for _ in range(rng.randrange(3))
        )
        try:
            _, p = replay_run(design_for(f"{name}:{settings}", values), values, np.uint64(ran))
        except NeymanError:
            continue
        assert 0 < p.min() <= p.max() < 1, settings
        ran += 1
    assert ran > 500


def test_cautious_borrows_outcomes_of_the_common_variance():
    seen, borrowed = [(True, 3.0), (False, 1.0)] * 10, 160 / 30
    assert chances_after("guarded", seen) == approx(0.75)
    assert chances_after("cautious", seen) == approx(1 / (1 + math.sqrt((10 + 5 * borrowed) / (90 + 5 * borrowed))))
