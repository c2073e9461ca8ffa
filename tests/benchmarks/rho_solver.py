"""The RHO solver's speed and quality, on states that simulated experiments meet: `python rho_solver.py [SEED]`.

Speed is on one core, beside the authors' method in plain NumPy. Quality is the gain over picking now, beside the best
that SciPy's L-BFGS finds from many random starts.
"""

import sys
import timeit

import numpy as np
from scipy.optimize import minimize

from neyman_cli.core.compiling import compile_kernel
from neyman_cli.policies import quadrature
from neyman_cli.policies.beliefs import Beliefs
from neyman_cli.policies.planning import best_split
from neyman_cli.policies.quadrature import Integral, expected_top

BATCHES, BATCH_SIZE = 10, 100
STARTS = 30


def _expected_best(mean, sd, integral):
    return expected_top(mean, sd, 1.0, integral)


expected_best = compile_kernel(_expected_best, [quadrature])


def states(rng, arms, runs, unequal):
    """The beliefs and the budget before each batch of experiments that RHO runs."""
    noise = np.exp(rng.uniform(-1.5, 1.5, (runs, arms)) * unequal)
    mean, variance = np.zeros((runs, arms)), np.full((runs, arms), 1 / BATCH_SIZE)
    for left in range(BATCHES, 0, -1):
        beliefs = Beliefs(mean + 1e-10 * rng.random(mean.shape), variance, noise)
        yield beliefs, left * BATCH_SIZE
        narrowed = 1 / (1 / variance + rng.multinomial(BATCH_SIZE, best_split(beliefs, left * BATCH_SIZE)) / noise)
        mean, variance = mean + np.sqrt(np.abs(variance - narrowed)) * rng.normal(size=mean.shape), narrowed


def sampled_plan(rng, mean, variance, noise, budget, steps=20, draws=1000):
    """Softmax shares, moved by Adam along a sampled gradient."""
    signal, (logits, first, second) = variance * budget / noise, np.zeros((3, len(mean)))
    for step in range(1, steps + 1):
        shares = np.exp(logits) / np.exp(logits).sum()
        sd, shocks = np.sqrt(variance * signal * shares / (1 + signal * shares)), rng.normal(size=(draws, len(mean)))
        winners = (mean + sd * shocks).argmax(axis=1)
        by_sd = np.bincount(winners, shocks[np.arange(draws), winners], len(mean)) / draws
        by_log_share = by_sd * sd / (2 * (1 + signal * shares))
        slope = by_log_share - shares * by_log_share.sum()
        first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
        logits += first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-12)
    return np.exp(logits) / np.exp(logits).sum()


def gain_and_slope(roots, mean, variance, signal):
    shares, integral = roots**2 / (roots @ roots), Integral.empty(len(mean), 1)
    left = 1 / (1 + signal * shares)
    sd = np.sqrt(variance * signal * shares * left)
    gain = expected_best(mean - mean.max(), sd, integral)
    by_share = integral.by_sd * sd * left / (2 * np.maximum(shares, 1e-300))
    return gain, 2 * roots * (by_share - shares @ by_share) / (roots @ roots)


def shortfall(rng, shares, mean, variance, noise, budget, starts=STARTS):
    """The share of the best known gain that `shares` gives up."""
    state = mean, variance, variance * budget / noise
    own = gain_and_slope(np.sqrt(shares), *state)[0]

    def loss(roots):
        return tuple(-part / own for part in gain_and_slope(roots, *state))

    found = (
        minimize(loss, 3 * np.sqrt(rng.dirichlet(np.full(len(mean), 0.5))), jac=True, method="L-BFGS-B")
        for _ in range(starts)
    )
    return 1 - 1 / max(1, *(-each.fun for each in found))


def shortfalls(rng, met, runs, starts=STARTS):
    return [
        shortfall(rng, shares, *state, budget, starts)
        for beliefs, budget in met
        for shares, *state in zip(best_split(beliefs, budget)[:runs], *beliefs, strict=False)
    ]


def milliseconds(rng, met):
    """For one plan: ours among many, as in a simulation; ours alone, as in `allocate`; and the sampled one."""
    firsts = [(Beliefs(*(part[:1] for part in beliefs)), budget) for beliefs, budget in met]
    jobs = [
        lambda: [best_split(*state) for state in met],
        lambda: [best_split(*state) for state in firsts],
        lambda: [sampled_plan(rng, *np.array(beliefs)[:, 0], budget) for beliefs, budget in firsts],
    ]
    together, alone, sampled = (1000 * min(timeit.repeat(job, number=1)) / len(met) for job in jobs)
    return together / len(met[0][0].mean), alone, sampled


if __name__ == "__main__":
    generator = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    print("| Arms | Noise | Ours | Sampled | Ratio | Ratio alone | Mean shortfall | Worst |")
    for count in 10, 100:
        for kind in "equal", "unequal":
            seen = list(states(generator, count, 300, kind == "unequal"))
            (fast, alone, slow), gaps = milliseconds(generator, seen), shortfalls(generator, seen, 10)
            times = f"{fast:.3f} ms | {slow:.1f} ms | {slow / fast:.0f} | {slow / alone:.0f}"
            print(f"| {count} | {kind} | {times} | {np.mean(gaps):.3%} | {max(gaps):.2%} |", flush=True)
