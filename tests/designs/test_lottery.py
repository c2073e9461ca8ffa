"""Drawing a roster, a wave, and one unit at a time."""

import hashlib
import json
import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from pytest import approx

from neyman_cli import NeymanError
from neyman_cli.core.streams import run_keys
from neyman_cli.designs import counts, lottery, walk
from neyman_cli.designs.arithmetic import neyman_shares
from neyman_cli.designs.arrivals import balanced_arm, permuted_block
from neyman_cli.designs.lottery import Lottery, coin_draws
from neyman_cli.designs.registry import ROSTER_DESIGNS
from neyman_cli.designs.waves import next_shares
from neyman_cli.model.data import Labels
from neyman_cli.model.randomization import Randomization


class Tree:
    """Runs a function down every branch that its random numbers can take."""

    def outcomes(self, function):
        self.pending = [[]]
        while self.pending:
            self.path, self.depth, self.chance = self.pending.pop(), 0, 1.0
            result = function()
            yield self.chance, result

    def branch(self, chance):
        if not 1e-14 < chance < 1 - 1e-14:
            return chance > 0.5
        if self.depth == len(self.path):
            self.pending.append([*self.path, False])
            self.path.append(True)
        taken, self.depth = self.path[self.depth], self.depth + 1
        self.chance *= chance if taken else 1 - chance
        return taken

    def uniform(self, *_):
        return Unknown(self, [0.0, 1.0], 1.0)


class Unknown:
    """A multiple of a uniform number, of which only the comparisons made so far are known."""

    def __init__(self, tree, bounds, scale):
        self.tree, self.bounds, self.scale = tree, bounds, scale

    def __mul__(self, factor):
        return Unknown(self.tree, self.bounds, self.scale * float(factor))

    def __lt__(self, edge):
        low, high = self.bounds
        edge = min(max(edge / self.scale, low), high)
        below = self.tree.branch((edge - low) / (high - low))
        self.bounds[int(below)] = edge
        return below

    def __ge__(self, edge):
        return not self < edge

    def __int__(self):
        return next(whole for whole in range(10**6) if self < whole + 1)


def labels(codes):
    return None if codes is None else Labels(np.array(codes), tuple(map(str, range(max(codes) + 1))))


def declare(rows, split, block=None, cluster=None, **balance):
    arms, shares = tuple(map(str, range(len(split)))), np.array(split) / sum(split)
    return Randomization(
        arms=arms, rows=rows, shares=shares, block=labels(block), cluster=labels(cluster), balance=balance
    )


def columns(rows, count, seed=0):
    return {f"x{index}": each for index, each in enumerate(np.random.default_rng(seed).normal(size=(count, rows)))}


def assert_exact_counts(design, arms):
    rows = np.arange(design.rows)[design.draws]
    block = design.block.codes[rows] if design.block else 0 * rows
    for part in [rows, *(rows[block == code] for code in set(block))]:
        for arm, share in enumerate(design.shares):
            assert (abs((arms[:, part] == arm).sum(axis=1) - share * len(part)) < 1 - 1e-9).all()


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr(lottery, "_compiled", lambda function: np.errstate(over="ignore", divide="ignore")(function))


TINY = {
    "thirds": declare(4, [1, 1, 1]),
    "odd blocks": declare(6, [1, 1], [0, 0, 0, 1, 2, 2]),
    "uneven blocks and shares": declare(5, [5, 3, 0, 2], [0, 1, 1, 2, 2]),
    "clusters": declare(6, [2, 1], [0, 0, 0, 1, 1, 1], [0, 0, 1, 2, 3, 3]),
    "pairs": declare(9, [1, 1], **columns(9, 2)),
    "triples": declare(6, [1, 1, 1], **columns(6, 2)),
    "no group fits": declare(9, [0.37, 0.63], **columns(9, 1)),
    "all together": declare(8, [2, 1, 1], [0] * 6 + [1] * 2, [0, 1, 1, 2, 3, 4, 5, 5], **columns(8, 1)),
}


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("design", TINY.values(), ids=TINY)
def test_every_unit_has_exactly_its_probability(design, monkeypatch):
    tree, prepared = Tree(), Lottery.of(design)
    monkeypatch.setattr(counts, "uniform", tree.uniform)
    monkeypatch.setattr(walk, "uniform", tree.uniform)
    chance, arms = map(np.array, zip(*tree.outcomes(lambda: prepared.draws(run_keys(0, range(1)))[0]), strict=True))
    assert chance.sum() == approx(1, abs=1e-12)
    assert_exact_counts(design, arms)
    for arm, share in enumerate(design.shares):
        assert chance @ (arms == arm) == approx(share, abs=1e-9)
    y0, y1 = np.random.default_rng(1).lognormal(size=(2, design.rows))
    estimates = ((arms == 1) * y1 / design.shares[1] - (arms == 0) * y0 / design.shares[0]).mean(axis=1)
    assert chance @ estimates == approx(np.mean(y1 - y0), abs=1e-8)


def test_one_draw_is_uniform_over_the_assignments():
    prepared = Lottery.of(declare(5, [3, 2]))
    seen = Counter(tuple(np.flatnonzero(prepared.draw(seed))) for seed in range(2000))
    assert set(seen) == set(combinations(range(5), 2))
    assert sum((count - 200) ** 2 / 200 for count in seen.values()) < 27.9  # chi-squared with 9 df, at 0.1%


@pytest.mark.parametrize("seed", range(30))
def test_counts_are_exact_for_any_roster(seed):
    rng = np.random.default_rng(seed)
    clusters, arms = int(rng.integers(1, 400)), int(rng.integers(2, 7))
    cluster = np.repeat(np.arange(clusters), rng.integers(1, 2 + seed % 3, clusters))
    split = rng.random(arms) if seed % 2 else np.maximum(rng.integers(0, 4, arms), np.arange(arms) < 2)
    block, balance = rng.integers(0, 1 + seed, clusters)[cluster], columns(len(cluster), seed % 4)
    design = declare(len(cluster), split, block, cluster, **balance)
    prepared = Lottery.of(design)
    drawn = np.vstack([prepared.draws(run_keys(seed, range(20))), prepared.draw(seed)])
    assert_exact_counts(design, drawn)
    assert all(design.straddler(arm) is None for arm in drawn)
    assert not balance or all(map(prepared.could_give, drawn))


def stored_design(balanced):
    """Made without a random generator, which could change."""
    unit = np.arange(700)
    income = np.where(unit % 29 == 0, np.nan, (unit * unit % 211) * (unit % 7 + 1) / 10)
    balance = {"income": income, "sector": labels(unit * 37 % 101 % 4)} if balanced else {}
    return declare(700, [5, 3, 2], (unit // 2 % 9 > 6) * (1 + unit // 2 % 3), unit // 2, **balance)


def digest(values):
    return hashlib.sha256(json.dumps(np.asarray(values).tolist()).encode()).hexdigest()[:16]


@pytest.mark.parametrize(("balanced", "expected"), [(False, "b176ae96f2e51b41"), (True, "5b26e6a29c405574")])
def test_a_seed_gives_the_stored_draw(balanced, expected, request):
    """Published seeds and stored experiments depend on these. Plain Python, which no compiler reorders, agrees."""
    assert digest(Lottery.of(stored_design(balanced)).draw(2027)) == expected
    request.getfixturevalue("uncompiled")
    assert digest(Lottery.of(stored_design(balanced)).draw(2027)) == expected


def test_the_other_replayed_rules_are_as_stored():
    uniform, state, unit = random.Random(1).random, {}, np.arange(400)
    assert digest([arm for _ in range(50) for arm in permuted_block([0.5, 0.25, 0.25], uniform)]) == "abeb791c669cc745"
    values = [[None if n % 17 == 0 else n * n % 53, "abc"[n % 3]] for n in range(200)]
    assert (
        digest([balanced_arm(state, [0.5, 0.5], str(n % 2), each, uniform) for n, each in enumerate(values)])
        == "543f78955b217f67"
    )
    outcome = (unit * unit % 31 - 15) * (1 + (unit % 3 == 1) * (1 + 2 * (unit < 200))) / 7
    assert digest(next_shares(unit % 3, outcome, 3, unit // 200, 2)) == "b853878763c6c87f"


def test_a_run_depends_on_its_key_and_shares_alone():
    design = stored_design(True)
    shares = np.random.default_rng(0).dirichlet([5, 5, 5], (6, 4))
    for prepared in Lottery.of(design, in_waves=True), Lottery.of(replace(design, balance={})):
        together = prepared.draws(run_keys(3, range(6)), shares)
        assert (together[4] == prepared.draws(run_keys(3, range(4, 5)), shares[4:5])[0]).all()
        block, arm = design.block.codes[::2], together[4, ::2]
        found = np.bincount(3 * block + arm).reshape(4, 3)
        assert abs(found - shares[4] * np.bincount(block)[:, None]).max() < 1


def left_over(design, x, arm=1):
    """The variance of an arm's mean of x, over that under complete randomization."""
    got, share = Lottery.of(design).draws(run_keys(0, range(200))) == arm, design.shares[arm]
    return np.mean((got @ (x - x.mean())) ** 2) / (share * (1 - share) * len(x) * x.var())


@pytest.mark.parametrize(("split", "limit"), [([1, 1], 0.01), ([1, 1, 1], 0.015), ([0.41, 0.59], 0.03)])
def test_balance_removes_lines_and_most_of_curves(split, limit):
    x = columns(600, 3)
    design = declare(600, split, **x)
    assert left_over(design, x["x0"] - x["x2"]) < limit
    assert left_over(design, np.cos(x["x1"]) + np.sin(x["x0"])) < 0.35
    assert left_over(replace(design, balance={}), x["x0"]) == approx(1, abs=0.3)


def test_a_large_roster_is_matched_in_parts():
    x = columns(9000, 2)
    assert left_over(declare(9000, [1, 1], **x), np.cos(2 * x["x0"]) * np.sin(2 * x["x1"])) < 0.03


def test_text_blanks_and_outliers_are_balanced():
    rng = np.random.default_rng(2)
    income, kind = rng.normal(size=300), rng.integers(-1, 4, 300)
    typed = np.where(rng.random(300) < 0.2, np.nan, income)
    typed[0] = 1e12
    design = declare(300, [1, 1], income=typed, copy=typed, kind=labels(kind), flat=np.ones(300))
    for x in np.where(np.isnan(typed), 0, income) * (np.arange(300) > 0), np.isnan(typed), kind == 2, kind < 0:
        assert left_over(design, 1.0 * x) < 0.12  # the outlier, though pulled in, is part of what is balanced


def test_clusters_are_balanced_on_their_totals_and_sizes():
    rng = np.random.default_rng(3)
    cluster = np.repeat(np.arange(60), rng.integers(1, 30, 60))
    x = rng.normal(size=60)[cluster]
    design = declare(len(x), [1, 1], cluster=cluster, x=x)
    plain, balanced = (
        Lottery.of(each).draws(run_keys(0, range(200))) for each in (replace(design, balance={}), design)
    )
    for values in x - x.mean(), np.ones(len(x)):
        assert np.var(balanced @ values) < 0.1 * np.var(plain @ values)


def test_more_columns_than_units_still_give_a_random_draw():
    arms = Lottery.of(declare(8, [1, 1], **columns(8, 30))).draws(run_keys(0, range(500)))
    assert len(np.unique(arms, axis=0)) == 16
    with pytest.raises(NeymanError, match="'name' has 300 different values"):
        Lottery.of(declare(300, [1, 1], name=labels(range(300))))


def test_roster_designs_keep_what_they_need():
    design = stored_design(True)
    kept = {name: rule.narrowed(design) for name, rule in ROSTER_DESIGNS.items()}
    assert {name: (bool(each.block), bool(each.balance)) for name, each in kept.items()} == {
        "complete": (False, False),
        "blocked": (True, False),
        "balanced": (True, True),
    }


def test_coins_are_tossed_by_cluster():
    arms = coin_draws(declare(6, [5, 0, 3, 2], cluster=[0, 0, 1, 1, 2, 3]), run_keys(0, range(4000)))
    assert (arms[:, 0] == arms[:, 1]).all()
    assert np.bincount(arms[:, 2:].ravel()) / 16_000 == approx([0.5, 0, 0.3, 0.2], abs=0.015)
    assert np.mean(arms[:, 4] == arms[:, 5]) == approx(0.38, abs=0.025)


def test_neyman_shares_in_closed_form():
    assert neyman_shares([1] * 5) == approx([1 / 3] + [1 / 6] * 4)
    assert neyman_shares([1, 6], costs=[1, 4]) == approx([1 / 4, 3 / 4])


def waves_of(sds, rows, runs=300):
    arm = np.tile(np.arange(rows) % np.shape(sds)[-1], (runs, 1))
    block = np.arange(rows) * len(np.atleast_2d(sds)) // rows
    outcome = 1e6 + np.random.default_rng(0).normal(size=arm.shape) * np.atleast_2d(sds)[block, arm]
    return next_shares(arm, outcome, np.shape(sds)[-1], block, block.max() + 1)


def test_waves_follow_real_spreads_and_not_noise():
    assert waves_of([1, 1, 1, 1, 5], 1000).mean(axis=0)[0] == approx([0.2, 0.1, 0.1, 0.1, 0.5], abs=0.01)
    assert waves_of([1, 1], 40).std(axis=0).max() < 0.035  # the spreads as seen would give 0.055
    assert waves_of([[1, 3], [1, 1], [2, 1]], 900).mean(axis=0)[:, 1] == approx([3 / 4, 1 / 2, 1 / 3], abs=0.02)
    assert waves_of([[1, 1]] * 4, 400).std(axis=0).max() < 0.015


def test_waves_starve_no_arm():
    arm = np.arange(200) % 2
    assert next_shares(arm[:3], np.array([1.0, 5, 2]), 2).tolist() == [[0.5, 0.5]]
    assert next_shares(arm, np.full(200, np.nan), 3) == approx(1 / 3)
    assert next_shares(arm, np.full(200, 0.1), 2).tolist() == [[0.5, 0.5]]
    assert next_shares(arm, 500.0 * (np.arange(200) == 1), 2)[0, 0] > 0.45  # one sale shows nothing
    assert next_shares(arm, np.arange(200.0) * arm, 2)[0, 0] > 0.09


@pytest.mark.parametrize("shares", [[1 / 2, 1 / 2], [1 / 3, 2 / 3], [0.37, 0, 0.63]])
def test_permuted_blocks_give_the_first_unit_its_share(shares):
    uniform = random.Random(0).random
    drawn = [permuted_block(shares, uniform) for _ in range(4000)]
    assert len(set(map(len, drawn))) > 1
    for arm, share in enumerate(shares):
        assert all(abs(block.count(arm) - share * len(block)) < 1 - 1e-9 for block in drawn)
        assert np.mean([block.count(arm) / len(block) for block in drawn]) == approx(share, abs=0.003)
        assert np.mean([[block[0] == arm, block[-1] == arm] for block in drawn], axis=0) == approx(share, abs=0.025)


@pytest.mark.parametrize("shares", [[1 / 2, 1 / 2], [2 / 3, 0, 1 / 3]])
def test_online_balancing_keeps_every_probability(shares):
    tree, values = Tree(), [[3.0, "a"], [None, "b"], [-1.0, "a"], [9.0, None], [2.0, "b"], [2.5, "a"]]

    def trial():
        state = {}
        return [balanced_arm(state, shares, "", each, tree.uniform) for each in values]

    chance, arms = map(np.array, zip(*tree.outcomes(trial), strict=True))
    for arm, share in enumerate(shares):
        assert chance @ (arms == arm) == approx(share, abs=1e-12)


def test_online_balancing_evens_out_columns_and_strata():
    rng, uniform, gaps = np.random.default_rng(0), random.Random(0).random, []
    for _ in range(15):
        x, site, state, signs = rng.normal(1e4, 50, 200), rng.integers(0, 2, 200), {}, []
        for value, stratum in zip(x.tolist(), site.tolist(), strict=True):
            state = json.loads(json.dumps(state))
            signs.append(2 * balanced_arm(state, [0.5, 0.5], str(stratum), [value], uniform) - 1)
        assert abs(np.cumsum(signs * site)).max() <= 3
        gaps.append((signs @ (x - x.mean())) ** 2 / (200 * x.var()))
    assert np.mean(gaps) < 0.15
    with pytest.raises(NeymanError, match="Round the split"):
        balanced_arm({}, [0.37, 0.63], "", [1.0], uniform)


def test_rules_for_single_units_load_no_numpy():
    code = "import sys, neyman_cli.designs.registry, neyman_cli.designs.arrivals; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
