"""Synthetic trials with a known truth, for the coverage study: unequal sizes, skew, drift, blanks and no effect."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from neyman_cli.designs.lottery import Lottery
from neyman_cli.estimands.complier import Complier
from neyman_cli.estimands.mean import Mean
from neyman_cli.estimands.quantile import Quantile
from neyman_cli.estimands.ratio import Ratio
from neyman_cli.model.data import Labels, Log
from neyman_cli.model.randomization import Randomization

FADING = (3000, 1200, 500, 250, 120, 60, 40, 30, 30, 20, 20, 20)
GROWING = (40, 100, 400, 3000)


class Drawn(NamedTuple):
    log: Log
    truth: float
    estimand: object = Mean()
    weights: object = None
    target: str = "population"
    estimator: tuple = ()


def log_of(arm, y, covariates=None, p=None, balance=None, **groups):
    """`p` is the probability of arm 1."""
    labels = {name: Labels(codes, tuple(map(str, range(codes.max() + 1)))) for name, codes in groups.items()}
    chances = {} if p is None else {"p_drawn": np.where(arm, p, 1 - p), "probabilities": np.array([1 - p, p]).T}
    columns = {f"x{index}": column for index, column in enumerate([] if covariates is None else covariates)}
    arms = tuple(map(str, range(max(arm.max(), 1) + 1)))
    return Log(
        arms=arms, arm=arm, outcomes={"y": 1.0 * y}, covariates=columns, balance=balance or {}, **labels, **chances
    )


def coin(rng, p, size=None):
    return 1 * (rng.random(size or np.shape(p)) < p)


def exactly(rng, control, treated):
    return rng.permutation(np.repeat([0, 1], [control, treated]))


def within(rng, blocks, pattern):
    return rng.permuted(np.tile(pattern, (blocks, 1)), axis=1).ravel()


def revenue(rng, size, buyers=0.1):
    """Its mean is `buyers` times e^3.5."""
    return coin(rng, buyers, size) * rng.lognormal(3, 1, size)


def members(rng, clusters, spread=1.0, typical=20):
    return np.repeat(np.arange(clusters), np.ceil(typical * rng.lognormal(0, spread, clusters)).astype(int))


def noise_in(rng, cluster, correlation):
    shared = rng.normal(size=cluster.max() + 1)[cluster]
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.normal(size=len(cluster))


def batches(sizes, early=0.0, ramp=False, rates=False, logged=False, covariate=False):
    def make(rng):
        batch = np.repeat(np.arange(len(sizes)), sizes)
        p = np.geomspace(0.02, 0.5, len(sizes))[batch] if ramp else np.full(len(batch), 0.5)
        arm, effect, x = coin(rng, p), early * (batch < 2), rng.normal(size=len(batch))
        level = np.linspace(0, 1, len(sizes))[batch]
        y = 2 * level + effect * arm + (1 + level) * rng.normal(size=len(batch)) + 2 * covariate * x
        y = coin(rng, 0.02 + 0.2 * level + effect * arm) if rates else y
        return Drawn(log_of(arm, y, [x] if covariate else None, p if logged else None, batch=batch), effect.mean())

    return make


def blocks(count, pattern, outcome="normal", slopes=0):
    def make(rng):
        arm, block = within(rng, count, pattern), np.arange(count).repeat(len(pattern))
        x, size = rng.normal(size=(slopes, len(arm))), len(arm)
        y, truth = {
            "normal": (rng.normal(size=count)[block] + arm + (1 + 2 * arm) * rng.normal(size=size), 1.0),
            "rates": (coin(rng, 0.02, size), 0.0),
            "revenue": (revenue(rng, size, 0.2) * (1 + arm), 0.2 * np.exp(3.5)),
        }[outcome]
        return Drawn(log_of(arm, y + x.sum(axis=0), x, block=block), truth)

    return make


def clusters(count, pattern=None, correlation=0.2, spread=1.0, slopes=0, village_slopes=0, treated=0.5, outcome=None):
    def make(rng):
        cluster = members(rng, count, spread)
        size, chosen = len(cluster), round(count * treated)
        arm = (within(rng, count // len(pattern), pattern) if pattern else exactly(rng, count - chosen, chosen))[
            cluster
        ]
        x = np.vstack([rng.normal(size=(slopes, size)), rng.normal(size=(village_slopes, count))[:, cluster]])
        y = noise_in(rng, cluster, correlation) + 0.3 * x.sum(axis=0)
        x[:slopes, :2] = np.nan
        y = {None: y, "rates": y > 1.5, "skewed": np.exp(y)}[outcome]
        return Drawn(log_of(arm, y, x, cluster=cluster, **({"block": cluster // len(pattern)} if pattern else {})), 0.0)

    return make


def size_matters(paired):
    def make(rng):
        cluster = members(rng, 30, 0.9, 12)
        arm = (within(rng, 15, [0, 1]) if paired else exactly(rng, 20, 10))[cluster]
        effect, groups = np.log(np.bincount(cluster))[cluster], {"block": cluster // 2} if paired else {}
        y = effect * (0.5 + arm) + noise_in(rng, cluster, 0.04)
        return Drawn(log_of(arm, y, cluster=cluster, **groups), effect.mean())

    return make


def arms_within_clusters(count):
    def make(rng):
        cluster = members(rng, count, 0.7)
        arm = coin(rng, 0.5, len(cluster))
        y = noise_in(rng, cluster, 0.3) + arm * rng.normal(0.2, 0.5, count)[cluster]
        return Drawn(log_of(arm, y, cluster=cluster), 0.2)

    return make


def covariates(control, treated, slopes, use=1.0, blanks=0, skewed=False, unlike=0.0, **options):
    def make(rng):
        arm, size = exactly(rng, control, treated), control + treated
        x = rng.lognormal(0, 1, (slopes, size)) if skewed else rng.normal(size=(slopes, size))
        y = use * x[0] + unlike * arm * x[0] + rng.normal(size=size) * (x[0] if skewed else 1)
        x[:, :blanks] = np.nan
        return Drawn(log_of(arm, y, x), 0.0, **options)

    return make


def balanced(units, columns, curved=0.0, shares=(0.5, 0.5), lost=0.0):
    def make(rng):
        x = rng.normal(size=(columns, units))
        balance = {f"x{index}": column for index, column in enumerate(x)}
        design = Randomization(arms=("0", "1"), rows=units, shares=np.array(shares), balance=balance)
        arm = Lottery.of(design).draw(int(rng.integers(2**32)))
        y = x[0] + curved * x[0] ** 2 + arm * (1 + x[0] / 2) + rng.normal(size=units)
        return Drawn(log_of(arm, np.where(rng.random(units) < lost, np.nan, y), balance=balance), 1.0)

    return make


def control_in_first_batch(rng):
    batch = np.arange(3000) // 600
    arm = rng.integers(1 * (batch > 0), 4)
    return Drawn(log_of(arm, batch + 0.2 * arm + rng.normal(size=3000), batch=batch), 0.2)


def many_towns(rng):
    town, arm = rng.integers(0, 30, 150), coin(rng, 0.5, 150)
    log = log_of(arm, rng.normal(rng.normal(0, 3, 30)[town]))
    log.covariates["town"] = Labels(town, tuple(map(str, range(30))))
    return Drawn(log, 0.0)


def weighted_by_probability(rng):
    x = rng.normal(size=1000)
    p = np.clip(0.3 + 0.15 * x, 0.05, 0.9)
    arm = coin(rng, p)
    return Drawn(log_of(arm, 2 * x + arm * (1 + x) + rng.normal(size=1000), [x], p), 1.0)


def sampled(rng):
    arm, weights = coin(rng, 0.5, 600), rng.lognormal(0, 1, 600)
    return Drawn(log_of(arm, arm * np.log(weights) + rng.normal(size=600)), 1.0, weights=weights)


def own_effect(treated, sd, skewed=False):
    def make(rng):
        y0, arm = rng.exponential(size=500) if skewed else rng.normal(size=500), coin(rng, treated, 500)
        return Drawn(log_of(arm, np.where(arm, sd * y0, y0)), (sd - 1) * y0.mean(), target="trial")

    return make


def chase(rng, noise):
    """Four batches. Each later one gives 90% to the arm whose noise has been higher, which biases a plain mean."""
    arm = coin(rng, 0.5, len(noise) // 4)
    for _ in range(3):
        seen = noise[: len(arm)]
        arm = np.append(arm, coin(rng, 0.9 if seen[arm == 1].mean() > seen[arm == 0].mean() else 0.1, len(noise) // 4))
    return arm


def assign(design, rng, size):
    """The arms, the noise that a design's groups share, and its columns. The groups' noise has variance 1."""
    row = np.arange(size)
    if design == "simple":
        return coin(rng, 0.3, size), rng.normal(size=size), {}
    if design == "pairs":
        return within(rng, size // 2, [0, 1]), noise_in(rng, row // 2, 0.5), {"block": row // 2}
    if design.endswith("clusters"):
        half = 30 if design == "clusters" else 12
        cluster = np.sort(rng.choice(2 * half, size, p=(shares := rng.lognormal(0, 0.6, 2 * half)) / shares.sum()))
        return exactly(rng, half, half)[cluster], noise_in(rng, cluster, 0.15), {"cluster": cluster}
    if design == "covariate":
        x = rng.normal(size=size)
        return coin(rng, 0.5, size), 0.8 * x + 0.6 * rng.normal(size=size), {"covariates": [x]}
    if design == "balanced":
        balance = {"x": (x := rng.normal(size=size))}
        arm = Lottery.of(Randomization(arms=("0", "1"), rows=size, balance=balance)).draw(int(rng.integers(2**32)))
        return arm, 0.8 * x + 0.6 * rng.normal(size=size), {"balance": balance}
    if design == "adaptive":
        return chase(rng, noise := rng.normal(size=size)), noise, {"batch": row * 4 // size}
    p = np.array([0.5, 0.2, 0.7, 0.1])[row * 4 // size]
    columns = {"batch": row * 4 // size} if design == "batches" else {"p": (p := p + rng.uniform(0, 0.1, size))}
    return coin(rng, p), rng.normal(size=size), columns


def ratio(design):
    def make(rng):
        arm, noise, columns = assign(design, rng, 1000)
        sessions = 1 + rng.poisson(rng.gamma(0.7, 5, 1000))
        orders = rng.poisson(sessions * 0.2 * (1 + 0.25 * arm) * np.exp(0.6 * noise - 0.18))
        return Drawn(log_of(arm, orders, **columns), 0.05, Ratio(1.0 * sessions))

    return make


def quantile(design, level, size=1500, rounded=False):
    def make(rng):
        arm, noise, columns = assign(design, rng, size)
        y, ends = np.exp(noise) * (1 + 0.3 * arm), np.exp(ndtri(level)) * np.array([1, 1.3])
        y, ends = (np.ceil(3 * each) if rounded else each for each in (y, ends))
        return Drawn(log_of(arm, y, **columns), ends[1] - ends[0], Quantile(level))

    return make


def complier(design, compliers=0.5):
    def make(rng):
        arm, noise, columns = assign(design, rng, 1000)
        keen = 0.8 * noise + 0.6 * rng.normal(size=1000)
        received = 1.0 * (keen > ndtri(0.8 - compliers * arm))
        return Drawn(log_of(arm, 0.5 * received + noise, **columns), 0.5, Complier(received))

    return make


DESIGNS = ("simple", "pairs", "clusters", "covariate", "balanced", "batches", "adaptive", "probabilities")
TRIALS = {
    "batches that fade, drifting rates": batches(FADING, rates=True),
    "batches that fade, an early effect": batches(FADING, early=0.03, rates=True),
    "batches that grow, drift": batches(GROWING, early=1.0),
    "60 batches of 6": batches((6,) * 60),
    "a ramp from 2% to 50%": batches((400,) * 5, ramp=True),
    "a ramp, logged, rates": batches((1000,) * 5, ramp=True, rates=True, logged=True),
    "a ramp, a covariate": batches((400,) * 5, ramp=True, covariate=True),
    "four arms, the control in one batch of five": control_in_first_batch,
    "20 pairs": blocks(20, [0, 1]),
    "30 pairs, 5 covariates": blocks(30, [0, 1], slopes=5),
    "10 blocks of 2 + 2": blocks(10, [0, 0, 1, 1]),
    "100 blocks of 9 + 1, 2% rates": blocks(100, [0] * 9 + [1], "rates"),
    "100 blocks of 9 + 1, revenue": blocks(100, [0] * 9 + [1], "revenue"),
    "5 blocks of 150 + 30, revenue": blocks(5, [0] * 150 + [1] * 30, "revenue"),
    "40 equal clusters": clusters(40, spread=0),
    "40 unequal clusters": clusters(40),
    "40 unequal clusters, no correlation": clusters(40, correlation=0),
    "12 unequal clusters": clusters(12),
    "40 clusters, 8 treated, skewed": clusters(40, treated=0.2, outcome="skewed"),
    "60 clusters, rates": clusters(60, outcome="rates"),
    "10 blocks of 4 unequal clusters": clusters(40, [0, 0, 1, 1]),
    "50 blocks of 4 unequal clusters": clusters(200, [0, 0, 1, 1]),
    "10 blocks of 4 unequal clusters, no correlation": clusters(40, [0, 0, 1, 1], correlation=0),
    "20 pairs of unequal clusters": clusters(40, [0, 1]),
    "12 pairs of clusters, 12 household covariates": clusters(24, [0, 1], spread=0.3, slopes=12),
    "40 clusters, 12 household covariates": clusters(40, spread=0.5, slopes=12),
    "30 clusters, 6 village covariates": clusters(30, spread=0.5, village_slopes=6),
    "30 clusters, 10 treated, the effect grows with their size": size_matters(False),
    "15 pairs of clusters, the effect grows with their size": size_matters(True),
    "arms vary within 25 clusters": arms_within_clusters(25),
    **{
        f"{blanks} of 200 rows with blank covariates": covariates(100, 100, 2, use=10, blanks=blanks)
        for blanks in (1, 2, 4, 8)
    },
    "24 of 400 rows with blank covariates, 300 + 100": covariates(300, 100, 2, use=10, blanks=24),
    "15 useless covariates, 270 + 30": covariates(270, 30, 15, use=0),
    "15 useless covariates, 30 + 30": covariates(30, 30, 15, use=0),
    "15 covariates, one useful, 30 + 30": covariates(30, 30, 15),
    "a skewed covariate, 200 + 200": covariates(200, 200, 1, skewed=True),
    "unlike slopes, 100 + 100": covariates(100, 100, 1, unlike=2),
    "ols, a skewed covariate, 300 + 60": covariates(300, 60, 2, skewed=True, estimator=("ols",)),
    "balanced on 8 columns, 40 units": balanced(40, 8),
    "balanced on 2 columns, curved, 80 units": balanced(80, 2, curved=1.5),
    "balanced 3 to 1, curved, a fifth lost": balanced(200, 2, 1.5, (0.75, 0.25), lost=0.2),
    "30 towns as a covariate in 150": many_towns,
    "probabilities that follow a covariate": weighted_by_probability,
    "sampling weights": sampled,
    "the trial's own effect, spreads 1 and 4": own_effect(0.8, 4),
    "the trial's own effect, skewed": own_effect(0.75, 3, skewed=True),
    **{f"ratio, {design}": ratio(design) for design in DESIGNS},
    **{f"90% quantile, {design}": quantile(design, 0.9) for design in DESIGNS},
    "90% quantile of 400 in 24 clusters": quantile("few clusters", 0.9, 400),
    "median of 60": quantile("simple", 0.5, 60),
    "99% quantile of 3,000": quantile("simple", 0.99, 3000),
    "median of whole numbers": quantile("simple", 0.5, 300, rounded=True),
    **{f"complier, {design}": complier(design) for design in DESIGNS},
    "complier, take-up 5 points": complier("simple", 0.05),
}
